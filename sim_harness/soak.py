"""A soak runs the production code on random tasks, mazes, changes and faults. A seed decides all of them."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import cast

from agent_client.policies.interface import TASKS
from agent_client.visit_record import VisitRecord
from sim_harness.engines.dispatch import run_engine
from sim_harness.mazes.generators import GENERATORS
from sim_harness.mazes.layout import node_eui64
from sim_harness.runs.events import Event
from sim_harness.runs.options import FAULT_KINDS, RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Summary, Tally, summarise
from sim_harness.runs.visit_audit import miscounts

_HIGHEST_RATE = dict.fromkeys(FAULT_KINDS, 0.35)
_HIGHEST_RATE |= dict.fromkeys(("misread", "wrong-turn", "wrong-tag"), 0.05)
_HIGHEST_RATE |= {"dead-nodes": 0.3, "lost-robots": 0.5, "unseen-goal": 1}
_FIRST_STEPS, _MOST_STEPS = 400, 50_000
_MISLEADING_KINDS = {"misread", "no-tag", "unread-tag", "wrong-tag"}
_DUTIES = {"search": "arrive", "ferry": "make a round trip", "cover": "find the maze covered"}


def soak_options(seed: int, kinds: Sequence[str]) -> RunOptions:
    """Draw the options of one run, with some of these kinds of fault."""
    random = Random(f"soak {seed}")
    chosen = random.sample(kinds, random.randint(1, len(kinds)))
    if "unseen-goal" in chosen:  # a robot that knows the goal only by its tag cannot do without a true one
        chosen = [kind for kind in chosen if kind not in ("no-tag", "wrong-tag")]
    width, height = random.randint(2, 9), random.randint(2, 9)
    task = random.choice(list(TASKS))
    # The goal moves to any cell but the start's. A regular closure leaves a way round, unless that is blocked.
    goal_y, goal_x = divmod(random.randrange(1, width * height), width)
    goal_move = f"{random.randrange(4 * width * height)} goal {goal_x},{goal_y}"
    return RunOptions.checked(
        maze=f"{random.choice(list(GENERATORS))}:{width}x{height}",
        loops=random.choice([0, 0.05, 0.2, 0.6]),
        nodes=random.choice(["junctions", "junctions", "cells"]),
        robots=random.randint(1, 8),
        size_hint=random.choice([None, None, 0, 3]),
        release_interval=random.choice([0, 0, 5]),
        faults={kind: round(random.uniform(0, _HIGHEST_RATE[kind]), 3) for kind in sorted(chosen)},
        policy="signpost" if task == "ferry" else random.choice(["cairn", "signpost", "signpost+cairn"]),
        task=task,
        changes=random.choice([None, goal_move]),
        change_every=0 if "blocked" in chosen else random.choice([0, 3, 10]),
        max_steps=_MOST_STEPS if task == "search" else _FIRST_STEPS,
        seed=seed,
        engine="memory",
    )


def soak_once(options: RunOptions) -> list[str]:
    """Make one run and list what went wrong: a survivor that failed its task, or a visit lost or counted twice.

    Only a search is sure to end by itself. A run of another task is made again, twice as long, until it succeeds.
    """
    try:
        while True:
            plan, tally = Plan.of(options), Tally()
            events: list[Event] = []
            nodes = run_engine(plan, tally, events.append, None)
            failed = _count_failed(plan, summarise(plan, tally), events)
            if not failed or plan.max_steps >= _MOST_STEPS:
                break
            options = options.model_copy(update={"max_steps": 2 * plan.max_steps})
    except Exception as error:
        return [f"{type(error).__name__}: {error}"]
    visits = [cast(VisitRecord, event) for event in events if event["event"] == "visit"]
    wiped = {event["node"] for event in events if event.get("kind") == "wipe"}
    problems = [f"{failed} surviving robots did not {_DUTIES[options.task]}"] if failed else []
    for miscount in miscounts(visits, nodes.values(), wiped):
        problems.append(f"node {miscount.node}: {miscount.describe('the log')}")
    return problems


def _count_failed(plan: Plan, summary: Summary, events: list[Event]) -> int:
    """Count the surviving robots that have not done their task, though their senses allowed it."""
    if plan.options.task == "ferry":
        return len(_ferries_behind(plan, events))
    if plan.options.task == "cover" and _MISLEADING_KINDS & plan.options.faults.keys():
        # Robots cannot then be sure when they are done. They must cover the maze, unless they think that they have.
        still_driving = plan.options.robots - summary["gave_up"] - summary["lost"]
        return 0 if summary["outcome"] == "covered" else int(still_driving)
    excused = _halted_for_dead_goal(plan, events) if plan.options.task == "search" else 0
    return int(plan.options.robots - summary["arrived"] - summary["lost"] - excused)


def _ferries_behind(plan: Plan, events: list[Event]) -> set[int]:
    """Return the ferries that have not made a round trip since the goal last moved.

    One is excused if it has misread its start's tag or read none, or if it cannot sense a goal whose node is dead.
    """
    moved_at = max((each.step for each in plan.timetable.changes if each.verb == "goal"), default=0)
    legs = Counter(each["robot"] for each in events if each["event"] == "leg" and each["step"] > moved_at)
    excusing = {"lost-robots", "unseen-goal"} if _are_goals_dead(plan, events) else {"lost-robots"}
    excused = {each["robot"] for each in events if each.get("kind") in excusing}
    first_visits = {each["robot"]: each for each in reversed(events) if each["event"] == "visit"}
    excused |= {robot for robot, visit in first_visits.items() if "place" in visit}
    return {robot for robot in range(plan.options.robots) if legs[robot] < 2} - excused


def _are_goals_dead(plan: Plan, events: list[Event]) -> bool:
    dead = {event["node"] for event in events if event.get("kind") == "dead-nodes"}
    return {str(node_eui64(node)) for node in plan.timetable.periods[-1].goals} <= dead


def _halted_for_dead_goal(plan: Plan, events: list[Event]) -> int:
    """Count the robots that halted, if the nodes of all goals are dead. Otherwise none had a reason to."""
    return sum(event.get("ending") == "halted" for event in events) if _are_goals_dead(plan, events) else 0
