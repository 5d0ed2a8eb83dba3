"""The page of a run that is under way."""

import fcntl
import json
import re
import signal
import socket
import subprocess
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from sim_harness.runs.folder import RunFolder
from sim_harness.viewer.export import export
from sim_harness.viewer.motion import Span
from sim_harness.viewer.recording import Recording
from sim_harness.viewer.server import serve_viewer
from tests.programs import HARNESS_COMMAND, finish
from tests.viewer.runs import events_of, recorded, simulate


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


def current_spans(recording):
    """Return each robot's spans, without those that later rows have replaced."""
    by_robot = {}
    columns = [recording.columns[f"span_{name}"] for name in ("robot", *Span._fields)]
    for robot, *fields in zip(*columns, strict=True):
        span = Span(*fields)
        by_robot[robot] = [*(each for each in by_robot.get(robot, ()) if each.start < span.start), span]
    return by_robot


@pytest.mark.parametrize("bodies", [1, pytest.param(0, marks=pytest.mark.system)])
def test_robots_move_the_same_whether_the_log_is_read_line_by_line_or_at_once(open_viewer, bodies):
    folder = simulate(maze="example:tiny", robots=5, bodies=bodies, faults={"lost-robots": 0.5}).folder
    assert events_of(folder, "fault")
    whole, lines = recorded(folder), Path("run/events.jsonl").read_bytes().splitlines(True)
    growing = Recording(folder)
    with Path("run/events.jsonl").open("wb", 0) as log:
        for line in lines:
            log.write(line)
            growing.catch_up()
    assert len(growing.columns["span_robot"]) > len(whole.columns["span_robot"])
    assert current_spans(growing) == current_spans(whole)

    export([growing], Path("grown.html"))
    every_half_step = f"""Array.from({{ length: {2 * int(whole.last_step)} }}, (_, index) => {{
      scene.run.seek(index / 2);
      return [0, 1, 2, 3, 4].map((robot) => scene.run.robotAt(robot));
    }})"""
    grown, replay = (
        open_viewer(name).scene(f"JSON.stringify({every_half_step})")
        for name in ("grown.html", "run/replay.html")
    )
    assert grown == replay


def test_run_view_serves_until_ctrl_c(open_viewer):
    with run_with_view() as (harness, address):
        viewer = open_viewer(address)
        viewer.press("End")
        assert viewer.text("figcaption span").startswith("All 10 robots arrived by step")
        assert json.loads(harness.stdout.readline())["arrived"] == 10


def test_ctrl_c_leaves_every_step_on_the_page_and_says_where_it_ended(open_viewer, cli):
    with run_with_view("--step-time", "0.2") as (_, address):
        viewer = open_viewer(address, loaded="part")
        viewer.page.wait_for_selector("#step:text-matches('of [1-9]')")
    visits = events_of(RunFolder(Path("run")), "visit")
    assert cli("view", "run", "--export", "again.html").status == 0
    viewer.await_loaded()
    for each in (viewer, open_viewer("again.html")):
        assert each.text("#notice") == f"Interrupted at step {max(visit['step'] for visit in visits):g}."
        assert each.scene("scene.run.columns.step.length") == len(visits)


def test_on_a_live_page_e_goes_from_event_to_event_and_the_lists_keep_the_focus(open_viewer):
    simulate(faults={"drop": 0.2})
    header = json.loads(Path("run/run.json").read_text())
    header["options"]["free_running"] = True  # so the history is made anew at each update
    Path("run/run.json").write_text(json.dumps(header))
    Path("run/summary.json").unlink()
    lines = Path("run/events.jsonl").read_bytes().splitlines(True)
    parts = [lines[: len(lines) // 2], *(lines[len(lines) // 2 :][start::5] for start in range(5))]
    with (
        Path("run/events.jsonl").open("wb", 0) as log,
        serve_viewer([Recording(RunFolder(Path("run")))]) as address,
    ):

        def grow():
            generation = viewer.scene("scene.run.generation")
            log.write(b"".join(parts.pop(0)))
            viewer.await_scene(f"scene.run.generation > {generation}")

        fcntl.flock(log, fcntl.LOCK_EX)
        log.write(b"".join(parts.pop(0)))
        viewer = open_viewer(address, loaded="part")
        viewer.page.click("#tabs [value=events]")
        viewer.press("Home")
        for index in range(3):
            viewer.press("e")
            grow()
            assert "selected" in viewer.page.locator("#event-list li").nth(index).get_attribute("class")
        for control in "#event-list li:nth-child(2) button", "#kinds input":
            viewer.page.focus(control)
            grow()
            assert viewer.page.locator(control).first.evaluate("(each) => each === document.activeElement")
        log.close()


def test_a_killed_run_says_that_it_broke_off_and_the_port_can_be_chosen(open_viewer):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        refused = finish(*HARNESS_COMMAND, "run", "--view", "--no-browser", "--port", port, "--out", "run")
        assert ("cannot listen on port" in refused.err, Path("run").exists()) == (True, False)
    with run_with_view("--step-time", "0.2", "--port", port) as (harness, address):
        assert f":{port}/" in address
        viewer = open_viewer(address, loaded="part")
        viewer.page.wait_for_selector("#figures :text('Under way')")
        harness.kill()
        viewer.page.wait_for_selector("#figures :text('Broken off at step')")
