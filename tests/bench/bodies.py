"""What it costs that robots take up room. Every run's log also goes through the collision checker."""

from statistics import mean

from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.summary import Tally, summarise
from sim_harness.simulate import run_engine
from sim_harness.study.runner import map_in_order
from sim_harness.study.sweep import Sweep
from tests.bench.figure import Figure
from tests.bench.routing import SETS
from tests.collisions import collisions

RELEASE_INTERVAL = 2


def checked(case):
    plan, tally, events = Plan.of(case.options), Tally(), []
    run_engine(plan, tally, events.append if case.options.bodies else None, None)
    summary = summarise(plan, tally)
    return {
        **summary,
        "sound": summary["outcome"] == "arrived" and not any(collisions(events, case.options.bodies)),
    }


def runs(name, seeds=3, **options):
    base = RunOptions(**{"engine": "compiled", "robots": 6, "release_interval": RELEASE_INTERVAL, **options})
    return list(map_in_order(checked, Sweep([str(SETS / name)], base, seeds=seeds)))


def last(rows):
    return mean(row["last_arrival"] or row["max_steps"] for row in rows)


def unsound(label, rows):
    return Figure(
        f"{label}: runs with a collision or a robot missing", sum(not row["sound"] for row in rows), at_most=0
    )


def six_robots():
    for name in ("classic", "dfs"):
        free = last(runs(name))
        for lanes, target in ((2, 1.2), (1, 1.8)):
            rows = runs(name, bodies=lanes)
            yield unsound(f"{name}, {lanes} lanes", rows)
            yield Figure(
                f"{name}, {lanes} lanes: last arrival over that without bodies",
                last(rows) / free,
                at_most=target,
            )
        # At its best: the scout stops at the goal, and the other five at once take the shortest route.
        scout = runs(name, robots=1)
        trivial = mean(row["first_arrival"] + row["shortest"] + 4 * RELEASE_INTERVAL for row in scout)
        yield Figure(
            f"{name}, 1 lane: last arrival over the trivial scheme's", last(rows) / trivial, at_most=1
        )


def crowds():
    for name in ("classic", "dfs"):
        for label, options in (
            ("20 robots", {"robots": 20}),
            ("uneven", {"speed_spread": 0.3, "odometry_error": 0.1}),
        ):
            free = last(runs(name, seeds=1, **options))
            for lanes in (2, 1):
                rows = runs(name, seeds=1, bodies=lanes, **options)
                yield unsound(f"{name}, {label}, {lanes} lanes", rows)
                yield Figure(f"{name}, {label}, {lanes} lanes: over that without bodies", last(rows) / free)


BENCHMARKS = [six_robots, crowds] if SETS.is_dir() else []
