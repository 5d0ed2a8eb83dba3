"""The command `waycairn view` replays runs in the browser, or exports them."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from node_daemon.protocol.errors import InputError
from sim_harness.runs.folder import RunFolder
from sim_harness.viewer.export import export
from sim_harness.viewer.recording import MAX_VISITS, Recording
from sim_harness.viewer.server import serve_viewer

_NO_BROWSER_HELP = "Only print the viewer's address."
NoBrowser = Annotated[bool, Option("--no-browser", help=_NO_BROWSER_HELP, rich_help_panel="Output")]
_PORT_HELP = "The viewer's port. Default: any free one."
Port = Annotated[int, Option(metavar="N", min=0, max=65_535, help=_PORT_HELP, rich_help_panel="Output")]


def announce_viewer(address: str, no_browser: bool) -> None:
    """Print the viewer's address, and open it in the browser."""
    typer.echo(f"The viewer is at {address} until Ctrl-C.", err=True)
    if not no_browser:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


def wait_for_ctrl_c() -> None:
    with suppress(KeyboardInterrupt):
        while not threading.Event().wait(0.5):  # the signal may be delivered to another thread
            pass


def view(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN_DIR [RUN_DIR]", help="Two runs play side by side.")
    ],
    output: Annotated[
        Path | None,
        Option("--export", metavar="FILE", help="Write a .html, .svg, .png or .gif instead."),
    ] = None,
    step: Annotated[
        float | None, Option(metavar="N", min=0, help="The step to export. Default: the last.")
    ] = None,
    size: Annotated[int, Option(metavar="PIXELS", min=64, max=4096, help="A picture's longer side.")] = 640,
    port: Port = 0,
    no_browser: NoBrowser = False,
) -> None:
    """Replay a simulated or collected run in the browser, or follow one that is under way."""
    if len(runs) > 2:
        raise InputError("give one run folder, or two to compare")
    recordings = [Recording(RunFolder(path)) for path in runs]
    if recordings[0].floor.for_page() != recordings[-1].floor.for_page():
        raise InputError(f"{runs[0]} and {runs[-1]} are runs of different mazes")
    if recordings[0].is_watched != recordings[-1].is_watched:
        raise InputError(
            "a watched trial counts in seconds and other runs in steps; `fleet collect` it to compare them"
        )
    for recording in recordings:
        recording.catch_up()
    if output:
        export(recordings, output, step, size)
        if any(recording.is_cut_short for recording in recordings):
            typer.echo(f"{output} shows only the first {MAX_VISITS:,} visits, which is the limit.", err=True)
        return
    with serve_viewer(recordings, port) as address:
        announce_viewer(address, no_browser)
        wait_for_ctrl_c()
