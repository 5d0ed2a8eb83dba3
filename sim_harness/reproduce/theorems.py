"""The swarm paper's two theorems, checked on what the nodes of real runs hold.

In a perfect maze exactly one exit of each node leads to the goal, so both theorems make claims that can be counted.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from sim_harness.engines.run_plan import run_engine
from sim_harness.mazes.layout import Layout
from sim_harness.mazes.shortest_routes import nearest_first
from sim_harness.reproduce.report import Report
from sim_harness.runs.options import RunOptions
from sim_harness.runs.plan import Plan
from sim_harness.runs.policy_snapshot import Snapshot
from sim_harness.runs.summary import Tally

_POLICIES, _STEPS, _SIDE, _ROBOTS = ("random", "paper", "paper-no-uturn"), (30, 300, 3000), 5, 50
_DEPARTURES = {"1": range(1, 2), "2 to 4": range(2, 5), "5 or more": range(5, 2**62)}


class Exit(NamedTuple):
    departures: int
    returns: int
    leads_to_goal: bool


def nodes_after(policy: str, steps: int, mazes: int) -> Iterator[list[Exit]]:
    """The exits of each node that robots reached, other than the goal and dead ends."""
    snapshot = Snapshot.take(policy)
    for kind, seed in product(("dfs", "kruskal"), range(mazes)):
        settings = {"policy": policy, "robots": _ROBOTS, "seed": seed, "max_steps": steps}
        options = RunOptions.checked(
            maze=f"{kind}:{_SIDE}x{_SIDE}", nodes="cells", engine="compiled", **settings
        )
        plan = Plan.of(options, policy=snapshot)
        toward = _toward_goal(plan.layout)
        for node, routing in run_engine(plan, Tally(), None, None).items():
            if node in toward and len(routing["n"]) > 1:
                rows = zip(plan.layout.exits(node), routing["n"], routing["gamma"], strict=True)
                yield [Exit(n, -gamma, each == toward[node]) for each, n, gamma in rows]


def _toward_goal(layout: Layout) -> dict[int, int]:
    found = nearest_first(
        len(layout),
        ((goal, -1) for goal in layout.goals),
        lambda node, _: [(1, layout.target[each], layout.back[each]) for each in layout.exits(node)],
    )
    return {node: each for _, node, each in found if each >= 0}


def theorem_1(nodes: Iterable[list[Exit]]) -> dict[str, list[bool]]:
    """Whether each exit that nobody has come back from leads to the goal, by its departures."""
    verdicts: dict[str, list[bool]] = {name: [] for name in _DEPARTURES}
    for exits, (name, departures) in product(nodes, _DEPARTURES.items()):
        verdicts[name] += [
            each.leads_to_goal for each in exits if not each.returns and each.departures in departures
        ]
    return verdicts


def theorem_2(nodes: Iterable[list[Exit]]) -> tuple[list[float], list[float]]:
    """At each node whose exits were all taken: the chance that one with the lowest ratio is right, and that any is."""
    lowest, guessed = [], []
    for exits in (exits for exits in nodes if all(each.departures for each in exits)):
        ratio = min(each.returns / each.departures for each in exits)
        best = [each.leads_to_goal for each in exits if each.returns / each.departures == ratio]
        lowest.append(sum(best) / len(best))
        guessed.append(1 / len(exits))
    return lowest, guessed


def write(report: Report, mazes: int) -> None:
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
            first, (second, guessed) = theorem_1(nodes), theorem_2(nodes)
            counted: list[Sequence[float]] = [*first.values(), second]
            rows.append(
                [
                    policy,
                    steps,
                    *(f"{_share(each)} of {len(each):,}" if each else "none" for each in counted),
                    _share(guessed),
                ]
            )
            shares.append([_share(each) for each in (first["5 or more"], second, guessed)])
        (early_1, early_2, early_guess), *_, (late_1, late_2, late_guess) = shares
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
