"""Ferrying and covering against their targets, and against `radio`."""

from itertools import pairwise
from random import Random
from statistics import mean
from time import perf_counter

import waycairn
from sim_harness.engines.dispatch import run_engine
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, summarise
from sim_harness.system.parallel import map_in_order
from tests.bench.figure import Figure
from tests.bench.routing import SETS
from tests.simulations import measure

EFFICIENCY = {("classic", 0): 0.95, ("classic", 10): 0.92, ("loops", 0): 0.85, ("loops", 10): 0.82}
JAM_LEGS = 8
LANE_MAZES = ("example:contest", 0), ("kruskal:8x8", 0), ("dfs:10x10", 0.1)


def ferry_study(name, policy, seeds):
    return waycairn.study(
        SETS / name, policy=policy, task="ferry", legs=60, change_every=[0, 10], seeds=seeds
    )


def ferry_efficiency():
    for name in "classic", "loops":
        study = ferry_study(name, "signpost", seeds=3)
        for line in study.lines:
            every = line.swept["change_every"]
            label = f"{name}, {'changing' if every else 'fixed'}"
            yield Figure(f"{label}: efficiency", line.efficiency.value, at_least=EFFICIENCY[name, every])
        last = [row["last_leg"] / row["shortest"] for row in study.rows if not row["change_every"]]
        yield Figure(f"{name}, fixed: last legs over the shortest route", mean(last), at_most=1.02)
        yield Figure(f"{name}, fixed: the same in the worst run", max(last))


def ferry_efficiency_by_radio():
    for name in "classic", "loops":
        for line in ferry_study(name, "radio", seeds=1).lines:
            label = f"{name}, {'changing' if line.swept['change_every'] else 'fixed'}"
            yield Figure(f"{label}: efficiency of radio", line.efficiency.value)


def ferry_in_large_mazes():
    for maze, loops, least in ("dfs:60x60", 0, 0.95), ("kruskal:100x100", 0.1, 0.7):
        options = {"loops": loops, "task": "ferry", "legs": 60, "change_every": 10, "seeds": 4}
        (line,) = waycairn.study(maze, **options).lines
        yield Figure(f"{maze}, changing: efficiency", line.efficiency.value, at_least=least)


def legs_of(options):
    """Return the run's summary, and its events that end a leg."""
    plan, tally, legs = Plan.of(options), Tally(), []
    run_engine(plan, tally, lambda event: event["event"] == "leg" and legs.append(event), None)
    return summarise(plan, tally), legs


def after_a_move(case):
    """Return how long after the move the last robot delivered at a random new goal, and a fresh search for that."""
    maze, seed = case
    options = RunOptions(maze=str(maze), seed=seed, engine="compiled")
    plan = Plan.of(options)
    others = sorted(set(range(len(plan.layout))) - {*plan.layout.starts, *plan.layout.goals})
    goal, moved_at = plan.place(Random(f"{maze.name} {seed}").choice(others)), 20 * plan.shortest
    fresh = measure(Plan.of(options.model_copy(update={"goal": (goal,)})))["last_arrival"]
    moved = {"task": "ferry", "changes": f"{moved_at} goal {goal}", "max_steps": moved_at + 4000}
    _, legs = legs_of(options.model_copy(update=moved))
    deliveries = {
        leg["robot"]: leg["step"] for leg in legs[::-1] if leg["step"] >= moved_at and leg["leg"] % 2
    }
    return max(deliveries.values()) - moved_at if len(deliveries) == options.robots else float("inf"), fresh


def moved_goal():
    for name, seeds in ("classic", 1), ("loops", 3):
        cases = [(maze, seed) for maze in sorted((SETS / name).iterdir()) for seed in range(seeds)]
        again, fresh = zip(*map_in_order(after_a_move, cases), strict=True)
        yield Figure(f"{name}: all deliver again, over a fresh search", sum(again) / sum(fresh), at_most=3)
        within = mean(one <= 3 * other for one, other in zip(again, fresh, strict=True))
        yield Figure(f"{name}: share of runs within 3 times their own", within)


def in_one_lane(options):
    """Return the efficiency, the longest time in which nobody ended a leg, and the fewest legs of any robot."""
    summary, legs = legs_of(options)
    steps = [0, *(leg["step"] for leg in legs), summary["max_steps"]]
    longest = max(later - step for step, later in pairwise(steps)) / summary["shortest"]
    fewest = min(sum(leg["robot"] == robot for leg in legs) for robot in range(options.robots))
    return summary["efficiency"], longest, fewest


def ferry_in_one_lane():
    swarm = {"robots": 4, "bodies": 1, "task": "ferry", "legs": 30, "engine": "memory"}
    for maze, loops in LANE_MAZES:
        cases = (RunOptions(maze=maze, loops=loops, seed=seed, **swarm) for seed in range(100))
        efficiency, longest, fewest = zip(*map_in_order(in_one_lane, cases), strict=True)
        yield Figure(f"{maze}, one lane: efficiency", mean(efficiency))
        yield Figure(f"{maze}, one lane: longest standstill, in legs", max(longest), at_most=JAM_LEGS)
        yield Figure(f"{maze}, one lane: fewest legs of any robot", min(fewest), at_least=1)


def ferry_in_two_lanes():
    swarm = {"robots": 4, "bodies": 2, "task": "ferry", "legs": 30, "seeds": 10}
    for maze, loops in LANE_MAZES:
        (line,) = waycairn.study(maze, loops=loops, **swarm).lines
        yield Figure(f"{maze}, two lanes: efficiency", line.efficiency.value)


def ferry_on_wheels():
    swarm = {"loops": 0.2, "engine": "physics", "task": "ferry", "legs": 20, "seeds": 4}
    for robots, lanes in (1, 1), (4, 1), (4, 2):
        study = waycairn.study("kruskal:8x8", robots=robots, bodies=lanes, **swarm)
        label = f"{robots} on wheels in {lanes} lanes"
        yield Figure(f"{label}: efficiency", study.lines[0].efficiency.value)
        yield Figure(f"{label}: share of runs in which all deliver", study.lines[0].arrived_share, at_least=1)
        yield Figure(f"{label}: contacts", sum(row["contacts"] for row in study.rows))


def covering():
    for name in "classic", "loops":
        radio, ours = waycairn.study(SETS / name, policies=["radio", "signpost"], task="cover", seeds=3).lines
        yield Figure(f"{name}: share of runs that covered the maze", ours.arrived_share, at_least=1)
        yield Figure(f"{name}: cover time, in steps", ours.cover_time.value)
        ratio = ours.cover_time.value / radio.cover_time.value
        yield Figure(f"{name}: cover time over radio's", ratio, at_most=1.3 if name == "classic" else None)
        yield Figure(
            f"{name}: all knew it, over the cover time", ours.done_time.value / ours.cover_time.value
        )


def ferry_speed():
    for engine, legs in ("memory", 10), ("compiled", 200):
        plan = Plan.of(RunOptions(task="ferry", legs=legs, change_every=3, engine=engine))
        measure(plan)
        began_s = perf_counter()
        visits = measure(plan)["visits"]
        yield Figure(f"{engine}: µs for a ferry's visit", 1e6 * (perf_counter() - began_s) / visits)


BENCHMARKS = [ferry_efficiency, ferry_efficiency_by_radio, ferry_in_large_mazes, moved_goal]
BENCHMARKS += [ferry_in_one_lane, ferry_in_two_lanes, ferry_on_wheels, covering, ferry_speed]
