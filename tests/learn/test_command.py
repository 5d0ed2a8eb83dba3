import csv
import json
import re
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.programs import finish


def test_training_leaves_its_plots_and_episodes(cli):
    outcome = cli("learn", "dfs:4x4", "--method", "multi-sarsa", "--merge", "weighted", "--json")
    facts = outcome.json
    assert (outcome.status, facts["ending"], facts["steps"]) == (0, "goal", facts["shortest"])
    folder = Path(facts["folder"])
    for name in ("curve.png", "route.png"):
        with Image.open(folder / name) as picture:
            assert (0, 114, 178) in {colour for _, colour in picture.convert("RGB").getcolors(2**20)}
    rows = list(csv.DictReader((folder / "episodes.csv").read_text().splitlines()))
    assert len(rows) == 4 * 100
    assert sum(float(row["reward"]) for row in rows) / 4 == pytest.approx(facts["total_reward"], abs=0.01)
    squares = json.loads((folder / "summary.json").read_text())["squares"]
    assert (squares[0], squares[-1]) == ([1, 1], [7, 7])
    assert "already exists" in cli("learn", "dfs:4x4", "--out", folder).complaint


def test_the_projectile_is_reported_for_every_phase(cli):
    outcome = cli("learn", "dfs:4x4", "--projectile", "--phase", "--episodes", 3000)
    assert "16 first phases: 16 arrive, 0 are hit" in outcome.out


def test_the_wall_follower_reports_an_island(cli):
    outcome = cli("learn", "dfs:3x3", "--loops", 1, "--goal", "1,1", "--method", "wall-follower")
    assert outcome.status == 1
    assert (
        "can never reach the goal: it does not lie along the wall. It stopped after 16 steps" in outcome.out
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("dfs:3x3 --method guess", "--method"),
        ("dfs:3x3 --alpha nan", "--alpha"),
        ("dfs:3x3 --max-steps 0", "--max-steps"),
        ("dfs:3x3 --loops 2", "loops"),
        ("dfs:3x3 --merge average", "multi-sarsa only"),
        ("dfs:3x3 --method wall-follower --episodes 5", "does not learn"),
        ("dfs:3x3 --phase", "add --projectile"),
        ("dfs:1x1", "nothing to learn"),
        ("dfs:70x70 --projectile", "past the limit"),
        ("missing.txt", "missing.txt"),
    ],
)
def test_bad_input(cli, arguments, complaint):
    assert complaint in cli("learn", *arguments.split()).complaint
    assert not Path("runs").exists()


def test_the_command_loads_without_the_extra():
    code = "import sys, waycairn.cli.learn; print({'numba', 'matplotlib', 'gymnasium'} & set(sys.modules))"
    assert finish(sys.executable, "-c", code).out == "set()\n"


def test_the_example_in_the_docs(capsys):
    page = (Path(__file__).parents[2] / "docs/reference/reproducing-the-papers.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out in ("goal\n", "hit\n")
