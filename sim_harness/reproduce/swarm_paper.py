"""Aurangzeb, Lewis and Huber: figure 2, and the performance measure PM of equation 21."""

from collections.abc import Mapping, Sequence
from itertools import product
from statistics import median_high

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.eui64 import EUI64
from sim_harness.drawing.plots import MARKERS, new_figure
from sim_harness.engines.run_plan import run_engine
from sim_harness.mazes.layout import Maze, node_number
from sim_harness.mazes.load import load_maze
from sim_harness.reproduce import theorems
from sim_harness.reproduce.report import Report
from sim_harness.runs.events import Event
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.summary import Summary, Tally
from sim_harness.study.cases import Case, Setup, rows_of
from sim_harness.study.intervals import Estimate, estimate
from sim_harness.study.ledger import capped_arrivals
from sim_harness.study.runner import run_cases

POLICIES = ("random", "aco", "hybrid", "paper", "paper-no-uturn", "walk")
KINDS = {"dfs": "depth-first", "kruskal": "Kruskal"}
_STEPS_PER_CELL = 40
_PUBLISHED = {
    "random": "first at step 45, 3 in by step 100; best PM about 1",
    "aco": "most never arrive; PM above random's",
    "hybrid": "4 in by step 100; best PM about 1",
    "paper": "first by step 10, all in by step 100; PM about 0.5",
}

_Key = tuple[str, int, int, str]  # kind of maze, its side, robots, policy


def _options(key: _Key, seed: int) -> RunOptions:
    kind, side, robots, policy = key
    maze, limit = f"{kind}:{side}x{side}", _STEPS_PER_CELL * side**2
    return RunOptions(
        maze=maze, nodes="cells", robots=robots, policy=policy, seed=seed, max_steps=limit, engine="compiled"
    )


def measure(runs: dict[_Key, int], max_steps: int | None = None) -> dict[_Key, list[Summary]]:
    keys = [(key, seed) for key, count in runs.items() for seed in range(count)]
    limit = {"max_steps": max_steps} if max_steps else {}
    policies = {name: Snapshot.take(name) for name in {key[3] for key in runs}}
    setups = {key: Setup("", _options(key, 0).model_copy(update=limit), policies[key[3]]) for key in runs}
    rows = run_cases(Case(setups[key], seed) for key, seed in keys)
    results: dict[_Key, list[Summary]] = {key: [] for key in runs}
    for (key, _), row in zip(keys, rows, strict=True):
        results[key].append(row)
    return results


def performance(rows: Sequence[Summary], side: int) -> tuple[Estimate, bool]:
    """PM, and whether it is only a lower bound."""
    pm = estimate([capped_arrivals(row)[0] for row in rows], side**2)
    return pm._replace(low=pm.low and max(pm.low, 0.0)), any(row["first_arrival"] is None for row in rows)


def _median(rows: Sequence[Summary], which: int) -> str:
    """Of the first or the last arrival."""
    arrivals = [capped_arrivals(row)[which] for row in rows]
    return f"{'>' if median_high(arrivals) >= rows[0]['max_steps'] else ''}{np.median(arrivals):.0f}"


def write(report: Report, quick: bool = False) -> None:
    report.heading("The swarm paper")
    report.text(
        "Aurangzeb, Lewis and Huber: "
        "Efficient, Swarm-Based Path Finding in Unknown Graphs Using Reinforcement Learning."
    )
    report.heading("Readings we had to choose", 3)
    report.items(
        [
            "The paper's mazes came from a MATLAB toolbox. We use depth-first and Kruskal perfect mazes, corner to "
            "corner, with a node in every cell and a new maze for each run.",
            "It gives no ε and no value for an untried exit: we take 0.1 and Q = 0. A robot counts its own r before it "
            "decides. Robots at one node take turns, where the paper has them decide at once.",
            "`paper` is equation 20 as printed. `paper-no-uturn` never leaves by the exit of entry, except in a dead "
            "end. `walk`, a random walk with the same ban, is our control and is not in the paper.",
            "It gives no ant constants. `aco` chooses in proportion to 1 + N, without evaporation. In `hybrid` half of "
            "the robots do, and all deposit.",
            f"Runs are cut at {_STEPS_PER_CELL} steps per cell. A mean with a cut run is a lower bound, marked >.",
            "It leaves out its plots of PM, and names neither their maze sizes nor their swarm sizes.",
        ]
    )
    small, early = _figure_2(report, 20 if quick else 500)
    sides, swarms, side = ((5, 6), (1, 10), 5) if quick else ((5, 7, 9, 12, 15), (1, 2, 5, 10, 20, 50), 8)
    by_side = measure({(kind, s, 10, policy): s * s for kind, s, policy in product(KINDS, sides, POLICIES)})
    by_swarm = measure(
        {(kind, side, n, policy): side**2 for kind, n, policy in product(KINDS, swarms, POLICIES)}
    )
    report.heading("PM against maze size and swarm size", 3)
    _plot_pm(report, by_side, "cells, with 10 robots", True)
    _plot_pm(report, by_swarm, f"robots, in {side}×{side} mazes", False)
    _differences(report, small, by_side, sides[-1])
    report.text(_hybrid_beside_random(small, early))
    theorems.write(report, 5 if quick else 100)


def _shown(rows: Sequence[Summary], side: int) -> str:
    pm, cut = performance(rows, side)
    return f"{'>' if cut else ''}{pm.written('.2f')}"


def typical_runs(early: Mapping[str, Sequence[Summary]]) -> tuple[Maze, dict[str, Summary]]:
    """One maze of median length, and on it for each policy a run that is like that policy's runs on all mazes.

    Of the runs that bring in the mean number of robots, it is the one nearest to the median first arrival.
    """
    sample = next(iter(early.values()))
    middling = sorted(sample, key=lambda row: row["shortest"])[len(sample) // 2]
    maze, chosen = load_maze(middling["maze"], seed=middling["seed"]), {}
    for policy, rows in early.items():
        arrived = np.mean([row["arrived"] for row in rows])
        first, snapshot = np.median([capped_arrivals(row)[0] for row in rows]), Snapshot.take(policy)
        setup = Setup("", _early_options(policy, 0), snapshot, maze)
        runs = rows_of([Case(setup, seed) for seed in range(3 * len(rows))])
        misses = [(abs(run["arrived"] - arrived), abs(capped_arrivals(run)[0] - first)) for run in runs]
        chosen[policy] = runs[misses.index(min(misses))]
    return maze, chosen


def _early_options(policy: str, seed: int) -> RunOptions:
    return _options(("dfs", 5, 10, policy), seed).model_copy(update={"max_steps": 100})


def _robots_per_cell(maze: Maze, policy: str, seed: int) -> NDArray[np.float64]:
    """[cell, step]"""
    plan, events, present = Plan.of(_early_options(policy, seed), maze), list[Event](), np.zeros((25, 101))
    run_engine(plan, Tally(), events.append, None)
    for visit in (each for each in events if each["event"] == "visit"):
        cell = plan.layout.cell[node_number(EUI64.parse(visit["node"]))]
        present[cell, visit["step"] : None if visit["ending"] else visit["step"] + 1] += 1
    return present


def _figure_2(report: Report, mazes: int) -> tuple[dict[_Key, list[Summary]], dict[_Key, list[Summary]]]:
    """Its runs to the end, and to step 100."""
    runs = {(kind, 5, 10, policy): mazes for kind, policy in product(KINDS, POLICIES)}
    whole, early = measure(runs), measure(runs, max_steps=100)
    report.heading("Figure 2: ten robots in a 5×5 maze", 3)
    figure, panels = new_figure(2, 3, width=3.2, height=2.6)
    maze, typical = typical_runs({policy: early["dfs", 5, 10, policy] for policy in POLICIES})
    for (policy, run), panel in zip(typical.items(), panels, strict=True):
        present = _robots_per_cell(maze, policy, run["seed"])
        image = panel.imshow(
            present, "Blues", aspect="auto", origin="lower", vmax=10, extent=(-0.5, 100.5, 0.5, 25.5)
        )
        first = f", first at {run['first_arrival']}" if run["arrived"] else ""
        panel.set_title(f"{policy}: {run['arrived']} in{first}", fontsize="medium")
        panel.set(xlabel="step", ylabel="cell (the goal is 25)")
    figure.colorbar(image, ax=panels, label="robots in the cell")
    extreme = np.mean([row["arrived"] in (0, 10) for row in early["dfs", 5, 10, "paper"]])
    report.figure(
        figure,
        f"The paper shows one typical run of each method. Ours are all on one depth-first maze of median length, "
        f"{maze.shortest} steps. Each brings in the table's mean number of robots, as nearly as a run can, and among "
        f"such runs is nearest to its median first arrival. As printed, the rule brings in all robots or none in "
        f"{extreme:.0%} of its runs, so few are like its mean.",
    )
    report.table(
        [
            "Mazes",
            "Method",
            "First arrival, median",
            "Last, median",
            "In by step 100, mean",
            "PM",
            "Published",
        ],
        (
            [
                KINDS[key[0]],
                key[3],
                *(_median(rows, which) for which in (0, 2)),
                f"{np.mean([row['arrived'] for row in early[key]]):.1f}",
                _shown(rows, 5),
                _PUBLISHED.get(key[3], "") if key[0] == "dfs" else "",
            ]
            for key, rows in whole.items()
        ),
    )
    report.text(f"Each row is {mazes} mazes. > marks a lower bound, and brackets hold a 95% interval.")
    return whole, early


def _plot_pm(report: Report, results: dict[_Key, list[Summary]], axis: str, by_side: bool) -> None:
    figure, panels = new_figure(1, 2)
    for (kind, title), panel in zip(KINDS.items(), panels, strict=True):
        for policy, marker in zip(POLICIES, MARKERS, strict=False):
            keys = [key for key in results if key[0] == kind and key[3] == policy]
            xs = np.array([key[1] ** 2 if by_side else key[2] for key in keys])
            figures = [performance(results[key], key[1]) for key in keys]
            values, lows, highs = np.array([pm for pm, _ in figures], dtype=np.float64).T
            margins, cut = (values - lows, highs - values), np.array([cut for _, cut in figures])
            line = panel.errorbar(
                xs, values, margins, marker=marker, label=policy if kind == "dfs" else None
            )[0]
            panel.plot(
                xs[cut], values[cut], marker, color=line.get_color(), markerfacecolor="white", zorder=3
            )
        panel.set(title=title, xlabel=axis, ylabel="PM", xscale="log", yscale="log")
        panel.set_xticks(xs, list(map(str, xs)))
        panel.set_xticks([], minor=True)
        panel.yaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside upper center", ncols=6, frameon=False)
    report.figure(
        figure,
        "As in the paper, a maze of M cells is run M times. Bars are 95% intervals; hollow marks are lower bounds.",
    )


def _differences(
    report: Report, small: dict[_Key, list[Summary]], by_side: dict[_Key, list[Summary]], side: int
) -> None:
    def pm(kind: str, policy: str, large: bool = False) -> str:
        return (
            _shown(by_side[kind, side, 10, policy], side) if large else _shown(small[kind, 5, 10, policy], 5)
        )

    def each(policies: Sequence[str], kind: str = "dfs", large: bool = False) -> str:
        return "; ".join(f"{policy} {pm(kind, policy, large)}" for policy in policies)

    learners = ("paper", "paper-no-uturn", "walk")
    report.heading("The paper's claims beside our figures", 3)
    report.table(
        ["The paper says", "We find (PM, 10 robots)"],
        [
            ["Its rule has a PM of about 0.5", f"5×5 depth-first: {each(learners)}"],
            [
                "Random and hybrid search reach about 1 at best",
                f"5×5 depth-first: {each(('random', 'hybrid'))}",
            ],
            ["Ants alone do worse than both", f"5×5 depth-first: {each(('aco',))}"],
            *(
                [
                    "Its rule scales much better with the maze",
                    f"{side}×{side} {title}: {each((*learners, 'random'), kind, True)}",
                ]
                for kind, title in KINDS.items()
            ),
        ],
    )
    random, is_random_cut = performance(small["dfs", 5, 10, "random"], 5)

    def times(policy: str) -> str:
        own, is_cut = performance(small["dfs", 5, 10, policy], 5)
        bound = {(True, False): "at least ", (False, True): "at most ", (True, True): "roughly "}
        return f"{bound.get((is_cut, is_random_cut), '')}{own.value / random.value:.2f} times"

    report.text(
        f"Where we differ: as printed, the rule's first robot takes {times('paper')} as long as a random walk's, where "
        f"the paper reports about half. Without U-turns it takes {times('paper-no-uturn')} as long, and the control, "
        f"which learns nothing, {times('walk')}. What the learning does for the last robot is in the first table."
    )


def _hybrid_beside_random(small: dict[_Key, list[Summary]], early: dict[_Key, list[Summary]]) -> str:
    hybrid, random = ([row["arrived"] for row in early["dfs", 5, 10, name]] for name in ("hybrid", "random"))
    gain = estimate(np.subtract(hybrid, random))
    verdict = "beats" if gain.value > 0 and gain.excludes(0) else "does not beat"
    return (
        f"Hybrid search {verdict} random search here, where the paper's figure 2 shows it ahead by 4 robots to 3. By "
        f"step 100 it brings in {np.mean(hybrid):.1f} robots and random search {np.mean(random):.1f}: a difference of "
        f"{gain.written('+.2f')} on the same mazes. Its PM is {_shown(small['dfs', 5, 10, 'hybrid'], 5)}, against "
        f"{_shown(small['dfs', 5, 10, 'random'], 5)}."
    )
