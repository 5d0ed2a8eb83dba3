"""How soon `cairn` brings the swarm in, on the collection of mazes beside the project."""

import tempfile
from pathlib import Path
from time import perf_counter

from sim_harness.runs.options import RunOptions
from sim_harness.study.batches import run_cases
from sim_harness.study.grouping import RunMetrics
from sim_harness.study.sweep import Sweep
from sim_harness.study.table import tabulate
from tests.bench.figure import Figure
from tests.programs import HARNESS_COMMAND, finish

SETS = Path(__file__).parents[3] / "shared/mazes/bench"
TARGETS = {
    "classic": (1.5, 2.2, 2.8),
    "halfsize": (1.5, 2.2, 2.8),
    "dfs": (1.14, 1.6, 2.15),
    "kruskal": (2.4, 3.15, 3.7),
}
REACHED = {
    "classic": (1.47, 2.14, 2.9),
    "halfsize": (1.4, 2.11, 2.88),
    "dfs": (1.12, 1.62, 2.32),
    "kruskal": (2.39, 3.25, 3.81),
}


def line(name, seeds=3, workers=None, **options):
    base = RunOptions(**{"policy": "cairn", "engine": "memory", **options})
    sweep = Sweep([str(SETS / name)], base, seeds=seeds)
    (result,) = tabulate(RunMetrics(run_cases(sweep, workers))).lines
    return result


def arrivals():
    for name, targets in TARGETS.items():
        result = line(name, waves=2)
        yield Figure(f"{name}: share of runs in which all arrived", result.arrived_share, at_least=1)
        for which, (value, _, _), reached, target in zip(
            ("first", "mean", "last"), result.arrivals, REACHED[name], targets, strict=True
        ):
            yield Figure(
                f"{name}: {which} arrival over shortest route", value, at_most=reached, target=target
            )
        if name == "classic":
            yield Figure(
                "classic: second wave's last arrival over shortest route", result.last_wave, at_most=1.08
            )


def swarm_size():
    ten, hundred = (line("classic", seeds=1, robots=robots).arrivals[2].value for robots in (10, 100))
    yield Figure("classic: last arrival of 100 robots over that of 10", hundred / ten, at_most=1)


def free_running():
    racing = line("classic", seeds=1, engine="daemons", free_running=True).arrivals[2].value
    ordered = line("classic", seeds=1).arrivals[2].value
    yield Figure("classic: last arrival free-running over ordered", racing / ordered, at_most=1.15)


def contest_run():
    with tempfile.TemporaryDirectory() as folder:
        command = "run", SETS / "classic/APEC2017.txt", "--policy", "cairn"
        began = perf_counter()
        assert finish(*HARNESS_COMMAND, *command, cwd=folder).status == 0
        yield Figure("a 16x16 contest maze through daemons: seconds", perf_counter() - began, at_most=5)


BENCHMARKS = [arrivals, swarm_size, free_running, contest_run] if SETS.is_dir() else []
