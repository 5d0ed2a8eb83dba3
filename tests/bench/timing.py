"""Whole programs are timed here on one core, start-up included, as this release or as an earlier one."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from time import perf_counter

from tests.test_docs import ROOT


@contextmanager
def release(commit):
    """Yield a folder with the source of an earlier release."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        yield folder


def run_python(arguments, folder, source=ROOT, cores=1, **variables):
    """Return the seconds that Python takes with these arguments, and what it prints."""
    began = perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": ""} | variables,
        capture_output=True,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:]),
    )
    assert done.returncode == 0, done.stderr or done.stdout
    return perf_counter() - began, done.stdout


def command_seconds(arguments, folder, source=ROOT, cores=1, **variables):
    module = "waycairn" if source == ROOT else "sim_harness"  # where the command was up to release 0.6
    return run_python(["-m", module, *arguments], folder, source, cores, **variables)[0]
