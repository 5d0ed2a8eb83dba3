"""A run folder records one run. Writing never replaces a file; an interrupted folder lacks only its end.

Its writer holds a lock on the event log, which tells a run that is under way from one that was killed.
"""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, TextIO, cast

from typing_extensions import Self

from agent_client.policies.interface import Meanings, Paint
from agent_client.visit_record import encode_note
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import Routing
from node_daemon.protocol.release import VERSION
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.saving import lossless_file, saved_maze_in
from sim_harness.runs.events import Event
from sim_harness.system.atomic_write import atomic_file, write_atomically

FORMAT_VERSION = 1
_REPLY_KEYS = ("op", "current", "notice", "instance", "listing")  # which are no part of a node's state


class RunFolder(AbstractContextManager["RunFolder"]):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.stores = path / "stores"
        self._log: TextIO | None = None

    def __repr__(self) -> str:
        return f"RunFolder({str(self.path)!r})"

    @classmethod
    def create(
        cls,
        options: Mapping[str, Any],
        paints: dict[str, Paint] | None,
        maze: Maze | None,
        path: Path | None,
        meanings: Meanings | None = None,
    ) -> Self:
        """Make a folder with the run's header and maze. It counts as being written until it is closed."""
        saved_maze = maze and lossless_file(maze)
        folder = cls(new_folder(path))
        header = {
            "format": FORMAT_VERSION,
            "version": VERSION,
            "options": options,
            "paints": paints,
            "meanings": meanings,
        }
        # Of two runs that were given one folder, one stops here.
        folder._log = (folder.path / "events.jsonl").open("x", encoding="utf-8")
        fcntl.flock(folder._log, fcntl.LOCK_EX)
        write_atomically(folder.path / "run.json", json.dumps(header, indent=2) + "\n")
        if saved_maze:
            name, content = saved_maze
            write_atomically(folder.path / name, content)
        return folder

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._log:
            self._log.close()

    def log(self, event: Event) -> None:
        cast(TextIO, self._log).write(_line(event))

    def log_and_flush(self, event: Event) -> None:
        """Log the event and flush it, for a viewer that follows the run."""
        self.log(event)
        cast(TextIO, self._log).flush()

    def is_being_written(self) -> bool:
        with (self.path / "events.jsonl").open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def finish(self, summary: Mapping[str, Any], nodes: Iterable[Routing]) -> None:
        """Write the nodes' final states, and last the summary, which marks the run as complete."""
        if self._log:  # a summary must not outlast its events
            self._log.flush()
            os.fsync(self._log.fileno())
        with atomic_file(self.path / "nodes.jsonl") as file:
            file.writelines(_line(_node_state(routing)).encode() for routing in nodes)
        write_atomically(self.path / "summary.json", json.dumps(summary, indent=2) + "\n")

    def options(self) -> dict[str, Any]:
        return dict(self._header()["options"])

    def paints(self) -> dict[str, Paint] | None:
        """Return how the policy's marks are shown. Runs and journals up to release 0.3 do not say."""
        return self._header().get("paints")

    def meanings(self) -> Meanings | None:
        return self._header().get("meanings")

    def _header(self) -> dict[str, Any]:
        try:
            header = json.loads((self.path / "run.json").read_text("utf-8-sig"))
            version = header["format"]
            header["options"] = dict(header["options"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path} is not a run folder: it has no readable run.json") from error
        if version != FORMAT_VERSION:
            raise InputError(
                f"the run folder {self.path} has format {version!r}, and this release reads format "
                f"{FORMAT_VERSION}: upgrade Waycairn"
            )
        return dict(header)

    def maze_file(self) -> Path | None:
        return saved_maze_in(self.path)

    def summary(self) -> dict[str, Any] | None:
        """Return the run's summary, or None if it has not finished."""
        try:
            return dict(json.loads((self.path / "summary.json").read_text("utf-8-sig")))
        except (FileNotFoundError, ValueError):
            return None

    def events(self) -> Iterator[Event]:
        return self._read_lines("events.jsonl")

    def nodes(self) -> Iterator[dict[str, Any]]:
        return self._read_lines("nodes.jsonl")

    def _read_lines(self, name: str) -> Iterator[dict[str, Any]]:
        with (self.path / name).open(encoding="utf-8") as file:
            # A killed run may stop in the middle of a line.
            yield from (json.loads(line) for line in file if line.endswith("\n"))


def _node_state(routing: Routing) -> dict[str, object]:
    state = {key: value for key, value in routing.items() if key not in (*_REPLY_KEYS, "note")}
    state["node"] = routing["node"].hex(":")
    if routing.get("note"):
        state["note"] = encode_note(routing["note"])
    return state


def _line(fields: Mapping[str, Any]) -> str:
    return json.dumps(fields, separators=(",", ":")) + "\n"


def check_unused(path: Path | None) -> None:
    if path and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists, and a run overwrites nothing; give --out a new folder")


def new_folder(path: Path | None) -> Path:
    """Make a folder at `path`, which must be new or empty, or else under `runs/`, named by the time of day."""
    if path:
        check_unused(path)
        path.mkdir(parents=True, exist_ok=True)
        return path
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    path = Path("runs", stamp)
    for number in count(2):
        try:
            path.mkdir(parents=True)
            break
        except FileExistsError:
            path = Path("runs", f"{stamp}-{number}")
    return path
