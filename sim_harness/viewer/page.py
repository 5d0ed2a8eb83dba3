"""This module makes the viewer into one HTML file that needs nothing else, and makes the updates for a live page."""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from agent_client.catalog import BUILT_IN
from sim_harness.viewer.motion import STATES
from sim_harness.viewer.outcome import labels_of, outcome_of
from sim_harness.viewer.reason_texts import REASONS
from sim_harness.viewer.recording import Recording
from sim_harness.viewer.style import EVENT_KINDS, SIZES, UNKNOWN_KIND

PAGE_NAME = "replay.html"
_STATIC = Path(__file__).with_name("static")
_SHOWN_OPTIONS = ("maze", "policy", "bodies", "cell_size", "names", "trial")
_SHOWN_OF_FLOOR = ("starts", "goals", "outline", "unit", "marker", "has_compass")


def update_for(recording: Recording, row_counts: Mapping[str, int]) -> dict[str, Any]:
    """Return what a page lacks that has this many rows of each column and table. Nodes change, so all are sent."""
    if row_counts.get("generation") != recording.generation:
        row_counts = {}
    columns = {}
    for name, column in recording.columns.items():
        packed = zlib.compress(column[row_counts.get(name, 0) :], level=1)
        columns[name] = [column.typecode, base64.b64encode(packed).decode()]
    tables = {name: table[row_counts.get(name, 0) :] for name, table in recording.tables.items()}
    return {
        "generation": recording.generation,
        "columns": columns,
        "tables": tables | {"nodes": recording.tables["nodes"]},
        "outcome": outcome_of(recording),
        "growing": recording.is_growing,
        "notice": _notice(recording),
        "present": recording.present,
    }


def _notice(recording: Recording) -> str | None:
    """Return the warning for a page that does not show a whole run."""
    if recording.is_cut_short:
        return f"This run is too long to show whole. These are its first {len(recording.columns['step']):,} visits."
    if problems := (recording.summary or {}).get("problems"):
        return f"This may not be the whole trial. The first problem: {problems[0]}"
    if not (recording.summary or recording.is_growing):
        return f"{outcome_of(recording)['words']}."
    return None


def _header(recording: Recording, label: str) -> dict[str, Any]:
    """Return the facts of a run that never change."""
    # The run's own shortest route comes first, since release 0.2.0 rounded a graph's lengths.
    shortest = (recording.folder.summary() or {}).get("shortest", recording.maze and recording.maze.shortest)
    # Real trials, and runs before release 0.5, do not store what their marks mean.
    policy = BUILT_IN.get(recording.options["policy"])
    meanings = recording.folder.meanings() or (policy.meanings if policy else {"exit": {}, "node": {}})
    return {
        **{name: recording.options.get(name) for name in _SHOWN_OPTIONS},
        "label": label,
        "task": recording.task,
        "real": recording.is_real,
        "watched": recording.is_watched,
        "shortest": None if recording.is_watched else shortest,
        "tick": recording.tick,
        "shows_node_names": recording.shows_node_names,
        "meanings": meanings,
        "floor": {name: getattr(recording.floor, name) for name in _SHOWN_OF_FLOOR}
        | recording.floor.for_page(),
    }


def render_page(recordings: Sequence[Recording], live: str | None = None, step: float | None = None) -> str:
    """Return the page. A live one starts empty and polls its server, and reloads if the `live` name there changes.

    With a `step`, the page opens paused there.
    """
    runs = list(map(_header, recordings, labels_of(recordings)))
    if not live:
        runs = [run | {"update": update_for(each, {})} for run, each in zip(runs, recordings, strict=True)]
    every_kind = EVENT_KINDS | {"unknown": UNKNOWN_KIND}
    kinds = {name: {**kind._asdict(), "icon": kind.icon()} for name, kind in every_kind.items()}
    data: dict[str, Any] = {"live": live, "step": step, "runs": runs}
    data |= {"sizes": SIZES, "kinds": kinds, "reasons": REASONS, "states": STATES}
    data_json = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")  # no name can end the script
    modules = {
        f"waycairn/{path.name}": f"data:text/javascript;base64,{base64.b64encode(path.read_bytes()).decode()}"
        for path in sorted(_STATIC.glob("*.js"))
    }
    page = (_STATIC / "page.html").read_text("utf-8")
    page = page.replace("/* STYLE */", (_STATIC / "style.css").read_text("utf-8"))
    page = page.replace("/* MODULES */", json.dumps({"imports": modules}))
    return page.replace("/* DATA */", data_json)
