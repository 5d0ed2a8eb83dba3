"""The commands work alike with each Python, and with the release of Typer that each gets."""

import json
import sys
from pathlib import Path

import pytest

from tests.programs import HARNESS_COMMAND, NODE_COMMAND, finish
from waycairn.cli.main import _COMMANDS

COMMANDS = [command for commands in _COMMANDS.values() for command in commands]
ROOT = Path(__file__).parents[1]
FAULTY_POLICY = """
from waycairn import Policy
def choose(visit, exits, node, carried, params):
    raise KeyError("my mistake")
Mine = Policy(choose)
"""


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_help_and_refuses_an_unknown_option(cli, command):
    outcome = cli(*command.split(), "--help")
    assert (outcome.status, outcome.err) == (0, "")
    assert outcome.out.startswith(f"Usage: waycairn {command} ")
    assert "Show this message and exit." in outcome.out
    assert "--nonsense" in cli(*command.split(), "--nonsense").complaint


@pytest.mark.parametrize(
    "program", [NODE_COMMAND, [sys.executable, "-m", "agent_client"]], ids=["node", "robot"]
)
def test_so_do_the_programs_of_nodes_and_robots(program):
    assert "--bundle" in finish(*program, "--help").out
    assert "--nonsense" in finish(*program, "--nonsense").complaint


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("walk", "No such command 'walk'"),
        ("run --robots many", "--robots"),
        ("run --robots", "requires an argument"),
        ("run --seed 1 --seed 2", "--seed is given 2 times"),
        ("fleet status", "Missing argument"),
    ],
)
def test_a_bad_command_line_earns_one_line(cli, arguments, words):
    assert words in cli(*arguments.split()).complaint


def test_the_daemons_import_nothing_from_the_current_folder(cli):
    Path("zmq.py").write_text("raise SystemExit('a file of the user was imported')")
    assert cli("run", "example:tiny", "--no-events").status == 0


def test_the_traceback_of_a_policy_names_its_run():
    Path("mine.py").write_text(FAULTY_POLICY)
    outcome = finish(*HARNESS_COMMAND, "study", "dfs:3x3", "--policy", "mine:Mine", "--engine", "memory")
    assert "KeyError: 'my mistake'" in outcome.err
    assert "This was in the run of mine:Mine on dfs:3x3" in outcome.err


@pytest.mark.system
@pytest.mark.parametrize(
    "arguments",
    [
        "example:contest",
        "kruskal:9x9 --loops 0.2 --fault drop=0.1 --fault wipe=0.01 --engine memory",
        "wilson:8x8 --policy paper --param epsilon=0.4 --odometry-error 0.1 --engine memory",
        "dfs:7x7 --policy signpost --bodies 1 --speed-spread 0.3 --engine memory",
    ],
)
def test_a_seed_gives_the_same_run_with_python_3_10(arguments):
    if not (ROOT / ".venv/with-3.10").exists():
        pytest.skip("needs the environment that `make test-3.10` installs")

    def run(python, folder):
        outcome = finish(python, "-m", "waycairn", "run", *arguments.split(), "--seed", 7, "--out", folder)
        assert outcome.status == 0, outcome.err
        summary = json.loads(Path(folder, "summary.json").read_text())
        return summary, Path(folder, "events.jsonl").read_text().splitlines()

    assert run(ROOT / ".venv/3.10/bin/python", "old") == run(sys.executable, "new")
