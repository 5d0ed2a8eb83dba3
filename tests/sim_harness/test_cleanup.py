"""However a run ends, its processes, sockets and temporary files end with it."""

import os
import pty
import re
import resource
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from sim_harness.runs.folder import RunFolder
from tests.programs import HARNESS_COMMAND, finish

ENDLESS = ["run", "kruskal:12x12", "--policy", "aco", "--max-steps", "1000000000", "--out", "run"]


@pytest.mark.parametrize(
    ("victim", "how", "status"),
    [
        ("group", signal.SIGINT, 130),
        ("harness", signal.SIGTERM, 130),
        ("harness", signal.SIGKILL, -9),
        ("group", signal.SIGKILL, -9),
    ],
)
def test_an_interrupted_run_leaves_nothing_behind(short_dir, victim, how, status):
    screen, terminal = pty.openpty()
    harness = subprocess.Popen(
        [*HARNESS_COMMAND, *ENDLESS, "--processes", "3", "--prestart"],
        stderr=terminal,
        env={**os.environ, "TMPDIR": str(short_dir), "TERM": "xterm"},
        start_new_session=True,
    )
    os.close(terminal)
    shown = b""
    while not re.search(rb"[1-9]\d\d visits", shown):
        shown += os.read(screen, 4096)
    family = psutil.Process(harness.pid).children(recursive=True)
    assert len(family) == 4
    assert list(short_dir.glob("*/*"))

    (os.killpg if victim == "group" else os.kill)(harness.pid, how)
    with suppress(OSError):  # the terminal closes with the last process that holds it
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)

    assert harness.wait() == status
    assert b"Traceback" not in shown
    assert psutil.wait_procs(family, timeout=20)[1] == []
    assert list(short_dir.iterdir()) == []
    assert {path.suffix for path in Path("run/stores").iterdir()} == {".sqlite"}
    assert next(RunFolder(Path("run")).events())["event"] == "node"


def test_a_low_limit_on_open_files_is_met_with_more_processes(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 256))

    deep = tmp_path / ("too-long-for-a-socket" * 5)
    deep.mkdir()
    command = [*HARNESS_COMMAND, "run", "dfs:15x15", "--nodes", "cells", "--prestart", "--max-steps", "60"]
    command += ["--policy", "cairn"]
    outcome = finish(*command, "--json", preexec_fn=limit, env={**os.environ, "TMPDIR": str(deep)})
    assert (outcome.json["visits"], outcome.err) == (610, "")
    assert "limit on open files" in finish(*command, "--processes", "1", preexec_fn=limit).complaint
