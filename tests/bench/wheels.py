"""Robots with wheels: whether they arrive untouched, how fast that runs, and how well `memory` predicts it."""

import time
from statistics import mean, quantiles

from agent_client.pilot.pilot import Pilot
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.system.parallel import map_in_order
from tests.bench.figure import Figure
from tests.bench.routing import SETS
from tests.simulations import measure

SWARM = {"maze": "kruskal:8x8", "loops": 0.1, "robots": 4}
LIKE_WHEELS = {1: {"turn_time": 0.44}, 2: {"turn_time": 0.29}}  # by lanes: a quarter turn in a second


def summary_of(options):
    return measure(Plan.of(RunOptions(**{"engine": "physics", **options})))


def runs(cases):
    rows = list(map_in_order(summary_of, cases))
    for row in rows:
        if row["outcome"] != "arrived" or row.get("contacts") or row.get("wrong_exits"):
            print(
                "  ",
                {key: row[key] for key in ("maze", "seed", "arrived", "contacts", "wrong_exits", "visits")},
            )
    return rows


def share(rows, is_good):
    return mean(map(is_good, rows))


def contest_mazes_on_wheels():
    mazes = sorted((SETS / "classic").iterdir())[:40]
    for imperfection, least in (1, 1), (2, 0.9):
        rows = runs({"maze": str(maze), "robots": 1, "imperfection": imperfection} for maze in mazes)
        label, is_plain = f"classic on wheels, imperfection {imperfection}", imperfection == 1
        yield Figure(f"{label}: share arrived", share(rows, lambda row: row["arrived"]), at_least=least)
        yield Figure(
            f"{label}: contacts", sum(row["contacts"] for row in rows), at_most=0 if is_plain else None
        )
        yield Figure(f"{label}: visits", visits := sum(row["visits"] for row in rows))
        wrong = 1000 * sum(row["wrong_exits"] for row in rows) / visits
        yield Figure(f"{label}: wrong exits in 1,000", wrong, at_most=1 if is_plain else None)


def swarms_on_wheels():
    for lanes, settings in LIKE_WHEELS.items():
        cases = [{**SWARM, "bodies": lanes, "seed": seed} for seed in range(50)]
        rows, label = runs(cases), f"4 on wheels, width {lanes}"
        yield Figure(f"{label}: runs with all arrived", sum(row["arrived"] == 4 for row in rows), at_least=50)
        yield Figure(
            f"{label}: runs without a contact", sum(not row["contacts"] for row in rows), at_least=48
        )
        yield Figure(f"{label}: mean time, s", mean(row["time_s"] for row in rows))
        predicted = runs({**case, **settings, "engine": "memory"} for case in cases)
        ratio = mean(row["last_arrival"] for row in predicted) / mean(
            row["last_arrival"] or 0 for row in rows
        )
        yield Figure(f"{label}: memory's last arrival over it", ratio, at_least=0.8, at_most=1.2)


def speed_on_wheels():
    began_s = time.process_time()
    simulated_s = sum(summary_of({**SWARM, "seed": seed})["time_s"] for seed in range(3))
    yield Figure("4 on wheels: times real time", simulated_s / (time.process_time() - began_s), at_least=30)

    scans_s, steps_s, plain = [], [], (Pilot.take_scan, Pilot.step)

    def timed(method, times_s):
        def call(*arguments):
            began_s, result = time.perf_counter(), method(*arguments)
            times_s.append(time.perf_counter() - began_s)
            return result

        return call

    Pilot.take_scan, Pilot.step = map(timed, plain, (scans_s, steps_s))
    summary_of(SWARM)
    Pilot.take_scan, Pilot.step = plain
    for name, figure in ("mean", mean), ("99th percentile", lambda times_s: quantiles(times_s, n=100)[-1]):
        yield Figure(
            f"the pilot's step with a scan, {name}, ms", 1000 * (figure(scans_s) + figure(steps_s)), at_most=2
        )


BENCHMARKS = [contest_mazes_on_wheels, swarms_on_wheels, speed_on_wheels]
