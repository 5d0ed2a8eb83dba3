"""This is `waycairn fleet watch`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import typer

from deploy.fleet.results.watcher import Watcher
from sim_harness.runs.folder import RunFolder, check_unused
from sim_harness.runs.summary import Summary
from sim_harness.system.interrupts import run_interruptibly
from sim_harness.viewer.server import serve_viewer
from waycairn.cli import options as shared
from waycairn.cli.fleet_control import SiteFolder, TrialNumber
from waycairn.cli.fleet_site import print_trial
from waycairn.cli.view import NoBrowser, Port, announce_viewer


def watch(
    site: SiteFolder,
    trial: TrialNumber = None,
    out: shared.Out = None,
    port: Port = 0,
    no_browser: NoBrowser = False,
    as_json: shared.Json = False,
) -> None:
    """Show each trial live in the browser, until Ctrl-C.

    Each is kept as a run folder, the first in --out. The exit status is 1 if a trial had a problem.
    """
    check_unused(out)
    (out or Path("runs")).mkdir(parents=True, exist_ok=True)  # better to fail now than in mid-trial

    summaries = []

    def on_result(folder: RunFolder, summary: Summary) -> None:
        summaries.append(summary)
        print_trial(folder, summary, as_json)

    async def run(scratch: Path) -> None:
        watcher = Watcher(site, trial, out, scratch, on_result)
        watcher.end_on_signals()
        with ExitStack() as serving:  # the page outlasts the watcher, so that it gets the result
            async with watcher:
                announce_viewer(serving.enter_context(serve_viewer(watcher.shown, port)), no_browser)
                await watcher.run()

    with tempfile.TemporaryDirectory() as scratch:
        run_interruptibly(run(Path(scratch)))
    raise typer.Exit(1 if any(summary["problems"] for summary in summaries) else 0)
