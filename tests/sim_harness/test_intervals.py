import numpy as np
import pytest
from scipy import stats

from sim_harness.study.grouping import RunMetrics
from sim_harness.study.intervals import FEWEST_MAZES, estimate
from sim_harness.study.table import tabulate
from tests.simulations import cairn_study
from waycairn import study


def test_the_maze_is_the_unit_and_differences_are_paired():
    (template,) = cairn_study(["dfs:3x3"]).rows

    def rows(seeds):
        for maze in range(20):
            for seed in range(seeds):
                for policy, extra in (("a", 0), ("b", 5 + maze % 2)):
                    names = "first_arrival", "capped_mean_arrival", "last_arrival"
                    figures = dict.fromkeys(names, 10 + maze + extra)
                    yield {
                        **template,
                        "maze": f"{maze}.txt",
                        "seed": seed,
                        "policy": policy,
                        "shortest": 10,
                        **figures,
                    }

    once, often = (tabulate(RunMetrics(rows(seeds))).lines[0].arrivals[2] for seeds in (1, 50))
    assert once == pytest.approx(often)
    assert once == pytest.approx(
        (1.95, *stats.t.interval(0.99, 19, 1.95, stats.sem(range(20)) / 10)), abs=0.05
    )
    assert tabulate(RunMetrics(rows(1))).differences[0].arrivals[2] == pytest.approx(
        (0.55, 0.517, 0.583), abs=0.01
    )


def test_a_large_sample_gets_the_usual_interval():
    sample = np.random.default_rng(0).normal(size=2000)
    usual = stats.t.interval(0.95, 1999, sample.mean(), stats.sem(sample))
    assert estimate(sample)[1:] == pytest.approx(usual, abs=0.003)


def test_too_few_mazes_or_mazes_that_tie_get_none():
    assert estimate(range(FEWEST_MAZES - 1)).low is None
    assert estimate([1] * 30 + [9]).low is None


def test_one_maze_far_from_the_rest_makes_no_impossible_interval():
    result = study("kruskal:12x12", loops=0.1, seeds=20, policies=["cairn", "aco"], workers=1)
    limit = max(row["max_steps"] / row["shortest"] for row in result.rows)
    for each in (result.lines[1].first_arrival, *result.differences[0].arrivals):
        assert 0 < each.low < each.value < each.high <= limit


@pytest.mark.parametrize("sign", [1, -1])
def test_differences_of_one_sign_exclude_zero(sign):
    sample = 200 + np.random.default_rng(0).normal(size=FEWEST_MAZES)
    sample[0] = 3
    assert estimate(sign * sample).excludes(0)


@pytest.mark.parametrize(
    "policy",
    ["cairn", *(pytest.param(each, marks=pytest.mark.system) for each in ("lrv", "walk", "paper-no-uturn"))],
)
def test_the_smallest_sets_hold_the_true_mean(policy):
    rows = study(["kruskal:8x8"], policies=[policy], seeds=600, workers=1).rows
    truth, draw = tabulate(RunMetrics(rows)).lines[0].arrivals[2].value, np.random.default_rng(0)
    last, shortest = np.array([(row["last_arrival"] or row["max_steps"], row["shortest"]) for row in rows]).T
    samples = draw.integers(len(rows), size=(400, FEWEST_MAZES))
    intervals = [estimate(last[each], shortest[each]) for each in samples]
    assert np.mean([low <= truth <= high for _, low, high in intervals]) >= 0.92
