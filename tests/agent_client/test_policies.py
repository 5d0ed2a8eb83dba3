"""Each rule's distribution, found exactly by giving it an even grid of draws."""

from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import get_type_hints

import numpy as np
import pytest

from agent_client.catalog import BUILT_IN
from agent_client.policies.cairn import CAIRN
from agent_client.policies.state import fields_of
from waycairn import NONE, Exit, Private, State, Visit, run

DRAWS = (np.arange(60) + 0.5) / 60
NO_WAY_TO_THE_GOAL = (
    "+---+---+---+---+\n|           | G |\n+   +   +   +---+\n| S             |\n+---+---+---+---+\n"
)


def arguments(policy, rows, entry=NONE, robot=0, **params):
    """A row is N, γ and then the policy's own fields."""
    exits = [policy.exit(**dict(zip(fields_of(policy.exit), row, strict=True))) for row in rows]
    return Visit(entry=entry, robot=robot), exits, policy.node(), policy.carried(), policy.params(**params)


def shares(name, rows, **options):
    policy, chosen = BUILT_IN[name], Counter()
    for draws in product(DRAWS, DRAWS):
        visit, *others = arguments(policy, rows, **options)
        visit.random_1, visit.random_2 = draws
        chosen[policy.choose(visit, *others)[0]] += 1
    return pytest.approx([chosen[row] / len(DRAWS) ** 2 for row in range(len(rows))])


ONE_BEST = [[4, -3], [5, -1], [2, -2], [3, -1]]


@pytest.mark.parametrize("epsilon", [0, 0.1, 0.3, 1])
def test_equation_20(epsilon):
    assert shares("paper", ONE_BEST, entry=1, epsilon=epsilon) == [
        epsilon / 3,
        1 - epsilon,
        *[epsilon / 3] * 2,
    ]


def test_ties_share_the_greedy_choice_and_an_untried_exit_is_worth_zero():
    assert shares("paper", [[0, 0], [7, 0], [9, -1]]) == [0.475, 0.475, 0.05]


def test_without_u_turns_equation_20_holds_over_the_other_exits():
    assert shares("paper-no-uturn", ONE_BEST, entry=1) == [0.05, 0, 0.05, 0.9]


@pytest.mark.parametrize("name", ["paper", "paper-no-uturn", "walk"])
def test_a_dead_end_is_left_the_way_in(name):
    assert shares(name, [[1, -1]], entry=0) == [1]


def test_walks_are_uniform():
    assert shares("random", ONE_BEST, entry=1) == [0.25] * 4
    assert shares("walk", ONE_BEST, entry=1) == [1 / 3, 0, 1 / 3, 1 / 3]


def test_ants_follow_pheromone_and_every_other_hybrid_does_not():
    rows = [[0, 0, 0], [1, 0, 1], [2, 0, 2]]
    assert shares("aco", rows, robot=1) == [1 / 6, 2 / 6, 3 / 6]
    assert shares("aco", [[0, 0, 0], [2, 0, 2]], exponent=2) == [0.1, 0.9]
    assert shares("hybrid", rows, robot=0) == [1 / 6, 2 / 6, 3 / 6]
    assert shares("hybrid", rows, robot=1) == [1 / 3] * 3


def test_pheromone_evaporates_and_is_deposited():
    given = arguments(BUILT_IN["hybrid"], [[0, 0, 4], [0, 0, 8]], robot=1, evaporation=0.25, deposit=2)
    assert BUILT_IN["hybrid"].choose(*given) == (0, "at random")
    assert [exit.pheromone for exit in given[1]] == [5, 6]


def test_lrv_takes_a_least_used_exit_and_counts_the_arrival():
    assert shares("lrv", [[0, 0, 1], [0, 0, 1], [0, 0, 1], [0, 0, 2]], entry=0) == [0, 0.5, 0.5, 0]


def test_a_rotor_deals_in_turn():
    assert shares("rotor", [[2, 0], [1, 0], [1, 0]]) == [0, 1, 0]
    assert shares("rotor", [[0, 0], [0, 0]]) == [0.5, 0.5]


def reordered(kind, base):
    """The same fields the other way round, with new ones among them."""
    hints = {
        name: hint
        for name, hint in get_type_hints(kind, include_extras=True).items()
        if name in fields_of(kind)
    }
    own = {"new_first": float, **dict(reversed(hints.items())), "new_last": Private[bool]}
    defaults = {name: getattr(kind, name, 1) for name in own}
    return type(kind.__name__, (base,), {"__annotations__": own, **defaults})


@pytest.mark.parametrize(
    "options",
    [{"engine": "compiled"}, {"engine": "memory", "bodies": 1, "faults": {"wipe": 0.3, "misread": 0.1}}],
)
@pytest.mark.system
def test_adding_and_reordering_cairns_fields_changes_no_move(options):
    changed = {role: reordered(getattr(CAIRN, role), State) for role in ("node", "carried")}
    other = replace(CAIRN, exit=reordered(CAIRN.exit, Exit), **changed)
    assert list(other.exit_marks) == ["new_first", *reversed(CAIRN.exit_marks)]
    Path("closed.txt").write_text(NO_WAY_TO_THE_GOAL)
    for maze, more in (("kruskal:9x9", {"loops": 0.2}), ("closed.txt", {"search_anyway": True})):
        one, two = (run(maze, policy=policy, **options, **more) for policy in (CAIRN, other))
        assert (two.engine, list(two.folder.events())) == (options["engine"], list(one.folder.events()))
