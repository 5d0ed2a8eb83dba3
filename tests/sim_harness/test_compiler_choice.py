"""A study compiles only if that saves time, shows the wait, and gives the same results either way."""

import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.programs import HARNESS_COMMAND, finish


@pytest.fixture(autouse=True)
def _empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))


def rows_of(*arguments):
    outcome = finish(*HARNESS_COMMAND, "study", *arguments, "--workers", 1, "--json")
    assert outcome.status < 2, outcome.err
    return list(map(json.loads, outcome.out.splitlines()))


def shown_on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    command = [*HARNESS_COMMAND, *map(str, arguments)]
    shown = b""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        with suppress(OSError):  # which is how a terminal ends
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize("study", ["dfs:10x10 --seeds 20", "kruskal:60x60 --seeds 30 --max-steps 5"])
def test_a_first_small_study_compiles_nothing(study):
    assert {row["engine"] for row in rows_of(*study.split())} == {"memory"}
    assert not list(Path("cache").rglob("*.nbi"))


@pytest.mark.system
def test_a_large_study_shows_its_compiling_and_a_middling_one_then_uses_the_cache():
    middling = "kruskal:16x16", "--policy", "cairn", "--fault", "wipe=0.1", "--seeds", 40
    before = rows_of(*middling, "--csv", "rows.csv")
    large = "study", "kruskal:16x16", "--policy", "cairn", "--seeds", 1000, "--workers", 2
    assert "Compiling cairn" in shown_on_a_terminal(*large)
    assert "Compiling" not in shown_on_a_terminal(*large)
    after = rows_of(*middling)
    assert [{row["engine"] for row in rows} for rows in (before, after)] == [{"memory"}, {"compiled"}]
    assert [row | {"engine": "compiled"} for row in before] == after
    assert rows_of(*middling, "--csv", "rows.csv") == before  # all are reused
