"""`waycairn fleet watch`."""

import asyncio
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sim_harness.cli import options as shared
from sim_harness.cli.fleet import print_trial
from sim_harness.cli.trials import SiteFolder, TrialNumber
from sim_harness.cli.view import NoBrowser, Port, show
from sim_harness.fleet.listening import SILENT_S
from sim_harness.fleet.operator import operate
from sim_harness.fleet.watching import Watcher
from sim_harness.runs.folder import check_unused
from sim_harness.viewer.server import serve_viewer


def watch(
    site: SiteFolder,
    trial: TrialNumber = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The first trial's run folder. Default: runs/DATE-TIME."),
    ] = None,
    port: Port = 0,
    no_browser: NoBrowser = False,
    as_json: shared.Json = False,
) -> None:
    """Show each trial in the browser as it happens, and keep it as a run folder. It runs until Ctrl-C."""
    check_unused(out)
    (out or Path("runs")).mkdir(parents=True, exist_ok=True)  # better to fail now than in mid-trial

    async def run(scratch: Path) -> None:
        async with operate(site, SILENT_S) as operator:
            watcher = Watcher(operator, site, trial, out, scratch, partial(print_trial, as_json=as_json))
            with serve_viewer(watcher.shown, port) as address:
                show(address, no_browser)
                await watcher.run()

    with tempfile.TemporaryDirectory() as scratch, suppress(KeyboardInterrupt):
        asyncio.run(run(Path(scratch)))
