"""A node's memory in one SQLite file.

Each change is one transaction, on disk before the call returns, and brings the file's seal up to date.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from node_daemon.memory import Memory
from node_daemon.protocol.errors import ProtocolError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Arrive, Depart
from node_daemon.protocol.trial import Change, Trial
from node_daemon.store_file import SEAL_MODULUS, Row, add_notes, checksum, has_notes, kept_aside, open_store

_KEYS = {
    "node": ("eui64",),
    "trials": ("trial",),
    "revoked": ("key",),
    "exits": ("trial", "exit"),
    "marks": ("trial", "exit", "name"),
    "visitors": ("trial", "robot", "run"),
    "notes": ("trial",),
}
_LOW_DISK_BYTES = 16 * 2**20


class Store(Memory):
    def __init__(self, path: Path, node: EUI64, *, sync: bool = True) -> None:
        """Open or create the store. Without `sync` it survives a crash of the process, but not a power cut."""
        super().__init__(node)
        self._path = path
        self._db = open_store(path, node, sync)
        self._file = path.stat()
        self._cached: Trial | None = None
        self._unsealed = 0  # what the open transaction adds to the seal
        self._failure: str | None = None
        (self.current_trial,) = self._db.execute("SELECT current_trial FROM node").fetchone()
        self.revoked = {key for (key,) in self._db.execute("SELECT key FROM revoked")}
        visitors = "SELECT trial, count(robot) FROM trials LEFT JOIN visitors USING (trial) GROUP BY trial"
        self._visitors = dict(self._db.execute(visitors))

    def warnings(self, probe: bool = True) -> Iterator[str]:
        if damaged := kept_aside(self._path):
            yield (
                f"its store was damaged or missing, so it started empty; what was left is kept as {damaged[-1]}"
                f" (move {self._path.name}.damaged-* away to clear this)"
            )
        if trouble := self._trouble(probe):
            yield f"it cannot store visits: {trouble}"
        elif self._failure:
            yield f"it has refused requests since its trial began, because its store failed: {self._failure}"
        elif (free := shutil.disk_usage(self._path).free) < _LOW_DISK_BYTES:
            yield f"its disk is nearly full, with {free // 1024:,} KiB free"
        yield from super().warnings()

    def _trouble(self, probe: bool) -> str | None:
        """Found by writing, so that a full or failing disk shows before a robot meets it."""
        try:
            if not os.path.samestat(self._file, self._path.stat()):
                return f"{self._path} has been replaced"
            if probe:
                self._db.execute("UPDATE seal SET probes = NOT probes")
        except (OSError, sqlite3.Error) as error:
            return str(error)
        return None

    def trial(self, number: int) -> Trial:
        if self._cached is None or self._cached.number != number:
            with self._transaction():
                self._cached = self._load(number)
        return self._cached

    def _load(self, number: int) -> Trial:
        def rows(columns: str, table: str) -> sqlite3.Cursor:
            return self._db.execute(f"SELECT {columns} FROM {table} WHERE trial = ?", (number,))

        goal, stopped, revision = rows("goal, stopped, revision", "trials").fetchone() or (0, 0, 0)
        trial = Trial(number, bool(goal), bool(stopped))
        trial.apply(Change(revision, rows("exit, n, gamma", "exits").fetchall(), []))
        for mark in rows("exit, name, value, revision", "marks"):
            trial.set_mark(*mark)
        if has_notes(self._db):
            trial.note, trial.note_written_at = rows("note, revision", "notes").fetchone() or (b"", 0)
        return trial

    def last_seq(self, trial: Trial, visit: Arrive | Depart) -> int:
        with self._transaction():
            query = "SELECT seq FROM visitors WHERE trial = ? AND robot = ? AND run = ?"
            rows = self._db.execute(query, (trial.number, visit["robot"], visit["run"])).fetchall()
        return int(rows[0][0]) if rows else 0

    def _keep_visit(self, trial: Trial, depart: Depart, change: Change) -> None:
        number = trial.number
        with self._transaction():
            self._put("visitors", (number, depart["robot"], depart["run"], depart["seq"]))
            self._put("trials", (number, int(trial.goal), int(trial.stopped), change.revision))
            for counts in change.counts:
                self._put("exits", (number, *counts))
            for label, name, value in change.marks:  # as SQLite gives it back: a float, and never −0
                self._put("marks", (number, label, name, value + 0.0, change.revision))
            if change.note is not None:
                add_notes(self._db)
                self._put("notes", (number, change.note, change.revision))

    def _keep_settings(self, trial: Trial, goal: bool, stopped: bool, current_trial: int) -> None:
        with self._transaction():
            self._put("trials", (trial.number, int(goal), int(stopped), trial.revision))
            self._put("node", (str(self.node), current_trial))
        if current_trial != self.current_trial:
            self._failure = None

    def _keep_stopped(self, trials: list[Trial]) -> None:
        with self._transaction():
            for trial in trials:
                self._put("trials", (trial.number, int(trial.goal), 1, trial.revision))
        self._cached = None

    def _keep_revoked(self, key: str) -> None:
        with self._transaction():
            self._put("revoked", (key,))

    def _drop(self, number: int) -> None:
        with self._transaction():
            for table in ("trials", "exits", "marks", "visitors"):
                self._delete(table, (number,))
            if has_notes(self._db):
                self._delete("notes", (number,))
        self._cached = None

    def close(self) -> None:
        self._db.close()

    def _put(self, table: str, row: Row) -> None:
        self._delete(table, row[: len(_KEYS[table])])
        self._db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        self._unsealed += checksum(table, [row])

    def _delete(self, table: str, key: Row) -> None:
        """The rows whose key starts like this."""
        rows = f"FROM {table} WHERE {' = ? AND '.join(_KEYS[table][: len(key)])} = ?"
        self._unsealed -= checksum(table, self._db.execute(f"SELECT * {rows}", key))
        self._db.execute(f"DELETE {rows}", key)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._unsealed = 0
        try:
            with self._db:
                self._db.execute("BEGIN")
                yield
                if self._unsealed:
                    update = f"UPDATE seal SET checksum = (checksum + ?) % {SEAL_MODULUS}"
                    self._db.execute(update, (self._unsealed % SEAL_MODULUS,))
        except sqlite3.Error as error:
            self._failure = str(error)
            raise ProtocolError("storage", f"the node's store failed: {error}") from error
