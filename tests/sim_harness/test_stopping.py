"""Commands end when told to, and refuse what is too large before they work on it."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.programs import HARNESS_COMMAND, finish
from tests.test_docs import ROOT

COMPILED = ["study", "kruskal:30x30", "--policy", "aco", "--seeds", "100000", "--json", "--csv", "rows.csv"]
IN_MEMORY = ["study", "dfs:3x3", "--engine", "memory", "--seeds", "100000", "--json", "--csv", "rows.csv"]


def start(*arguments):
    """As a script's `&` does, once it has printed a line."""
    process = subprocess.Popen(
        [*HARNESS_COMMAND, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
    )
    assert process.stdout.readline()
    return process


@pytest.mark.parametrize(
    ("command", "how", "status"),
    [
        (["serve", "example:tiny"], signal.SIGTERM, 0),
        ([*IN_MEMORY, "--workers", "2"], signal.SIGTERM, 130),
        ([*IN_MEMORY, "--workers", "1"], signal.SIGINT, 130),
        pytest.param([*COMPILED, "--workers", "2"], signal.SIGTERM, 130, marks=pytest.mark.system),
        pytest.param([*COMPILED, "--workers", "1"], signal.SIGINT, 130, marks=pytest.mark.system),
    ],
)
def test_a_background_job_ends_cleanly(command, how, status):
    with start(*command) as process:
        try:
            process.send_signal(how)
            _, complaints = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in complaints) == (status, False)
    assert ("Repeat the command to go on" in complaints) == ("study" in command)


def test_ctrl_c_inside_compiled_code_is_a_keyboard_interrupt():
    script = """
import signal
from sim_harness.engines.compiled import engine
from waycairn import study
kernel = engine.load_kernel()
def advance(*arguments):
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    return kernel.advance(*arguments)
engine.load_kernel = lambda: kernel._replace(advance=advance)
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
try:
    study(["kruskal:40x40"], policies=["aco"], robots=[100], max_steps=10**9, engine="compiled")
except KeyboardInterrupt:
    print("interrupted")
"""
    assert finish(sys.executable, "-c", script)[1:] == ("interrupted\n", "")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (["run", "kruskal:2000x2000"], "limit of 20,000 daemons"),
        (["run", "dfs:2000x2000", "--nodes", "cells"], "limit of 20,000 daemons"),
        (["serve", "wilson:2000x2000"], "limit of 20,000 daemons"),
        (["maze", "plan", "dfs:2000x2000"], "limit of 20,000 boards"),
        (["fleet", "init", "site", "--maze", "dfs:2000x2000"], "limit of 20,000 boards"),
        (["learn", "kruskal:2000x2000"], "limit of 250,000 cells"),
        (["run", "kruskal:2000x2000", "--engine", "memory", "--goal", "2000,0"], "outside the maze"),
        (["run", "kruskal:2000x2000", "--engine", "memory", "--param", "x=1"], "no parameter"),
        (["run", "kruskal:2000x2000", "--engine", "memory", "--out", ".."], "already exists"),
    ],
)
def test_a_large_maze_is_not_made_only_to_be_refused(cli, monkeypatch, command, reason):
    def only_small(width, height):
        assert width * height < 10_000

    monkeypatch.setattr("sim_harness.mazes.generators.check_size", only_small)
    assert reason in cli(*command).complaint


@pytest.mark.system
def test_the_compiled_engine_needs_no_writable_folder():
    # Numba finds nowhere to keep its cache if it may look only in a folder that cannot be made.
    Path("file").touch()
    nowhere = {"NUMBA_CACHE_DIR": "file/cache", "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    command = "study", "dfs:3x3", "--policy", "walk", "--engine", "compiled", "--json"
    assert finish(*HARNESS_COMMAND, *command, env=os.environ | nowhere).json["engine"] == "compiled"


def test_the_learners_cache_sees_an_edit_to_the_rewards(monkeypatch):
    monkeypatch.setenv("NUMBA_OPT", "0")  # which compiles sooner, into a cache that only this copy uses
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    shutil.copytree(ROOT / "sim_harness", "sim_harness", ignore=shutil.ignore_patterns("__pycache__"))
    script = """
from sim_harness.learn import grid_world, settings, training
world = grid_world.World(grid_world.load_maze("dfs:2x1"))
print(training.train(world, settings.TrainingSettings(epsilon=0)).rewards.max())
"""
    assert finish(sys.executable, "-c", script).out == "0.99\n"
    rewards = Path("sim_harness/learn/grid_world.py")
    rewards.write_text(rewards.read_text().replace("(-0.01, 1.0,", "(-0.01, 50.0,"))
    assert finish(sys.executable, "-c", script).out == "49.99\n"
