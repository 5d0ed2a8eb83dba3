"""What it costs that robots take up room. Every run's log also goes through the collision checker."""

import timeit
from itertools import pairwise
from statistics import mean

from sim_harness.engines.dispatch import run_engine
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, summarise
from sim_harness.study.sweep import Sweep
from sim_harness.system.parallel import map_in_order
from tests.bench.faults import RATES, TOGETHER
from tests.bench.figure import Figure
from tests.bench.routing import SETS
from tests.collisions import collisions
from tests.simulations import measure

RELEASE_INTERVAL = 2
UNEVEN = {"speed_spread": 0.3, "odometry_error": 0.1}
SLOW = {"turn_time": 0.5, "visit_time": 1}


def checked(case):
    plan, tally, events = case[0].plan(case[1]), Tally(), []
    run_engine(plan, tally, events.append if plan.options.bodies else None, None)
    return {**summarise(plan, tally), "collided": any(collisions(events, plan.options.bodies))}


def runs(mazes, seeds, **options):
    base = RunOptions(engine="compiled", release_interval=RELEASE_INTERVAL, **options)
    return list(
        map_in_order(checked, Sweep([mazes if ":" in mazes else str(SETS / mazes)], base, seeds=seeds))
    )


def last(rows):
    return mean(row["last_arrival"] or row["max_steps"] for row in rows)


def soundness(label, rows):
    yield Figure(f"{label}: runs with a collision", sum(row["collided"] for row in rows), at_most=0)
    yield Figure(
        f"{label}: runs with a robot missing", sum(row["outcome"] != "arrived" for row in rows), at_most=0
    )


def widths(mazes, kind, seeds, targets=(None, None), **options):
    """Two lanes and then one, against no bodies. Returns the runs with one."""
    free = runs(mazes, seeds, **options)
    for lanes, target in zip((2, 1), targets, strict=True):
        rows = runs(mazes, seeds, bodies=lanes, **options)
        label = f"{mazes}, {options['robots']} {kind}, width {lanes}"
        yield from soundness(label, rows)
        yield Figure(f"{label}: over no bodies", last(rows) / last(free), at_most=target)
        yield Figure(
            f"{label}: worst run",
            max(last([row]) / last([each]) for row, each in zip(rows, free, strict=True)),
        )
    return rows


def against_a_lone_scout():
    for mazes in ("classic", "dfs"):
        scout = runs(mazes, 3, robots=1)
        for robots, targets in ((6, (1.2, 1.8)), (20, (None, None))):
            rows = yield from widths(mazes, "alike", 3, targets, robots=robots)
            # At its best: the scout stops at the goal, and the others at once take the shortest route.
            trivial = (
                mean(row["first_arrival"] + row["shortest"] for row in scout)
                + (robots - 2) * RELEASE_INTERVAL
            )
            yield Figure(
                f"{mazes}, {robots} alike, width 1: over a lone scout",
                last(rows) / trivial,
                at_most=1 if robots == 6 else None,
            )


def crowds():
    for mazes, seeds in (("classic", 1), ("dfs", 1), ("dfs:8x8", 100)):
        if ":" in mazes:
            yield from widths(mazes, "alike", seeds, robots=6)
            yield from widths(mazes, "alike", seeds, robots=20)
        yield from widths(mazes, "alike", seeds, robots=40)
        yield from widths(mazes, "uneven", seeds, robots=6, **UNEVEN)
        yield from widths(mazes, "uneven", seeds, robots=20, **UNEVEN)
        yield from widths(mazes, "slow", seeds, robots=20, **SLOW)


def bodies_under_faults():
    calm = last(runs("classic", 1, robots=6, bodies=1))
    for name, faults in (("blocked", {"blocked": RATES["blocked"]}), ("all faults", TOGETHER)):
        rows = runs("classic", 1, robots=6, bodies=1, faults=faults)
        yield from soundness(f"width 1, {name}", rows)
        yield Figure(f"width 1, {name}: over fault-free", last(rows) / calm)


def among_closures():
    """A floor without inner walls, on which closures leave no loop."""
    options = {"robots": 6, "loops": 1, "faults": {"blocked": 1}, "max_steps": 50_000}
    rows = runs("wilson:7x7", 100, bodies=1, **options)
    yield from soundness("width 1, 36 closures", rows)
    yield Figure(
        "width 1, 36 closures: over no bodies", last(rows) / last(runs("wilson:7x7", 100, **options))
    )


def queues():
    def seconds(robots):
        plan = Plan.of(
            RunOptions(maze="example:tiny", policy="cairn", bodies=1, robots=robots, engine="memory")
        )
        return min(timeit.repeat(lambda: measure(plan), number=1, repeat=3))

    times = {robots: seconds(robots) for robots in (100, 1000, 10_000)}
    for few, many in pairwise(times):
        yield Figure(f"with bodies, {many:,} robots over {few:,}: time", times[many] / times[few], at_most=15)


BENCHMARKS = [queues] + [against_a_lone_scout, crowds, bodies_under_faults, among_closures] * SETS.is_dir()
