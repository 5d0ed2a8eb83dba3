"""This module exports recordings as a page, a picture or an animation."""

from collections.abc import Sequence
from io import BytesIO
from itertools import chain
from pathlib import Path

from node_daemon.protocol.errors import InputError
from sim_harness.drawing.image_files import write_gif, write_png, write_svg
from sim_harness.drawing.panels import SheetLayout
from sim_harness.system.atomic_write import write_atomically
from sim_harness.viewer.export_frames import FrameDrawer
from sim_harness.viewer.outcome import labels_of, time_in_words
from sim_harness.viewer.page import render_page
from sim_harness.viewer.recording import Recording

_MAX_FRAMES = 200
_MAX_PICTURED_CELLS = 1_000_000


def export(recordings: Sequence[Recording], path: Path, step: float | None = None, pixels: int = 640) -> None:
    """Write the kind of file that `path` names. A still shows `step`, a page opens there, and a GIF ends there."""
    suffix = path.suffix.lower()
    if suffix not in (".html", ".svg", ".png", ".gif"):
        raise InputError(f"{path}: the name must end in .html, .svg, .png or .gif")
    if path.exists():
        raise InputError(f"{path} already exists, and an export overwrites nothing")
    if suffix != ".html" and any(each.maze and each.maze.cells > _MAX_PICTURED_CELLS for each in recordings):
        raise InputError(f"the maze is past the limit of {_MAX_PICTURED_CELLS:,} cells for a picture")
    for recording in recordings:
        recording.catch_up()
    longest = max(recordings, key=lambda recording: recording.last_step)
    end, tick = longest.last_step if step is None else step, longest.tick
    if not end < longest.last_step + tick:
        when = time_in_words(longest, longest.last_step)
        raise InputError(f"--step {step:g} is past the end, which is at {when}")
    if suffix == ".html":
        write_atomically(path, render_page(recordings, step=step).encode())
        return

    labels, pixels_each = labels_of(recordings), pixels / len(recordings)
    runs = [FrameDrawer(each, label, pixels_each) for each, label in zip(recordings, labels, strict=True)]
    last_frame = [run.at(end) for run in runs]
    layout = SheetLayout(last_frame, pixels, runs[0].legend(end) | runs[-1].legend(end))
    content = BytesIO()
    if suffix == ".gif":
        count = max(1, min(_MAX_FRAMES, int(end / tick)))
        steps = [round(end * index / count / tick) * tick for index in range(count)]
        frames = ([run.at(each) for run in runs] for each in steps)
        write_gif(map(layout.sheet, chain(frames, [last_frame])), content)
    else:
        write = write_svg if suffix == ".svg" else write_png
        write(layout.sheet(last_frame), content)
    write_atomically(path, content.getvalue())
