"""Whole studies, with start-up, table and plot: beside earlier releases, and on two cores."""

import csv
import tempfile
from pathlib import Path
from statistics import median

from tests.bench.figure import Figure
from tests.bench.routing import SETS
from tests.bench.timing import command_seconds, release, run_python
from tests.test_docs import ROOT

RELEASE_0_2_0, RELEASE_0_6_0 = "cfd0a7c", "97c5e9f"
CLASSIC = SETS / "classic"
STUDIES = {
    "classic, 300 seeds": ([CLASSIC, "--seeds", 300], 8),
    "dfs:16x16, 15,000 seeds": (["dfs:16x16", "--seeds", 15_000], 5),
    "classic, wipe=0.1": ([CLASSIC, "--fault", "wipe=0.1"], 2),
}
OF_THE_RELEASE = {"version", "message_bytes"}  # messages have gained keys


def study(source, arguments, cores=1, take=list):
    """Its seconds, and what `take` makes of its rows."""
    arguments = ["study", *arguments, "--policy", "cairn", "--workers", cores, "--csv", "rows.csv"]
    with tempfile.TemporaryDirectory() as folder:
        seconds = command_seconds(arguments, folder, source, cores)
        with Path(folder, "rows.csv").open(newline="") as file:
            return seconds, take(csv.DictReader(file))


def beside_0_2_0():
    with release(RELEASE_0_2_0) as old:
        for source in (old, ROOT):
            study(source, ["dfs:4x4", "--engine", "compiled"])  # fills the caches of Python and Numba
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
        "runs with faults": [CLASSIC, "--fault", "misread=0.02", "--seeds", 16],
    }
    for name, arguments in studies.items():
        (one, moved), (two, also_moved) = (study(ROOT, arguments, cores, moves) for cores in (1, 2))
        assert moved == also_moved
        yield Figure(f"{name}: seconds on one core", one)
        yield Figure(f"{name}: million moves per second", moved / one / 1e6)
        yield Figure(f"{name}: two cores over one", one / two, at_least=1.6, target=1.8)


# Each command has the ratio that has been reached, and its target.
OF_SIGNPOST = {
    "dfs:10x10, 20 seeds, empty cache": (["study", "dfs:10x10", "--seeds", 20], 8, 8),
    "classic, 150 seeds": (["study", CLASSIC, "--seeds", 150], 1.5, 1.5),
    "classic, 4 seeds, wipe=0.1": (["study", CLASSIC, "--seeds", 4, "--fault", "wipe=0.1"], 20, 20),
    "classic, 2 seeds, one lane": (["study", CLASSIC, "--seeds", 2, "--bodies", 1, "--robots", 6], 3, 3),
    "kruskal:40x40 through daemons": (["run", "kruskal:40x40", "--loops", 0.1], 0.85, 2),
}
ENVIRONMENT_STEP = """
import time, waycairn
env = waycairn.swarm_env("kruskal:10x10", loops=0.1, max_steps=300, like={like!r})
steps, began = 0, time.perf_counter()
for seed in range({episodes}):
    env.reset(seed=seed)
    for _ in env.agent_iter():
        seen, _, terminated, truncated, _ = env.last()
        if terminated or truncated:
            env.step(None)
            continue
        mask, draw = seen["action_mask"].tolist(), float(seen["observation"]["visit"]["random_1"])
        env.step(env.rule(seen) if {like!r} else 4 if mask[-1] else int(draw * sum(mask)))
        steps += 1
print((time.perf_counter() - began) / steps)
"""


def beside_0_6_0():
    """Each release has a cache of its own, which is filled first unless the case is about an empty one."""
    with release(RELEASE_0_6_0) as old, tempfile.TemporaryDirectory() as folder:

        def seconds(source, arguments, cache=None):
            workers = ["--workers", 1] * (arguments[0] == "study")
            cache = cache or f"{folder}/cache-{source == old}"
            arguments = [*arguments, *workers, "--policy", "signpost"]
            return command_seconds(arguments, folder, source, NUMBA_CACHE_DIR=cache)

        for source in (old, ROOT):
            seconds(source, ["study", "dfs:4x4", "--engine", "compiled"])
        for name, (arguments, reached, target) in OF_SIGNPOST.items():
            rounds = [
                [
                    seconds(source, arguments, "empty" in name and tempfile.mkdtemp(dir=folder))
                    for source in (old, ROOT)
                ]
                for _ in range(3)
            ]
            yield Figure(f"signpost, {name}: seconds", median(ours for _, ours in rounds))
            ratio = median(theirs / ours for theirs, ours in rounds)
            yield Figure(f"signpost, {name}: times as fast as 0.6.0", ratio, at_least=reached, target=target)

        for like, episodes in (None, 30), ("signpost", 8):
            program = ["-c", ENVIRONMENT_STEP.format(like=like, episodes=episodes)]
            rounds = [
                [float(run_python(program, folder, source)[1]) for source in (old, ROOT)] for _ in range(3)
            ]
            name = f"a step of swarm_env, {like or 'random actions'}"
            yield Figure(f"{name}: microseconds", 1e6 * median(ours for _, ours in rounds))
            ratio = median(theirs / ours for theirs, ours in rounds)
            yield Figure(f"{name}: times as fast as 0.6.0", ratio, at_least=1.15, target=2)


BENCHMARKS = [beside_0_2_0, beside_0_6_0, two_cores] * SETS.is_dir()
