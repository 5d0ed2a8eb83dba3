"""Recordings as a file, whose kind its name tells."""

import io
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from node_daemon.protocol.errors import InputError
from sim_harness.drawing.image_files import write_gif, write_png, write_svg
from sim_harness.drawing.panels import Arrangement
from sim_harness.system.atomic_write import write_atomically
from sim_harness.viewer.export_frames import Frames
from sim_harness.viewer.outcome import labels_of, time_in_words
from sim_harness.viewer.page import render_page
from sim_harness.viewer.recording import Recording

_MAX_FRAMES, _FRAME_MS = 200, 60
_MAX_PICTURED_CELLS = 1_000_000


def export(recordings: Sequence[Recording], path: Path, step: float | None = None, pixels: int = 640) -> None:
    """`step` is the moment of a still, or the end of an animation. The default is the end of the run."""
    kind, content = path.suffix.lower(), io.BytesIO()
    if kind not in (".html", ".svg", ".png", ".gif"):
        raise InputError(f"{path}: the name must end in .html, .svg, .png or .gif")
    if path.exists():
        raise InputError(f"{path} already exists, and an export overwrites nothing")
    if kind != ".html" and any(each.maze and each.maze.cells > _MAX_PICTURED_CELLS for each in recordings):
        raise InputError(f"the maze is past the limit of {_MAX_PICTURED_CELLS:,} cells for a picture")
    for recording in recordings:
        recording.catch_up()
    longest = max(recordings, key=lambda recording: recording.last_step)
    if step is not None and not step < longest.last_step + longest.tick:  # the page rounds the end up
        raise InputError(
            f"--step {step:g} is past the end, which is at {time_in_words(longest, longest.last_step)}"
        )

    if kind == ".html":
        content.write(render_page(recordings).encode())
    else:
        runs = list(map(Frames, recordings, labels_of(recordings)))
        end, key = longest.last_step if step is None else step, runs[0].key() | runs[-1].key()
        last = [run.at(end) for run in runs]
        if kind == ".gif":
            count = max(1, min(_MAX_FRAMES, int(end / longest.tick)))
            moments = [round(end * index / count / longest.tick) * longest.tick for index in range(count)]
            frames = chain(([run.at(moment) for run in runs] for moment in moments), [last])
            write_gif(map(Arrangement(last, pixels, key).sheet, frames), _FRAME_MS, content)
        else:
            (write_svg if kind == ".svg" else write_png)(Arrangement(last, pixels, key).sheet(last), content)
    write_atomically(path, content.getvalue())
