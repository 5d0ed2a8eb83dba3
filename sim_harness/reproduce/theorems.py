"""The swarm paper's two theorems are checked on what the nodes of real runs hold.

In a perfect maze exactly one exit of each node leads to the goal, so both theorems make claims that can be counted.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from sim_harness.engines.dispatch import run_engine
from sim_harness.mazes.layout import Layout
from sim_harness.mazes.shortest_routes import nearest_first
from sim_harness.reproduce.report import HtmlReport
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.summary import Tally

_POLICIES = ("random", "paper", "paper-no-uturn")
_STEPS = (30, 300, 3000)
_SIDE, _ROBOTS = 5, 50
_DEPARTURES = {"1": range(1, 2), "2 to 4": range(2, 5), "5 or more": range(5, 2**62)}


class Exit(NamedTuple):
    departures: int
    returns: int
    leads_to_goal: bool


def nodes_after(policy: str, steps: int, mazes: int) -> Iterator[list[Exit]]:
    """Run for so many steps, and yield the exits of each node that robots reached, but for the goal and dead ends."""
    snapshot = Snapshot.take(policy)
    for kind, seed in product(("dfs", "kruskal"), range(mazes)):
        run = {"policy": policy, "robots": _ROBOTS, "seed": seed, "max_steps": steps}
        options = RunOptions.checked(maze=f"{kind}:{_SIDE}x{_SIDE}", nodes="cells", engine="compiled", **run)
        plan = Plan.of(options, policy=snapshot)
        toward = _exits_toward_goal(plan.layout)
        for node, routing in run_engine(plan, Tally(), None, None).items():
            if node in toward and len(routing["n"]) > 1:
                rows = zip(plan.layout.exits(node), routing["n"], routing["gamma"], strict=True)
                yield [Exit(n, -gamma, each == toward[node]) for each, n, gamma in rows]


def _exits_toward_goal(layout: Layout) -> dict[int, int]:
    """Map each node but the goal to its exit that leads to the goal."""

    def neighbours(node: int, _: int) -> list[tuple[int, int, int]]:
        return [(1, layout.target[each], layout.back[each]) for each in layout.exits(node)]

    found = nearest_first(len(layout), ((goal, -1) for goal in layout.goals), neighbours)
    return {node: exit for _, node, exit in found if exit >= 0}


def theorem_1(nodes: Iterable[list[Exit]]) -> dict[str, list[bool]]:
    """Tell whether each exit that nobody has come back from leads to the goal, grouped by its number of departures."""
    verdicts: dict[str, list[bool]] = {name: [] for name in _DEPARTURES}
    for exits, (name, departures) in product(nodes, _DEPARTURES.items()):
        unreturned = [each for each in exits if not each.returns and each.departures in departures]
        verdicts[name] += [each.leads_to_goal for each in unreturned]
    return verdicts


def theorem_2(nodes: Iterable[list[Exit]]) -> tuple[list[float], list[float]]:
    """Return the chances that the exit with the lowest share of returns is right, and that a guess is, by node."""
    lowest, guessed = [], []
    for exits in nodes:
        if all(each.departures for each in exits):
            ratio = min(each.returns / each.departures for each in exits)
            best = [each.leads_to_goal for each in exits if each.returns / each.departures == ratio]
            lowest.append(sum(best) / len(best))
            guessed.append(1 / len(exits))
    return lowest, guessed


def write(report: HtmlReport, mazes: int) -> None:
    report.heading("Theorems 1 and 2 on real runs", 3)
    report.text(
        "Theorem 1 says that an exit which many robots took, and none came back from, leads to the goal in the end. "
        "Theorem 2 says that the exit with the lowest share of returns is the likeliest to. We read the nodes of "
        f"{2 * mazes} mazes of {_SIDE}×{_SIDE}, half of them depth-first and half Kruskal, with {_ROBOTS} robots. Each "
        "cell gives the share that really lead to the goal, and how many were counted."
    )
    rows, findings = [], []
    for policy in _POLICIES:
        shares = []
        for steps in _STEPS:
            nodes = list(nodes_after(policy, steps, mazes))
            first = theorem_1(nodes)
            second, guessed = theorem_2(nodes)
            samples: list[Sequence[float]] = [*first.values(), second]
            cells = [f"{_share(sample)} of {len(sample):,}" if sample else "none" for sample in samples]
            rows.append([policy, steps, *cells, _share(guessed)])
            shares.append([_share(first["5 or more"]), _share(second), _share(guessed)])
        early_1, early_2, early_guess = shares[0]
        late_1, late_2, late_guess = shares[-1]
        findings.append(
            f"{policy}: Theorem 1 holds for {early_1} of the much-used exits at step {_STEPS[0]}, and for {late_1} at "
            f"step {_STEPS[-1]:,}. Theorem 2's exit is right at {early_2} of the nodes and then at {late_2}, where a "
            f"guess is right at {early_guess} and {late_guess}."
        )
    header = ["Method", "Step", *(f"Theorem 1, N {name}" for name in _DEPARTURES), "Theorem 2", "A guess"]
    report.table(header, rows)
    report.items(findings)
    report.text(
        "Both theorems are about the long run. Before that, a robot that is still under way counts as one that will "
        "never come back, and that is when the swarm has to choose."
    )


def _share(verdicts: Sequence[float]) -> str:
    return f"{sum(verdicts) / len(verdicts):.1%}" if verdicts else "none"
