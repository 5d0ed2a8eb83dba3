"""`signpost` against its targets, and against `cairn`."""

from statistics import mean
from time import perf_counter

from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.study.sweep import Sweep
from sim_harness.system.parallel import map_in_order
from tests.bench.faults import RATES, TOGETHER
from tests.bench.figure import Figure
from tests.bench.news_limit import limit_of
from tests.bench.routing import SETS, line
from tests.simulations import measure
from waycairn import study

ARRIVALS = ("first", "mean", "last")
REACHED = {
    "classic": (1.43, 1.83, 2.21),
    "halfsize": (1.38, 1.75, 2.07),
    "loops": (3.14, 4.93, 6.13),
    "dfs": (1.12, 1.6, 2.1),
    "kruskal": (2.41, 3.23, 3.63),
}
TARGETS = {
    "classic": (None, None, 2.18),
    "halfsize": (None, None, 2.04),
    "loops": (None, 5.1, 6.0),
    "dfs": (None, None, 2.11),
    "kruskal": (None, None, 3.66),
}


def signpost(name="classic", **options):
    return line(name, **{"policy": "signpost", "engine": "compiled", **options})


def against(label, result, bounds, targets=(None, None, None)):
    yield Figure(f"{label}: share of runs in which all arrived", result.arrived_share, at_least=1)
    for which, (value, _, _), bound, target in zip(ARRIVALS, result.arrivals, bounds, targets, strict=True):
        yield Figure(f"{label}: {which} arrival over shortest route", value, at_most=bound, target=target)


def beside_cairn(label, ours, cairn, bounds=(None, None, 1), cairn_share=1):
    for result, share in (ours, 1), (cairn, cairn_share):
        name = f"{label}, {result.policy}"
        yield Figure(f"{name}: share of runs in which all arrived", result.arrived_share, at_least=share)
        yield Figure(f"{name}: last arrival over shortest route", result.arrivals[2].value)
    for which, one, other, bound in zip(ARRIVALS, ours.arrivals, cairn.arrivals, bounds, strict=True):
        yield Figure(f"{label}: {which} arrival over cairn's", one.value / other.value, at_most=bound)


def signpost_arrivals():
    for name in TARGETS:
        yield from against(name, signpost(name), REACHED[name], TARGETS[name])
    yield from against("4 robots", signpost(robots=4), (None, None, 2.8))
    yield from against("100 robots", signpost(robots=100, seeds=1), (None, None, 2))
    yield Figure("second wave's last arrival", signpost(waves=2).last_wave, at_most=1.17, target=1.08)


def signpost_limit():
    for name in TARGETS:
        sweep = Sweep([str(SETS / name)], RunOptions(engine="compiled"), seeds=3)
        *arrivals, shortest = map(sum, zip(*map_in_order(limit_of, sweep), strict=True))
        for which, total in zip(ARRIVALS, arrivals, strict=True):
            yield Figure(f"{name}: the limit of the {which} arrival", total / shortest)


def signpost_in_a_huge_maze():
    ours, cairn = study("kruskal:100x100", loops=0.1, policies=["signpost", "cairn"], seeds=24).lines
    yield from beside_cairn("kruskal:100x100", ours, cairn, (1.05, None, 0.8))


def signpost_without_lockstep():
    near = 1.54, 1.99, 2.41
    yield from against("odometry wrong by 10%", signpost(odometry_error=0.1), near)
    yield from against("free-running", signpost(engine="daemons", free_running=True, seeds=1), near)


def signpost_under_faults():
    ordeals = {"no fault": {}} | {kind: {"faults": {kind: rate}} for kind, rate in RATES.items()}
    ordeals |= {f"no-tag {rate}": {"faults": {"no-tag": rate}} for rate in (0.3, 0.6)}
    ordeals["all"] = {"faults": TOGETHER}
    for lanes in 1, 2:
        for robots in 6, 20:
            ordeals[f"{robots} in width {lanes}"] = {"robots": robots, "bodies": lanes, "release_interval": 2}
    for label, options in ordeals.items():
        ours, cairn = (signpost(seeds=1, policy=policy, **options) for policy in ("signpost", "cairn"))
        yield from beside_cairn(label, ours, cairn, cairn_share=0.95 if label == "no-tag 0.6" else 1)


def one_faulty_robot():
    def last_arrivals(**faults):
        rows = study("kruskal:12x12", loops=0.1, seeds=100, faults=faults).rows
        return [row["last_arrival"] for row in rows]

    sound = last_arrivals()
    for kind in "wrong-odometer", "turned":
        ratios = [late / usual for late, usual in zip(last_arrivals(**{kind: 0.1}), sound, strict=True)]
        yield Figure(f"{kind}: last arrival over fault-free, mean", mean(ratios), at_most=1.3)
        yield Figure(f"{kind}: last arrival over fault-free, worst", max(ratios), at_most=3)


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


BENCHMARKS = [signpost_in_a_huge_maze, one_faulty_robot]
if SETS.is_dir():
    BENCHMARKS += [
        signpost_arrivals,
        signpost_limit,
        signpost_without_lockstep,
        signpost_under_faults,
        signpost_speed,
    ]
