import re

import pytest

from sim_harness.learn.grid_world import GOAL, HIT
from sim_harness.reproduce import learner_paper
from sim_harness.reproduce.learner_paper import count_shortest, ending_shares, run_experiment, table_1_runs
from sim_harness.reproduce.report import HtmlReport


def test_greedy_routes_are_the_shortest_in_table_1():
    runs = table_1_runs(30)
    for method in ("q-learning", "sarsa"):
        assert count_shortest(runs[method]) >= 0.95 * 30


@pytest.mark.parametrize("method", ["q-learning", "sarsa"])
def test_the_phase_lowers_the_hit_rate_of_a_trained_learner(method):
    unseen = run_experiment([4] * 10, "unseen", method=method, episodes=1000, max_steps=2000)
    seen = run_experiment([4] * 10, "seen", method=method, episodes=1000, max_steps=2000)
    assert ending_shares(seen, HIT, 100).mean() < ending_shares(unseen, HIT, 100).mean()
    assert ending_shares(seen, GOAL, 100).mean() > ending_shares(unseen, GOAL, 100).mean()


def test_the_report_holds_the_published_figures():
    report = HtmlReport()
    learner_paper.write(report, quick=True)
    page = report.html()
    assert page.count("<img") == 3
    for published in (25.4, 19.2, -87.0, 19.7, 11.7, 23.8):
        assert f"<td>{published}</td>" in page
    assert "Where we differ" in page
    assert "nan" not in re.sub("<img[^>]*>", "", page)
    assert re.search(r"Figure 4.2: four learners that share the maximum do \w+ than one. Each takes", page)
