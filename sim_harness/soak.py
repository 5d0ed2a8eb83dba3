"""A soak runs the production code in random mazes under random faults. A seed decides all, so a failure repeats."""

from collections.abc import Sequence
from random import Random
from typing import cast

from agent_client.visit_record import VisitRecord
from sim_harness.engines.dispatch import run_engine
from sim_harness.mazes.generators import GENERATORS
from sim_harness.mazes.layout import node_eui64
from sim_harness.runs.events import Event
from sim_harness.runs.options import FAULT_KINDS, RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, summarise
from sim_harness.runs.visit_audit import miscounts

_HIGHEST_RATE = dict.fromkeys(FAULT_KINDS, 0.35)
_HIGHEST_RATE |= dict.fromkeys(("misread", "wrong-turn", "wrong-tag"), 0.05)
_HIGHEST_RATE |= {"dead-nodes": 0.3, "lost-robots": 0.5, "unseen-goal": 1}


def soak_options(seed: int, kinds: Sequence[str]) -> RunOptions:
    """Draw the options of one run, with some of these kinds of fault."""
    random = Random(f"soak {seed}")
    chosen = random.sample(kinds, random.randint(1, len(kinds)))
    if "unseen-goal" in chosen:  # a robot that knows the goal only by its tag cannot do without a true one
        chosen = [kind for kind in chosen if kind not in ("no-tag", "wrong-tag")]
    return RunOptions(
        maze=f"{random.choice(list(GENERATORS))}:{random.randint(2, 9)}x{random.randint(2, 9)}",
        loops=random.choice([0, 0.05, 0.2, 0.6]),
        nodes=random.choice(["junctions", "junctions", "cells"]),
        robots=random.randint(1, 8),
        size_hint=random.choice([None, None, 0, 3]),
        release_interval=random.choice([0, 0, 5]),
        faults={kind: round(random.uniform(0, _HIGHEST_RATE[kind]), 3) for kind in sorted(chosen)},
        policy=random.choice(["cairn", "signpost"]),
        max_steps=50_000,
        seed=seed,
        engine="memory",
    )


def soak_once(options: RunOptions) -> list[str]:
    """Make one run and list what went wrong: a survivor that did not arrive, or a visit that was lost or counted twice.

    A robot that cannot sense the goal need not arrive if the goal's node is dead. It must then halt, and not
    say that there is no goal.
    """
    plan = Plan.of(options)
    tally = Tally()
    events: list[Event] = []
    try:
        nodes = run_engine(plan, tally, events.append, None)
    except Exception as error:
        return [f"{type(error).__name__}: {error}"]
    summary = summarise(plan, tally)
    visits = [cast(VisitRecord, event) for event in events if event["event"] == "visit"]
    missing = options.robots - summary["arrived"] - summary["lost"] - _halted_for_dead_goal(plan, events)
    wiped = {event["node"] for event in events if event.get("kind") == "wipe"}
    problems = [f"{missing} surviving robots did not arrive"] if missing else []
    for miscount in miscounts(visits, nodes.values(), wiped):
        problems.append(f"node {miscount.node}: {miscount.describe('the log')}")
    return problems


def _halted_for_dead_goal(plan: Plan, events: list[Event]) -> int:
    """Count the robots that halted, if the nodes of all goals are dead. Otherwise none had a reason to."""
    goals = {str(node_eui64(node)) for node in plan.layout.goals}
    dead = {event["node"] for event in events if event.get("kind") == "dead-nodes"}
    if not goals <= dead:
        return 0
    return sum(event.get("ending") == "halted" for event in events)
