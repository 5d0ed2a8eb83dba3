"""A command that runs out of room leaves no cut-off result."""

import resource
from pathlib import Path

import pytest

from tests.paths import SAMPLES


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("run.html", ["view", SAMPLES / "run-1", "--export", "run.html"]),
        ("maze.graphml", ["maze", "convert", "example:contest", "maze.graphml"]),
        ("plan.svg", ["maze", "plan", "example:contest"]),
    ],
)
def test_an_export_is_whole_or_not_there(cli, name, command):
    # A first run with room writes whatever caches the command keeps, so that the limit strikes only the export.
    assert cli(*command).status == 0
    for path in Path().iterdir():
        path.unlink()
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, hard))
    try:
        outcome = cli(*command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert outcome.complaint == f"waycairn: {name}: File too large"
    assert list(Path().iterdir()) == []
