"""The long forms of the fault tests."""

import tempfile

from sim_harness.faults.soak import soak_once, soak_options
from sim_harness.runs.options import FAULT_KINDS
from sim_harness.study.runner import map_in_order
from tests.bench.figure import Figure
from tests.bench.routing import SETS, line
from tests.ordeals import bombard, kill_under_load

RATES = {kind: 0.02 if kind in ("misread", "wrong-turn") else 0.1 for kind in FAULT_KINDS}


def under_faults():
    calm = line("classic").arrivals[2].value
    for name, faults in [*((kind, {kind: rate}) for kind, rate in RATES.items()), ("all", RATES)]:
        result = line("classic", faults=faults)
        yield Figure(
            f"{name}: share of runs in which all survivors arrived", result.arrived_share, at_least=1
        )
        yield Figure(
            f"{name}: last arrival over fault-free",
            result.arrivals[2].value / calm,
            at_most=None if name == "all" else 2,
        )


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


BENCHMARKS = [counting, ordeals] + ([under_faults] if SETS.is_dir() else [])
