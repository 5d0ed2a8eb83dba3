"""This module reproduces the second paper's experiments, and compares them with the numbers in its text.

Each section of the report has a function, which returns sentences about the results that differ from the paper's.
"""

from collections.abc import Sequence
from operator import eq
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim_harness.drawing.plots import COLOURS, new_figure
from sim_harness.learn.grid_world import GOAL, HIT, UNDER_WAY, Projectile, World
from sim_harness.learn.routes import follow_wall, greedy_route
from sim_harness.learn.settings import TrainingSettings
from sim_harness.learn.training import Training, train
from sim_harness.mazes.generators import generate
from sim_harness.reproduce.report import HtmlReport
from sim_harness.study.intervals import FEWEST_MAZES, estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NAMES = {"q-learning": "Q-learning", "sarsa": "SARSA", "multi-sarsa": "Multi-agent SARSA"}
PUBLISHED_TOTALS = (("1", "q-learning", 3, 25.4), ("2", "sarsa", 5, 19.2), ("3", "sarsa", 15, -87.0))
PUBLISHED_STEPS = {"wall-follower": 19.7, "q-learning": 11.7, "sarsa": 11.7, "multi-sarsa": 23.8}
SHORTEST_TARGET = 0.95
LATE = 100  # the last episodes, which stand for a trained learner
# SARSA can learn to avoid the projectile for good, and would then spend the paper's million steps on every episode.
PROJECTILE_MAX_STEPS = 10_000

_READINGS = (
    "A passage is a square like a cell, so a move between cells takes two steps. We infer this from the size "
    "of table 1's numbers.",
    "The goal is the corner opposite the start. The paper names the bottom-left cell once.",
    "A move into a wall is not offered. Tables start at zero, and ties in training are broken at random.",
    "The rewards of figures 1 and 2 are more than one episode can earn, so we read every figure as a running "
    "total over the episodes.",
    "For figure 1 the paper counts both 100 experiments and 30. We take 30 runs of 100 episodes, each on a "
    "fresh maze, and do the same where it gives no count, except that figure 4.2 has 20 of its large mazes.",
    "Table 1's steps for a learner are those of its greedy route after training. For multi-agent SARSA we add "
    "the best learner's last episode, which still explores.",
    "The wall follower keeps its left hand on the wall.",
    "The projectile bounces between the outer walls, from a phase drawn for each episode: from a fixed one, "
    "parity can rule out every hit. A hit means sharing a square after a step, and it ends the episode.",
)
_DEPARTURES = (
    "The mazes are ours, since the paper's are not published.",
    "The paper's learners are threads, which it suspects of racing. Ours take turns and merge between episodes.",
    f"With the projectile we cut an episode at {PROJECTILE_MAX_STEPS:,} steps, to bound the time. The tables "
    "give the share that was cut.",
    "We compare with the numbers and claims in the paper's text, and read nothing off its plots.",
)


class Run(NamedTuple):
    world: World
    training: Training


def run_experiment(sizes: Sequence[int], projectile: Projectile = "none", **changes: Any) -> list[Run]:
    """Train on a depth-first maze of each size, with `changes` to the paper's settings. Run k has both seeds k."""
    if projectile != "none":
        changes.setdefault("max_steps", PROJECTILE_MAX_STEPS)
    worlds = [World(generate("dfs", size, size, seed), projectile) for seed, size in enumerate(sizes)]
    return [
        Run(world, train(world, TrainingSettings(seed=seed, **changes))) for seed, world in enumerate(worlds)
    ]


def table_1_runs(mazes: int) -> dict[str, list[Run]]:
    """Return the runs of each method. Half of the mazes are 3×3 and half 4×4."""
    sizes = [3] * (mazes // 2) + [4] * (mazes // 2)
    return {method: run_experiment(sizes, method=method, merge_every=1) for method in NAMES}


def ending_shares(runs: Sequence[Run], ending: int, last: int | None = None) -> NDArray[np.float64]:
    """Return each run's share of episodes with this ending, among all or among the last so many."""
    return np.array([run.training.share(ending, last) for run in runs])


def count_shortest(runs: Sequence[Run]) -> int:
    """Count the runs whose greedy route is a shortest one."""
    return sum(_greedy_steps(run) == run.world.shortest for run in runs)


def _greedy_steps(run: Run) -> int | None:
    """Return the steps of the trained learner's greedy route, or None if that does not arrive."""
    route = greedy_route(run.world, run.training.table)
    return route.steps if route.arrived else None


def write(report: HtmlReport, quick: bool = False) -> None:
    mazes = 4 if quick else 30
    paper = TrainingSettings()
    report.heading("The second paper: single learners in perfect mazes")
    report.text(
        "Chekuri and Hendrawan, Solving Dynamic Perfect Mazes Using RL-based Algorithms. Unless stated, the "
        f"learning rate is {paper.alpha}, the discount {paper.discount} and ε {paper.epsilon}, for "
        f"{paper.episodes} episodes. Brackets and shaded bands give 95% intervals, from {FEWEST_MAZES} mazes up."
        + (" This is a quick run, on fewer and smaller mazes than the paper's." if quick else "")
    )
    differences = _report_learning_curves(report, mazes)
    large_size, large_mazes = (9, 2) if quick else (35, FEWEST_MAZES)
    differences += _report_merging(report, mazes, large_size, large_mazes)
    differences += _report_table_1(report, mazes)
    differences += _report_projectile(report, mazes)
    _report_phase(report, mazes, 200 if quick else 1000)
    report.heading("Readings that we had to choose", 3)
    report.items(_READINGS)
    report.heading("Where we differ", 3)
    report.items([*differences, *_DEPARTURES])


def _report_learning_curves(report: HtmlReport, mazes: int) -> list[str]:
    report.heading("Figures 1 to 3: Q-learning and SARSA", 3)
    figure, panels = new_figure(columns=3, width=3.4, height=3.2)
    rows, differences = [], []
    for panel, (number, method, size, published) in zip(panels, PUBLISHED_TOTALS, strict=True):
        runs = run_experiment([size] * mazes, method=method)
        totals = _running_totals(runs)
        _plot_mean(panel, totals, "ours")
        panel.plot(totals.shape[1], published, "D", color=COLOURS[3], label="published")
        panel.set(title=f"{number}: {NAMES[method]}, {size}×{size}", ylabel="running total of reward")
        ends = totals[:, -1]
        spread = f"{ends.min():.1f} to {ends.max():.1f}"
        rows.append([number, f"{NAMES[method]}, {size}×{size}", published, _format_total(runs), spread])
        if not _agrees_with(ends, published):
            where = "inside" if ends.min() <= published <= ends.max() else "outside"
            differences.append(
                f"Figure {number} ends at {published:g} and ours at {_format_mean(ends)}. The published value is "
                f"{where} the range of our single runs, {spread}."
            )
    panels[0].legend(frameon=False)
    report.figure(figure, f"The mean of {mazes} mazes, and the published total after the last episode.")
    report.table(["Figure", "Experiment", "Published total", "Ours", "Our single runs"], rows)
    return differences


def _report_merging(report: HtmlReport, mazes: int, large_size: int, large_mazes: int) -> list[str]:
    report.heading("Figures 4.1 and 4.2: four SARSA learners that share the maximum", 3)
    figure, panels = new_figure(2, 2)
    rows, swings, verdicts = [], [], []
    cases = ("4.1", 5, mazes, 10, 0.3, "unstable"), ("4.2", large_size, large_mazes, 1, 0.1, "more stable")
    for column, (number, size, count, interval, epsilon, published) in enumerate(cases):
        team = run_experiment([size] * count, method="multi-sarsa", merge_every=interval, epsilon=epsilon)
        alone = run_experiment([size] * count, method="sarsa", epsilon=epsilon)
        for label, runs in (("four learners", team), ("one learner", alone)):
            _plot_mean(panels[column], _running_totals(runs), label)
            steps = np.mean([run.training.steps.mean(axis=1) for run in runs], axis=0)
            panels[column + 2].plot(np.arange(1, len(steps) + 1), steps)
        setting = f"{size}×{size}, merged every {interval}, ε {epsilon}"
        panels[column].set(title=f"{number}: {setting}", ylabel="running total of reward")
        panels[column + 2].set(xlabel="episode", ylabel="steps in the episode", yscale="log")
        swings.append(_swing(team))
        totals = [_format_total(runs) for runs in (team, alone)]
        verdicts.append(_compare_team_with_one(number, team, alone))
        rows.append([number, f"{setting}, {count} mazes", published, f"{swings[-1]:.2f}", *totals])
    panels[0].legend(frameon=False)
    report.figure(figure, "Means per learner. The single learner is our control, and is not in the paper.")
    report.table(["Figure", "Experiment", "Published", "Our swing", "Total, four", "Total, one"], rows)
    is_steadier = swings[1] < swings[0]
    comparison = "steadier" if is_steadier else "no steadier"
    verdict = (
        f"Our figure 4.2 is {comparison} than 4.1, with a swing of {swings[1]:.2f} against {swings[0]:.2f}."
    )
    report.text(
        "The paper gives no number for stability. Our swing is the standard deviation of a learner's steps "
        f"over the second half of training, divided by their mean. {verdict} The two figures differ in size "
        "and ε as well, so they cannot show the effect of merging more often."
    )
    report.items(verdicts)
    return verdicts if is_steadier else [*verdicts, f"{verdict} The paper finds 4.2 the more stable."]


def _format_total(runs: Sequence[Run]) -> str:
    """Format the mean total reward. It is an upper bound if an episode was cut, which would have gone on losing."""
    return ("<" if ending_shares(runs, UNDER_WAY).any() else "") + _format_mean(_running_totals(runs)[:, -1])


def _compare_team_with_one(number: str, team: Sequence[Run], alone: Sequence[Run]) -> str:
    ratio = estimate(
        [run.training.steps.mean() for run in team], [run.training.steps.mean() for run in alone]
    )
    verdict = "do worse than" if ratio.value > 1 else "do better than"
    if ratio.low is not None and not ratio.excludes(1):
        verdict = "do not clearly differ from"
    text = (
        f"Figure {number}: four learners that share the maximum {verdict} one. Each takes {ratio.format('.2f')} "
        f"times its steps, and ends with a total of {_format_total(team)} against {_format_total(alone)}."
    )
    four, one = (ending_shares(runs, UNDER_WAY).mean() for runs in (team, alone))
    cut = f"The step limit cut {four:.1%} of their episodes and {one:.1%} of its, so both counts are lower bounds."
    return f"{text} {cut}" if four or one else text


def _report_table_1(report: HtmlReport, mazes: int) -> list[str]:
    report.heading("Table 1: steps to the goal", 3)
    runs = table_1_runs(mazes)
    shortest = [run.world.shortest or 0 for run in runs["sarsa"]]
    # Each entry has its label, its method, and its steps on each maze, or None where it does not arrive.
    wall_steps: list[int | None] = [follow_wall(run.world).steps for run in runs["sarsa"]]
    entries = [("Wall follower", "wall-follower", wall_steps)]
    for method, trained in runs.items():
        entries.append((f"{NAMES[method]}, greedy route", method, list(map(_greedy_steps, trained))))
    best: list[int | None] = [int(run.training.steps[-1].min()) for run in runs["multi-sarsa"]]
    entries.append(("Multi-agent SARSA, best learner's last episode", "multi-sarsa", best))
    rows, differences = [], []
    for label, method, all_steps in entries:
        steps = [each for each in all_steps if each is not None]
        published, ours = PUBLISHED_STEPS[method], _format_mean(steps)
        found = sum(map(eq, all_steps, shortest))
        rows.append([label, published, ours, f"{len(steps)} of {mazes}", f"{found} of {mazes}"])
        if not _agrees_with(steps, published):
            context = f"where the shortest route averages {np.mean(shortest):.1f}"
            differences.append(f"Table 1, {label}: {published} steps published and {ours} here, {context}.")
    rows.append(["The shortest route", "", _format_mean(shortest), "", ""])
    report.table(["Method", "Published", "Ours", "Arrived", "By the shortest route"], rows)
    worst = min(count_shortest(runs[method]) for method in ("q-learning", "sarsa")) / mazes
    verdict = "meets" if worst >= SHORTEST_TARGET else "misses"
    report.text(
        "Half of the mazes are 3×3 and half 4×4. The worse of Q-learning and SARSA finds the shortest route in "
        f"{worst:.0%} of them, which {verdict} our target of {SHORTEST_TARGET:.0%}."
    )
    return differences


def _report_projectile(report: HtmlReport, mazes: int) -> list[str]:
    report.heading("Figures 5 to 7: the projectile", 3)
    figure, panels = new_figure(columns=3, width=3.4, height=3.2)
    rows, differences = [], []
    for number, panel, (method, name) in zip((5, 6, 7), panels, NAMES.items(), strict=True):
        small, large = (run_experiment([size] * mazes, "unseen", method=method) for size in (3, 6))
        totals = _running_totals(small)
        _plot_mean(panel, totals, "mean")
        episodes = np.arange(1, totals.shape[1] + 1)
        panel.plot(episodes, small[0].training.rewards[:, 0].cumsum(), color=COLOURS[1], label="first maze")
        panel.set(title=f"{number}: {name}, 3×3", ylabel="running total of reward")
        for size, runs in ((3, small), (6, large)):
            arrived = f"{np.count_nonzero(ending_shares(runs, GOAL))} of {mazes}"
            rows.append([name, f"{size}×{size}", arrived, *_format_endings(runs)])
        if not ending_shares(small, GOAL).all():
            differences.append(f"Figure {number}: in some of our mazes {name} never reaches the goal.")
        easy, hard = ending_shares(small, GOAL).mean(), ending_shares(large, GOAL).mean()
        if hard >= easy:
            differences.append(
                f"The paper finds the projectile harder in larger mazes. Here {name} reaches the goal "
                f"in {easy:.0%} of episodes at 3×3 and {hard:.0%} at 6×6."
            )
    panels[0].legend(frameon=False)
    caveats = "The phase is not seen. An episode that was cut counts only as far as the cut."
    report.figure(figure, f"The mean of {mazes} mazes, and one learner in the first. {caveats}")
    report.text(
        "The paper gives no numbers here. It says that each method reaches the goal in some episodes, and "
        "less easily in larger mazes."
    )
    report.table(["Method", "Size", "Mazes with an arrival", "Episodes: goal", "Hit", "Cut"], rows)
    return differences


def _report_phase(report: HtmlReport, mazes: int, more_episodes: int) -> None:
    report.heading("Beyond the paper: the projectile's phase in the state", 3)
    rows, verdicts = [], []
    for method in ("q-learning", "sarsa"):
        for episodes in (TrainingSettings().episodes, more_episodes):
            unseen = run_experiment([4] * mazes, "unseen", method=method, episodes=episodes)
            seen = run_experiment([4] * mazes, "seen", method=method, episodes=episodes)
            for label, runs in (("no", unseen), ("yes", seen)):
                rows.append([NAMES[method], episodes, label, *_format_endings(runs, LATE)])
            change = estimate(100 * (ending_shares(seen, HIT, LATE) - ending_shares(unseen, HIT, LATE)))
            effect = "does not clearly change"
            if change.excludes(0):
                effect = "lowers" if change.value < 0 else "raises"
            before, after = (ending_shares(runs, GOAL, LATE).mean() for runs in (unseen, seen))
            verdicts.append(
                f"{NAMES[method]}, {episodes:,} episodes: the phase {effect} the hit rate: {change.format('+.1f')} "
                f"points, paired by maze. Arrivals go from {before:.0%} to {after:.0%}."
            )
    report.text(
        f"The paper proposes this as future work. Shares are of the last {LATE} episodes on {mazes} mazes of "
        "4×4, with exploration still on. A learner that stays away from the middle column is never hit, so "
        "read the hits beside the episodes that were cut."
    )
    report.table(["Method", "Episodes", "Phase seen", "Goal", "Hit", "Cut"], rows)
    report.items(verdicts)


def _running_totals(runs: Sequence[Run]) -> NDArray[np.float64]:
    """Return the reward so far, by [run, episode]. Several learners count by their mean."""
    return np.array([run.training.rewards.mean(axis=1).cumsum() for run in runs])


def _plot_mean(panel: "Axes", curves: NDArray[np.float64], label: str) -> None:
    episodes = np.arange(1, curves.shape[1] + 1)
    mean, low, high = np.array([estimate(values) for values in curves.T], dtype=np.float64).T
    (line,) = panel.plot(episodes, mean, label=label)
    panel.fill_between(episodes, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    panel.set(xlabel="episode")


def _swing(runs: Sequence[Run]) -> float:
    """Return the mean coefficient of variation of a learner's steps, over the second half of training."""
    halves = [run.training.steps[len(run.training.steps) // 2 :] for run in runs]
    return float(np.mean([steps.std(axis=0) / steps.mean(axis=0) for steps in halves]))


def _format_endings(runs: Sequence[Run], last: int | None = None) -> list[str]:
    return [f"{ending_shares(runs, ending, last).mean():.1%}" for ending in (GOAL, HIT, UNDER_WAY)]


def _format_mean(values: NDArray[Any] | Sequence[float]) -> str:
    return estimate(values).format(".1f")


def _agrees_with(values: NDArray[Any] | Sequence[float], published: float) -> bool:
    """Tell whether the published value lies in the mean's interval or, without one, in the range of the values."""
    mean = estimate(values)
    return bool(min(values) <= published <= max(values)) if mean.low is None else not mean.excludes(published)
