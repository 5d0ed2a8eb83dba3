"""Whole studies of `cairn`, with start-up, CSV file, table and plot: beside release 0.2.0, and on two cores."""

import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from tests.bench.figure import Figure
from tests.bench.routing import SETS
from tests.programs import HARNESS_COMMAND
from tests.test_docs import ROOT

RELEASE_0_2_0 = "cfd0a7c"
CLASSIC = SETS / "classic"
STUDIES = {
    "classic, 300 seeds": ([CLASSIC, "--seeds", 300], 8),
    "dfs:16x16, 15,000 seeds": (["dfs:16x16", "--seeds", 15_000], 5),
    "classic, wipe=0.1": ([CLASSIC, "--fault", "wipe=0.1"], 2),
}
OF_THE_RELEASE = {"version", "message_bytes"}  # messages have gained keys


def study(source, arguments, cores=1, take=list):
    """Its seconds, and what `take` makes of its rows."""
    environment = os.environ | {"PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": ""}
    command = HARNESS_COMMAND if source == ROOT else [sys.executable, "-m", "sim_harness"]
    arguments = [*arguments, "--policy", "cairn"]
    with tempfile.TemporaryDirectory() as folder:
        began = perf_counter()
        subprocess.run(
            [*command, "study", *map(str, arguments), "--workers", str(cores), "--csv", "rows.csv"],
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores]),
            check=True,
        )
        seconds = perf_counter() - began
        with Path(folder, "rows.csv").open(newline="") as file:
            return seconds, take(csv.DictReader(file))


def beside_0_2_0():
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.run(["git", "archive", RELEASE_0_2_0], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", old], input=archive.stdout, check=True)
        for source in (old, ROOT):
            study(source, ["dfs:4x4"])  # fills the caches of Python and Numba
        for name, (arguments, target) in STUDIES.items():
            rounds = [(study(old, arguments), study(ROOT, arguments)) for _ in range(3)]
            (_, before), (_, now) = rounds[0]
            changed = sum(
                any(row[column] != new[column] for column in row.keys() - OF_THE_RELEASE)
                for row, new in zip(before, now, strict=True)
            )
            seconds = median(ours for _, (ours, _) in rounds)
            if "--fault" not in arguments:  # that release timed faults by the policy
                yield Figure(f"{name}: rows that differ from those of 0.2.0", changed, at_most=0)
            yield Figure(f"{name}: seconds", seconds)
            yield Figure(f"{name}: million moves per second", moves(now) / seconds / 1e6)
            ratio = median(theirs / ours for (theirs, _), (ours, _) in rounds)
            yield Figure(f"{name}: times as fast as 0.2.0", ratio, at_least=target)


def moves(rows):
    return sum(int(row["distance"]) for row in rows)


def two_cores():
    """Both studies take about a minute on one."""
    studies = {
        "short runs": [CLASSIC, "--seeds", 4500],
        "runs with faults": [CLASSIC, "--fault", "wipe=0.1", "--seeds", 10],
    }
    for name, arguments in studies.items():
        (one, moved), (two, also_moved) = (study(ROOT, arguments, cores, moves) for cores in (1, 2))
        assert moved == also_moved
        yield Figure(f"{name}: seconds on one core", one)
        yield Figure(f"{name}: million moves per second", moved / one / 1e6)
        yield Figure(f"{name}: two cores over one", one / two, at_least=1.6, target=1.8)


BENCHMARKS = [beside_0_2_0, two_cores] * SETS.is_dir()
