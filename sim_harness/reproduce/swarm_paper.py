"""This module reproduces figure 2 of the swarm paper, and the performance measure PM of its equation 21.

PM is the mean first arrival divided by the number of cells, so a lower one is better.
"""

from collections.abc import Mapping, Sequence
from itertools import islice, product
from statistics import median_high

import numpy as np
from numpy.typing import NDArray

from node_daemon.protocol.eui64 import EUI64
from sim_harness.drawing.plots import MARKERS, new_figure
from sim_harness.engines.dispatch import run_engine
from sim_harness.mazes.layout import Maze, node_number
from sim_harness.mazes.load import load_maze
from sim_harness.reproduce import theorems
from sim_harness.reproduce.report import HtmlReport
from sim_harness.runs.events import Event
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.summary import Summary, Tally
from sim_harness.study.batches import Setup, run_batch, run_cases
from sim_harness.study.grouping import capped_arrivals
from sim_harness.study.intervals import Estimate, estimate

POLICIES = ("random", "aco", "hybrid", "paper", "paper-no-uturn", "walk")
KINDS = {"dfs": "depth-first", "kruskal": "Kruskal"}
_STEPS_PER_CELL = 40
_PUBLISHED = {
    "random": "first at step 45, 3 in by step 100; best PM about 1",
    "aco": "most never arrive; PM above random's",
    "hybrid": "4 in by step 100; best PM about 1",
    "paper": "first by step 10, all in by step 100; PM about 0.5",
}
_READINGS = (
    "The paper's mazes came from a MATLAB toolbox. We use depth-first and Kruskal perfect mazes, corner to corner, "
    "with a node in every cell and a new maze for each run.",
    "It gives no ε and no value for an untried exit: we take 0.1 and Q = 0. A robot counts its own r before it "
    "decides. Robots at one node take turns, where the paper has them decide at once.",
    "`paper` is equation 20 as printed. `paper-no-uturn` never leaves by the exit of entry, except in a dead end. "
    "`walk`, a random walk with the same ban, is our control and is not in the paper.",
    "It gives no ant constants. `aco` chooses in proportion to 1 + N, without evaporation. In `hybrid` half of the "
    "robots do, and all deposit.",
    f"Runs are cut at {_STEPS_PER_CELL} steps per cell. A mean with a cut run is a lower bound, marked >.",
    "It leaves out its plots of PM, and names neither their maze sizes nor their swarm sizes.",
)

_Experiment = tuple[str, int, int, str]  # the kind of maze, its side in cells, the robots and the policy
_Results = dict[_Experiment, list[Summary]]


def write(report: HtmlReport, quick: bool = False) -> None:
    report.heading("The swarm paper")
    title = "Efficient, Swarm-Based Path Finding in Unknown Graphs Using Reinforcement Learning"
    report.text(f"Aurangzeb, Lewis and Huber: {title}.")
    report.heading("Readings we had to choose", 3)
    report.items(_READINGS)

    mazes = 20 if quick else 500
    runs = dict.fromkeys(product(KINDS, [5], [10], POLICIES), mazes)
    whole, early = measure(runs), measure(runs, max_steps=100)
    report.heading("Figure 2: ten robots in a 5×5 maze", 3)
    _plot_figure_2(report, early)
    _tabulate_figure_2(report, whole, early)
    report.text(f"Each row is {mazes} mazes. > marks a lower bound, and brackets hold a 95% interval.")

    sides = (5, 6) if quick else (5, 7, 9, 12, 15)
    swarm_sizes = (1, 10) if quick else (1, 2, 5, 10, 20, 50)
    side = 5 if quick else 8
    by_side = measure({(kind, s, 10, policy): s**2 for kind, s, policy in product(KINDS, sides, POLICIES)})
    by_swarm = measure(dict.fromkeys(product(KINDS, [side], swarm_sizes, POLICIES), side**2))
    report.heading("PM against maze size and swarm size", 3)
    _plot_pm(report, by_side, "cells, with 10 robots", {s**2: (s, 10) for s in sides})
    _plot_pm(report, by_swarm, f"robots, in {side}×{side} mazes", {n: (side, n) for n in swarm_sizes})
    _compare_claims(report, by_side | whole, sides[-1])
    report.text(_compare_hybrid_with_random(whole, early))
    theorems.write(report, 5 if quick else 100)


def measure(runs: Mapping[_Experiment, int], max_steps: int | None = None) -> _Results:
    """Run each experiment as often as `runs` says, with seeds from 0 up."""
    policies = {name: Snapshot.take(name) for name in {policy for *_, policy in runs}}
    setups = {key: Setup("", _run_options(*key, max_steps), policies[key[-1]]) for key in runs}
    rows = iter(list(run_cases((setups[key], seed) for key in runs for seed in range(runs[key]))))
    return {key: list(islice(rows, count)) for key, count in runs.items()}


def _run_options(kind: str, side: int, robots: int, policy: str, max_steps: int | None) -> RunOptions:
    maze = f"{kind}:{side}x{side}"
    limit = max_steps or _STEPS_PER_CELL * side**2
    return RunOptions(
        maze=maze, nodes="cells", robots=robots, policy=policy, max_steps=limit, engine="compiled"
    )


def performance(rows: Sequence[Summary], side: int) -> tuple[Estimate, bool]:
    """Return PM, and whether it is only a lower bound."""
    pm = estimate([capped_arrivals(row)[0] for row in rows], side**2)
    return pm.clipped(0.0), any(row["first_arrival"] is None for row in rows)


def _format_pm(rows: Sequence[Summary], side: int) -> str:
    pm, is_lower_bound = performance(rows, side)
    return (">" if is_lower_bound else "") + pm.format(".2f")


def typical_runs(early: Mapping[str, Sequence[Summary]]) -> tuple[Maze, dict[str, Summary]]:
    """Pick a maze of median length, and on it for each policy a run that is like that policy's runs on all mazes.

    Among the runs that bring in the mean number of robots, it is the one nearest to the median first arrival.
    """
    sample = next(iter(early.values()))
    median_row = sorted(sample, key=lambda row: row["shortest"])[len(sample) // 2]
    maze = load_maze(median_row["maze"], seed=median_row["seed"])
    chosen = {}
    for policy, rows in early.items():
        arrived = np.mean([row["arrived"] for row in rows])
        first = np.median([capped_arrivals(row)[0] for row in rows])
        setup = _figure_2_setup(maze, policy)
        runs = run_batch([(setup, seed) for seed in range(3 * len(rows))])
        misses = [(abs(run["arrived"] - arrived), abs(capped_arrivals(run)[0] - first)) for run in runs]
        chosen[policy] = runs[misses.index(min(misses))]
    return maze, chosen


def _figure_2_setup(maze: Maze, policy: str) -> Setup:
    return Setup("", _run_options("dfs", 5, 10, policy, max_steps=100), Snapshot.take(policy), maze)


def _robots_per_cell(plan: Plan) -> NDArray[np.float64]:
    """Make the run, and count its robots by [cell, step]. A robot that has stopped stays in its cell."""
    events: list[Event] = []
    run_engine(plan, Tally(), events.append, None)
    counts = np.zeros((plan.maze.cells, int(plan.max_steps) + 1))
    for visit in (event for event in events if event["event"] == "visit"):
        cell = plan.layout.cell[node_number(EUI64.parse(visit["node"]))]
        until = None if visit["ending"] else visit["step"] + 1
        counts[cell, visit["step"] : until] += 1
    return counts


def _plot_figure_2(report: HtmlReport, early: _Results) -> None:
    """Show where the robots of a typical run are at each step. `early` has runs that were cut at step 100."""
    figure, panels = new_figure(2, 3, width=3.2, height=2.6)
    maze, typical = typical_runs({policy: early["dfs", 5, 10, policy] for policy in POLICIES})
    for (policy, run), panel in zip(typical.items(), panels, strict=True):
        counts = _robots_per_cell(_figure_2_setup(maze, policy).plan(run["seed"]))
        extent = -0.5, 100.5, 0.5, 25.5
        image = panel.imshow(counts, "Blues", aspect="auto", origin="lower", vmax=10, extent=extent)
        first = f", first at {run['first_arrival']}" if run["arrived"] else ""
        panel.set_title(f"{policy}: {run['arrived']} in{first}", fontsize="medium")
        panel.set(xlabel="step", ylabel="cell (the goal is 25)")
    figure.colorbar(image, ax=panels, label="robots in the cell")
    all_or_none = np.mean([row["arrived"] in (0, 10) for row in early["dfs", 5, 10, "paper"]])
    report.figure(
        figure,
        f"The paper shows one typical run of each method. Ours are all on one depth-first maze of median length, "
        f"{maze.shortest} steps. Each brings in the table's mean number of robots, as nearly as a run can, and among "
        f"such runs is nearest to its median first arrival. As printed, the rule brings in all robots or none in "
        f"{all_or_none:.0%} of its runs, so few are like its mean.",
    )


def _tabulate_figure_2(report: HtmlReport, whole: _Results, early: _Results) -> None:
    table = []
    for (kind, side, robots, policy), rows in whole.items():
        firsts, _, lasts = zip(*map(capped_arrivals, rows), strict=True)
        medians = [_format_median(arrivals, rows[0]["max_steps"]) for arrivals in (firsts, lasts)]
        arrived = np.mean([row["arrived"] for row in early[kind, side, robots, policy]])
        published = _PUBLISHED.get(policy, "") if kind == "dfs" else ""
        table.append([KINDS[kind], policy, *medians, f"{arrived:.1f}", _format_pm(rows, side), published])
    measures = "First arrival, median", "Last, median", "In by step 100, mean", "PM"
    report.table(["Mazes", "Method", *measures, "Published"], table)


def _format_median(arrivals: Sequence[float], max_steps: int) -> str:
    return (">" if median_high(arrivals) >= max_steps else "") + f"{np.median(arrivals):.0f}"


def _plot_pm(
    report: HtmlReport, results: _Results, x_label: str, points: Mapping[int, tuple[int, int]]
) -> None:
    """Plot each policy's PM. `points` has the maze's side and the number of robots for each x."""
    figure, panels = new_figure(1, 2)
    xs = np.array(list(points))
    for (kind, title), panel in zip(KINDS.items(), panels, strict=True):
        for policy, marker in zip(POLICIES, MARKERS, strict=False):
            found = [
                performance(results[kind, side, robots, policy], side) for side, robots in points.values()
            ]
            pms, flags = zip(*found, strict=True)
            values, lows, highs = np.array(pms, dtype=np.float64).T
            label = policy if kind == "dfs" else None
            curve, *_ = panel.errorbar(
                xs, values, (values - lows, highs - values), marker=marker, label=label
            )
            bounds = np.flatnonzero(flags)
            colour = curve.get_color()
            panel.plot(xs[bounds], values[bounds], marker, color=colour, markerfacecolor="white", zorder=3)
        panel.set(title=title, xlabel=x_label, ylabel="PM", xscale="log", yscale="log")
        panel.set_xticks(xs, list(map(str, xs)))
        panel.set_xticks([], minor=True)
        panel.yaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside upper center", ncols=6, frameon=False)
    legend = "Bars are 95% intervals; hollow marks are lower bounds."
    report.figure(figure, f"As in the paper, a maze of M cells is run M times. {legend}")


def _compare_claims(report: HtmlReport, results: _Results, largest_side: int) -> None:
    """Set each of the paper's claims beside the PM that we find with 10 robots."""

    def list_pm(*policies: str, kind: str = "dfs", side: int = 5) -> str:
        values = (f"{policy} {_format_pm(results[kind, side, 10, policy], side)}" for policy in policies)
        return f"{side}×{side} {KINDS[kind]}: {'; '.join(values)}"

    def times_random(policy: str) -> str:
        own, is_bound = performance(results["dfs", 5, 10, policy], 5)
        random, is_random_bound = performance(results["dfs", 5, 10, "random"], 5)
        hedges = {(True, False): "at least ", (False, True): "at most ", (True, True): "roughly "}
        return f"{hedges.get((is_bound, is_random_bound), '')}{own.value / random.value:.2f} times"

    rules = "paper", "paper-no-uturn", "walk"
    rows = [["Its rule has a PM of about 0.5", list_pm(*rules)]]
    rows.append(["Random and hybrid search reach about 1 at best", list_pm("random", "hybrid")])
    rows.append(["Ants alone do worse than both", list_pm("aco")])
    for kind in KINDS:
        found = list_pm(*rules, "random", kind=kind, side=largest_side)
        rows.append(["Its rule scales much better with the maze", found])
    report.heading("The paper's claims beside our figures", 3)
    report.table(["The paper says", "We find (PM, 10 robots)"], rows)
    printed, no_u_turn, control = map(times_random, rules)
    report.text(
        f"Where we differ: as printed, the rule's first robot takes {printed} as long as a random walk's, where the "
        f"paper reports about half. Without U-turns it takes {no_u_turn} as long, and the control, which learns "
        f"nothing, {control}. What the learning does for the last robot is in the first table."
    )


def _compare_hybrid_with_random(whole: _Results, early: _Results) -> str:
    hybrid, random = ([row["arrived"] for row in early["dfs", 5, 10, name]] for name in ("hybrid", "random"))
    hybrid_pm, random_pm = (_format_pm(whole["dfs", 5, 10, name], 5) for name in ("hybrid", "random"))
    gain = estimate(np.subtract(hybrid, random))
    verdict = "beats" if gain.value > 0 and gain.excludes(0) else "does not beat"
    return (
        f"Hybrid search {verdict} random search here, where the paper's figure 2 shows it ahead by 4 robots to 3. By "
        f"step 100 it brings in {np.mean(hybrid):.1f} robots and random search {np.mean(random):.1f}: a difference of "
        f"{gain.format('+.2f')} on the same mazes. Its PM is {hybrid_pm}, against {random_pm}."
    )
