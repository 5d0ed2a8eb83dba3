"""`signpost` against its targets, and against `cairn`."""

from time import perf_counter

from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from tests.bench.faults import RATES, TOGETHER
from tests.bench.figure import Figure
from tests.bench.routing import SETS, line
from tests.simulations import measure

TARGETS = {
    "classic": (1.47, 1.9, 2.3),
    "halfsize": (1.42, 1.8, 2.25),
    "loops": (3.2, 5.3, 7.4),
    "dfs": (1.13, 1.64, 2.31),
    "kruskal": (2.42, 3.28, 3.84),
}


def signpost(name="classic", **options):
    return line(name, **{"policy": "signpost", "engine": "compiled", **options})


def against(label, result, bounds):
    yield Figure(f"{label}: share of runs in which all arrived", result.arrived_share, at_least=1)
    for which, (value, _, _), bound in zip(("first", "mean", "last"), result.arrivals, bounds, strict=True):
        yield Figure(f"{label}: {which} arrival over shortest route", value, at_most=bound)


def signpost_arrivals():
    for name, targets in TARGETS.items():
        yield from against(name, signpost(name), targets)
    yield from against("4 robots", signpost(robots=4), (None, None, 2.9))
    yield Figure("second wave's last arrival", signpost(waves=2).last_wave, at_most=1.17, target=1.1)


def signpost_without_lockstep():
    near = [1.05 * target for target in TARGETS["classic"]]
    yield from against("odometry wrong by 10%", signpost(odometry_error=0.1), near)
    yield from against("free-running", signpost(engine="daemons", free_running=True, seeds=1), near)


def signpost_under_faults():
    ordeals = {kind: {"faults": {kind: rate}} for kind, rate in RATES.items()}
    ordeals |= {"all": {"faults": TOGETHER}, "one lane": {"robots": 6, "bodies": 1, "release_interval": 2}}
    for label, options in ordeals.items():
        ours, cairn = (signpost(seeds=1, policy=policy, **options) for policy in ("signpost", "cairn"))
        yield from against(label, ours, (None, cairn.arrivals[1].value, cairn.arrivals[2].value))


def signpost_speed():
    options = (
        RunOptions(maze=str(maze), policy="signpost", engine="compiled")
        for maze in (SETS / "loops").iterdir()
    )
    plans = list(map(Plan.of, options))
    measure(plans[0])
    began = perf_counter()
    visits = sum(measure(plan)["visits"] for plan in 5 * plans)
    yield Figure(
        "a compiled visit on loops: microseconds", 1e6 * (perf_counter() - began) / visits, at_most=10
    )


BENCHMARKS = [
    signpost_arrivals,
    signpost_without_lockstep,
    signpost_under_faults,
    signpost_speed,
] * SETS.is_dir()
