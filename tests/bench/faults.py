"""The long forms of the fault tests. What each fault costs is measured in signpost.py."""

import tempfile
from dataclasses import replace

from sim_harness.runs.options import FAULT_KINDS, RunOptions
from sim_harness.soak import soak_once, soak_options
from sim_harness.study.grouping import RunMetrics
from sim_harness.study.sweep import Sweep
from sim_harness.study.table import tabulate
from sim_harness.system.parallel import map_in_order
from tests.bench.figure import Figure
from tests.bench.routing import SETS, line
from tests.daemon_stress import bombard, flood, kill_under_load
from tests.simulations import measure
from waycairn import study

RATES = {
    kind: 0.02 if kind in ("misread", "wrong-turn", "unread-tag", "wrong-tag") else 0.1
    for kind in FAULT_KINDS
}
TOGETHER = {kind: rate for kind, rate in RATES.items() if kind != "unseen-goal"}  # it cannot find a dead goal


def _with_untagged(task):
    case, count = task
    plan = case[0].plan(case[1])
    options = plan.options.model_copy(update={"faults": {"no-tag": count / len(plan.layout)}})
    return {"set": case[0].set, **measure(replace(plan, options=options))}


def without_tags():
    calm = line("classic").arrivals[2].value
    sweep = Sweep([str(SETS / "classic")], RunOptions(policy="cairn", engine="memory"), seeds=3)
    for count in (1, 3):
        rows = list(map_in_order(_with_untagged, ((case, count) for case in sweep)))
        assert {row["faults_struck"]["no-tag"] for row in rows} == {count}
        (result,) = tabulate(RunMetrics({**row, "faults": {}} for row in rows)).lines
        yield Figure(
            f"{count} untagged: share of runs in which all arrived", result.arrived_share, at_least=1
        )
        yield Figure(f"{count} untagged: last arrival over fault-free", result.arrivals[2].value / calm)
    for supply in (0, 1, 2, 5):
        (result,) = study(["example:contest"], policies=["cairn"], seeds=30, node_supply=supply).lines
        yield Figure(f"supply {supply}: share of runs in which all arrived", result.arrived_share, at_least=1)
        yield Figure(f"supply {supply}: last arrival over the shortest route", result.arrivals[2].value)


def counting():
    runs = (soak_options(seed, ("delay", "drop", "duplicate", "restart")) for seed in range(10_000))
    yield Figure(
        "unsound runs of 10,000 with message faults", sum(map(bool, map_in_order(soak_once, runs))), at_most=0
    )


def ordeals():
    with tempfile.TemporaryDirectory() as folder:
        lost, doubled = kill_under_load(f"{folder}/killed.sqlite", 200)
        unchanged, growth = bombard(f"{folder}/bombarded.sqlite", 100_000)
    yield Figure("rounds of kill -9, of 200, that lost or doubled a visit", lost + doubled, at_most=0)
    yield Figure("100,000 bad messages: state changed", not unchanged, at_most=0)
    yield Figure("100,000 bad messages: MiB grown", growth, at_most=10)
    for size in (16_000, 0):
        yield Figure(f"30 endless messages in frames of {size} bytes: MiB grown", flood(size, 30), at_most=64)


BENCHMARKS = [counting, ordeals] + ([without_tags] if SETS.is_dir() else [])
