"""The viewer as one HTML file that needs nothing else, and the updates that a live one is sent."""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from agent_client.catalog import BUILT_IN
from agent_client.policies.interface import Meanings
from sim_harness.viewer.moment import SETTING_OFF
from sim_harness.viewer.outcome import labels_of, outcome_of
from sim_harness.viewer.reason_texts import REASONS
from sim_harness.viewer.recording import Recording
from sim_harness.viewer.style import KINDS, SIZES, UNKNOWN_KIND

PAGE_NAME = "replay.html"
_STATIC = Path(__file__).with_name("static")
_SHOWN_OPTIONS = ("maze", "policy", "bodies", "cell_size", "names", "trial")


def update(recording: Recording, have: Mapping[str, int]) -> dict[str, Any]:
    """What a page lacks that has this many rows of each column and table. Nodes change, so all are sent."""
    have = have if have.get("edition") == recording.edition else {}
    return {
        "edition": recording.edition,
        "columns": {
            name: [column.typecode, base64.b64encode(zlib.compress(column[have.get(name, 0) :], 1)).decode()]
            for name, column in recording.columns.items()
        },
        "tables": {
            name: table[0 if name == "nodes" else have.get(name, 0) :]
            for name, table in recording.tables.items()
        },
        "outcome": outcome_of(recording),
        "growing": recording.is_growing,
        "notice": _notice(recording),
        "present": recording.present,
    }


def _notice(recording: Recording) -> str | None:
    if recording.cut_short:
        return f"This run is too long to show whole. These are its first {len(recording.columns['step']):,} visits."
    if problems := (recording.summary or {}).get("problems"):
        return f"This may not be the whole trial. The first problem: {problems[0]}"
    if not (recording.summary or recording.is_growing):
        return f"{outcome_of(recording)['words']}."
    return None


def _shortest(recording: Recording) -> float | None:
    """The run's own, since release 0.2.0 rounded a graph's lengths."""
    shortest: float | None = (recording.folder.summary() or {}).get(
        "shortest", recording.maze and recording.maze.shortest
    )
    return shortest


def _meanings(recording: Recording) -> Meanings:
    """Real trials, and runs before release 0.5, do not store them."""
    policy = BUILT_IN.get(recording.options["policy"])
    return recording.folder.meanings() or (policy.meanings if policy else {"exit": {}, "node": {}})


def _header(recording: Recording, label: str) -> dict[str, Any]:
    floor = recording.floor
    return {
        **{name: recording.options.get(name) for name in _SHOWN_OPTIONS},
        "label": label,
        "real": recording.is_real,
        "watched": recording.is_watched,
        "shortest": None if recording.is_watched else _shortest(recording),
        "tick": recording.tick,
        "names_nodes": recording.names_nodes,
        "meanings": _meanings(recording),
        "floor": {
            **{
                name: getattr(floor, name)
                for name in ("starts", "goals", "outline", "unit", "mark", "has_compass")
            },
            **floor.for_page(),
        },
    }


def render_page(recordings: Sequence[Recording], live: str | None = None) -> str:
    """A live page starts empty, and asks its server. It loads again if that no longer has this name for the runs."""
    runs = [
        _header(recording, label) | ({} if live else {"update": update(recording, {})})
        for recording, label in zip(recordings, labels_of(recordings), strict=True)
    ]
    kinds = {name: kind._asdict() for name, kind in (KINDS | {"unknown": UNKNOWN_KIND}).items()}
    looks = {"sizes": SIZES | {"setting_off": SETTING_OFF}, "kinds": kinds, "reasons": REASONS}
    modules = {
        f"waycairn/{path.name}": f"data:text/javascript;base64,{base64.b64encode(path.read_bytes()).decode()}"
        for path in sorted(_STATIC.glob("*.js"))
    }
    page = (_STATIC / "page.html").read_text("utf-8")
    page = page.replace("/* STYLE */", (_STATIC / "style.css").read_text("utf-8"))
    page = page.replace("/* MODULES */", json.dumps({"imports": modules}))
    data = json.dumps({"live": live, "runs": runs, **looks}, separators=(",", ":"))
    return page.replace("/* DATA */", data.replace("<", "\\u003c"))  # no name can close the script element
