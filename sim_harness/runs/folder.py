"""The folder that records one run. Writing never replaces a file; an interrupted folder lacks only its end.

Its writer holds a lock on the event log, which tells a run that is under way from one that was killed.
"""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Self, TextIO, cast

from agent_client.policies.interface import Meanings, Paint
from agent_client.visit_record import written_note
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.messages import Routing
from node_daemon.protocol.release import VERSION
from sim_harness.mazes.layout import Maze
from sim_harness.mazes.saving import saved_maze_in, whole_file
from sim_harness.runs.events import Event
from sim_harness.system.atomic_write import atomic_file, write_atomically

FORMAT_VERSION = 1
_OF_THE_REPLY = ("op", "current", "notice", "instance", "listing")  # and not of the trial


class RunFolder:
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
        """It counts as being written until it is closed."""
        saved = maze and whole_file(maze)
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
        folder._write("run.json", [json.dumps(header, indent=2), "\n"])
        if saved:
            write_atomically(folder.path / saved[0], saved[1])
        return folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._log:
            self._log.close()

    def log(self, event: Event) -> None:
        cast(TextIO, self._log).write(_line(event))

    def log_at_once(self, event: Event) -> None:
        """For a viewer that follows."""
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
        if self._log:  # a summary must not outlast its events
            self._log.flush()
            os.fsync(self._log.fileno())
        self._write("nodes.jsonl", (_line(_state(routing)) for routing in nodes))
        self._write("summary.json", [json.dumps(summary, indent=2), "\n"])

    def options(self) -> dict[str, Any]:
        return dict(self._header()["options"])

    def paints(self) -> dict[str, Paint] | None:
        """How the policy's marks are shown. Runs and journals up to release 0.3 do not say."""
        return self._header().get("paints")

    def meanings(self) -> Meanings | None:
        return self._header().get("meanings")

    def _header(self) -> dict[str, Any]:
        try:
            header = json.loads((self.path / "run.json").read_text("utf-8-sig"))
            version, _ = header["format"], dict(header["options"])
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
        """None for a run that has not finished."""
        try:
            return dict(json.loads((self.path / "summary.json").read_text("utf-8-sig")))
        except (FileNotFoundError, ValueError):
            return None

    def events(self) -> Iterator[Event]:
        return self._read_lines("events.jsonl")

    def nodes(self) -> Iterator[dict[str, Any]]:
        return self._read_lines("nodes.jsonl")

    def _write(self, name: str, texts: Iterable[str]) -> None:
        with atomic_file(self.path / name) as file:
            file.writelines(map(str.encode, texts))

    def _read_lines(self, name: str) -> Iterator[dict[str, Any]]:
        with (self.path / name).open(encoding="utf-8") as file:
            # A killed run may stop in the middle of a line.
            yield from (json.loads(line) for line in file if line.endswith("\n"))


def _state(routing: Routing) -> dict[str, object]:
    state = {key: value for key, value in routing.items() if key not in (*_OF_THE_REPLY, "note")}
    note = {"note": written_note(routing["note"])} if routing.get("note") else {}
    return {**state, "node": routing["node"].hex(":"), **note}


def _line(fields: Mapping[str, Any]) -> str:
    return json.dumps(fields, separators=(",", ":")) + "\n"


def check_unused(path: Path | None) -> None:
    if path and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists, and a run overwrites nothing; give --out a new folder")


def new_folder(path: Path | None) -> Path:
    """At `path`, which must be new or empty, or else under `runs/` by the time of day."""
    if path is None:
        return _fresh_path()
    check_unused(path)
    path.mkdir(parents=True, exist_ok=True)
    return path


def _fresh_path() -> Path:
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    for number in count(1):
        path = Path("runs", stamp if number == 1 else f"{stamp}-{number}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return path
