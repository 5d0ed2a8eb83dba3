"""Robots with wheels: whether they arrive untouched, how fast that runs, and how well `memory` predicts it."""

import tempfile
import time
from statistics import mean, quantiles

from agent_client.pilot.pilot import Pilot
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.system.parallel import map_in_order
from tests.bench.figure import Figure
from tests.bench.routing import SETS
from tests.simulations import measure
from tests.wheels.slanted_mazes import write_rough_room, write_slanted_maze

SWARM = {"maze": "kruskal:8x8", "loops": 0.1, "robots": 4}
LIKE_WHEELS = {1: {"turn_time": 0.44}, 2: {"turn_time": 0.29}}  # by lanes: a quarter turn in a second
# The pilot of 0.8.0, which knew only grids and read labels, took these mean times in simulated seconds.
GRID_PILOT_S = {"classic": 827.5, 1: 221.0, 2: 269.9}
BUILT = {
    "cardboard": ("-4.245,-1.025", "-0.745,0.425"),
    "figure-eight": ("-10.325,-8.325", "0.575,8.425"),
    "circular": ("6.25,6.25", "2.37,10.51"),
}
SHOWN = ("maze", "seed", "robots", "outcome", "arrived", "contacts", "wrong_nodes", "wrong_exits", "visits")


def summary_of(options):
    return measure(Plan.of(RunOptions(**{"engine": "physics", **options})))


def has_arrived(row):
    return row["arrived"] == row["robots"]


def is_clean(row):
    return has_arrived(row) and not row["contacts"]


def runs(cases):
    rows = list(map_in_order(summary_of, cases))
    for row in rows:
        if not has_arrived(row) or any(map(row.get, ("contacts", "wrong_nodes", "wrong_exits"))):
            print("  ", {key: row.get(key) for key in SHOWN}, flush=True)
    return rows


def total(rows, key):
    return sum(row[key] for row in rows)


def on_grids(label, rows, earlier_s):
    yield Figure(f"{label}: runs with all arrived", sum(map(has_arrived, rows)), at_least=len(rows))
    yield Figure(
        f"{label}: runs with a contact", sum(row["contacts"] > 0 for row in rows), at_most=len(rows) // 25
    )
    yield Figure(f"{label}: visits", total(rows, "visits"))
    yield Figure(f"{label}: visits to wrong nodes", total(rows, "wrong_nodes"), at_most=0)
    yield Figure(f"{label}: mean time, s", mean_s := total(rows, "time_s") / len(rows))
    yield Figure(f"{label}: that over 0.8.0's", mean_s / earlier_s, at_most=1.15)


def contest_mazes_on_wheels():
    rows = runs({"maze": str(maze), "robots": 1} for maze in sorted((SETS / "classic").iterdir())[:40])
    yield from on_grids("classic on wheels", rows, GRID_PILOT_S["classic"])


def swarms_on_wheels():
    for lanes, settings in LIKE_WHEELS.items():
        cases = [{**SWARM, "bodies": lanes, "seed": seed} for seed in range(50)]
        rows, label = runs(cases), f"4 on wheels, width {lanes}"
        yield from on_grids(label, rows, GRID_PILOT_S[lanes])
        predicted = runs({**case, **settings, "engine": "memory"} for case in cases)
        ratio = total(predicted, "last_arrival") / sum(row["last_arrival"] or 0 for row in rows)
        yield Figure(f"{label}: memory's last arrival over it", ratio, at_least=0.8, at_most=1.2)


def built_mazes_on_wheels():
    for robots in 1, 3:
        clean = 0
        for name, (start, goal) in BUILT.items():
            maze = {"maze": str(SETS.parent / f"built/{name}.yaml"), "start": [start], "goal": [goal]}
            rows = runs({**maze, "robots": robots, "seed": seed} for seed in range(10))
            clean += sum(map(is_clean, rows))
            yield Figure(f"{name}, {robots} on wheels: mean time, s", total(rows, "time_s") / len(rows))
            yield Figure(f"{name}, {robots} on wheels: visits", total(rows, "visits"))
            yield Figure(f"{name}, {robots} on wheels: visits to wrong nodes", total(rows, "wrong_nodes"))
        yield Figure(f"built mazes, {robots} on wheels: of 30, arrived untouched", clean, at_least=28)


def generated_runs(write, count, **options):
    with tempfile.TemporaryDirectory() as folder:
        return runs({**write(folder, seed), "seed": seed, "robots": 1, **options} for seed in range(count))


def slanted_mazes_on_wheels():
    rows = generated_runs(write_slanted_maze, 100)
    yield Figure("slanted: of 100, arrived untouched", sum(map(is_clean, rows)), at_least=95)
    yield Figure("slanted: visits", visits := total(rows, "visits"))
    yield Figure(
        "slanted: wrong nodes in 1,000 visits", 1000 * total(rows, "wrong_nodes") / visits, at_most=1
    )

    rows = generated_runs(write_slanted_maze, 100, imperfection=2)
    label = "slanted, imperfection 2"
    yield Figure(f"{label}: of 100, arrived", sum(map(has_arrived, rows)), at_least=85)
    yield Figure(f"{label}: runs with a contact", sum(row["contacts"] > 0 for row in rows))
    yield Figure(f"{label}: visits", total(rows, "visits"))
    yield Figure(f"{label}: visits to wrong nodes", total(rows, "wrong_nodes"))
    yield Figure(f"{label}: arrivals reported elsewhere", total(rows, "false_arrivals"), at_most=0)


def rough_rooms_on_wheels():
    for robots, count in (1, 50), (3, 20):
        rows, label = (
            generated_runs(write_rough_room, count, robots=robots),
            f"rough rooms, {robots} on wheels",
        )
        yield Figure(f"{label}: of {count}, arrived untouched", sum(map(is_clean, rows)))
        yield Figure(f"{label}: visits", total(rows, "visits"))
        yield Figure(f"{label}: visits to wrong nodes", total(rows, "wrong_nodes"))


def speed_on_wheels():
    began_s = time.process_time()
    simulated_s = sum(summary_of({**SWARM, "seed": seed})["time_s"] for seed in range(3))
    yield Figure("4 on wheels: times real time", simulated_s / (time.process_time() - began_s), at_least=20)

    name, (start, goal) = "figure-eight", BUILT["figure-eight"]
    widest = {"maze": str(SETS.parent / f"built/{name}.yaml"), "start": [start], "goal": [goal], "robots": 3}
    for label, options in ("a grid", SWARM), (name, widest):
        ticks_ms = pilot_ticks_ms(options)
        yield Figure(f"the pilot's step on {label}, mean, ms", mean(ticks_ms))
        yield Figure(
            f"the pilot's step on {label}, 99th percentile, ms", quantiles(ticks_ms, n=100)[-1], at_most=10
        )


def pilot_ticks_ms(options):
    """Return the time of each of the pilot's steps, with the scan or the naming of exits that came before it."""
    ticks_ms, plain = [0], {name: getattr(Pilot, name) for name in ("take_scan", "name_exits", "step")}

    def timed(name):
        def call(*arguments):
            began_s, result = time.perf_counter(), plain[name](*arguments)
            ticks_ms[-1] += 1000 * (time.perf_counter() - began_s)
            if name == "step":
                ticks_ms.append(0)
            return result

        return call

    for name in plain:
        setattr(Pilot, name, timed(name))
    summary_of(options)
    for name, method in plain.items():
        setattr(Pilot, name, method)
    return ticks_ms


BENCHMARKS = [
    contest_mazes_on_wheels,
    swarms_on_wheels,
    built_mazes_on_wheels,
    slanted_mazes_on_wheels,
    rough_rooms_on_wheels,
    speed_on_wheels,
]
