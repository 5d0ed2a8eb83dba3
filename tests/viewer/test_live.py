"""The page of a run that is under way."""

import fcntl
import json
import re
import signal
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from sim_harness.runs.folder import RunFolder
from sim_harness.viewer.recording import Recording
from sim_harness.viewer.server import serve_viewer
from tests.programs import HARNESS_COMMAND, finish
from tests.viewer.runs import events_of, simulate


@contextmanager
def run_with_view(*options):
    command = [
        *HARNESS_COMMAND,
        "run",
        "--view",
        "--no-browser",
        "--free-running",
        "--json",
        "--out",
        "run",
        *options,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as harness:
        try:
            yield harness, re.search(r"http\S+", harness.stderr.readline())[0]
        finally:
            harness.send_signal(signal.SIGINT)


def test_a_live_page_follows_the_present_also_after_a_reload_or_a_look_back(open_viewer):
    simulate()
    lines, summary = (
        Path("run/events.jsonl").read_bytes().splitlines(True),
        Path("run/summary.json").read_bytes(),
    )
    Path("run/summary.json").unlink()
    thirds = [lines[len(lines) * part // 3 : len(lines) * (part + 1) // 3] for part in range(3)]
    steps = [json.loads(third[-1])["step"] for third in thirds]
    with (
        Path("run/events.jsonl").open("wb", 0) as log,
        serve_viewer([Recording(RunFolder(Path("run")))]) as address,
    ):
        fcntl.flock(log, fcntl.LOCK_EX)
        log.write(b"".join(thirds[0]) + thirds[1][0][:20])
        viewer = open_viewer(address, loaded="part", reduced_motion="no-preference")
        viewer.page.reload()
        viewer.await_loaded("part")
        assert viewer.text("#step") == f"step {steps[0]} of {steps[0]}"

        viewer.press("Home")
        log.write(b"".join(thirds[1])[20:])
        viewer.page.wait_for_selector(f"#step:text-is('step 0 of {steps[1]}')")
        viewer.page.click("#live")
        log.write(b"".join(thirds[2]))
        viewer.page.wait_for_selector(f"#step:text-is('step {steps[2]} of {steps[2]}')")
        Path("run/summary.json").write_bytes(summary)
        viewer.await_loaded()
        assert viewer.page.is_hidden("#live")
        whole = "[[...scene.run.columns.came_by], scene.run.tables]"
        assert viewer.scene(whole) == open_viewer("run/replay.html").scene(whole)
        for request, status in ((address + "../run.json", 404), (urllib.request.Request(address, b"x"), 501)):
            with pytest.raises(urllib.error.HTTPError, match=str(status)):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)


def test_run_view_serves_until_ctrl_c(open_viewer):
    with run_with_view() as (harness, address):
        viewer = open_viewer(address)
        viewer.press("End")
        assert viewer.text("figcaption span").startswith("All 10 robots arrived by step")
        assert json.loads(harness.stdout.readline())["arrived"] == 10


def test_ctrl_c_leaves_every_step_on_the_page_and_says_where_it_ended(open_viewer):
    with run_with_view("--step-time", "0.2") as (_, address):
        viewer = open_viewer(address, loaded="part")
        viewer.page.wait_for_selector("#step:text-matches('of [1-9]')")
    visits = events_of(RunFolder(Path("run")), "visit")
    assert finish(*HARNESS_COMMAND, "view", "run", "--export", "again.html").status == 0
    viewer.await_loaded()
    for each in (viewer, open_viewer("again.html")):
        assert each.text("#notice") == f"Interrupted at step {max(visit['step'] for visit in visits):g}."
        assert each.scene("scene.run.columns.step.length") == len(visits)
