"""A node's memory in one SQLite file.

Each change is one transaction, on disk before the call returns. The connection keeps an exclusive lock for
its whole life, so no second process can use the file. A file that is not this node's store is never changed.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from node_daemon.memory import Change, Memory, Trial
from node_daemon.protocol.errors import InputError, ProtocolError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Arrive, Depart

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"WCRN")
_TABLES = (
    # The EUI-64 is text because half of them overflow SQLite's signed integers.
    "node (eui64 TEXT NOT NULL, current_trial INTEGER NOT NULL)",
    "trials (trial INTEGER PRIMARY KEY, goal INTEGER NOT NULL, stopped INTEGER NOT NULL, revision INTEGER NOT NULL)",
    "revoked (key TEXT PRIMARY KEY) WITHOUT ROWID",
    "exits (trial INTEGER, exit INTEGER, n INTEGER NOT NULL, gamma INTEGER NOT NULL,"
    " PRIMARY KEY (trial, exit)) WITHOUT ROWID",
    "marks (trial INTEGER, exit INTEGER, name TEXT, value REAL NOT NULL, revision INTEGER NOT NULL,"
    " PRIMARY KEY (trial, exit, name)) WITHOUT ROWID",
    "visitors (trial INTEGER, robot INTEGER, run INTEGER, seq INTEGER NOT NULL,"
    " PRIMARY KEY (trial, robot, run)) WITHOUT ROWID",
)


class Store(Memory):
    def __init__(self, path: Path, node: EUI64, *, sync: bool = True) -> None:
        """Open or create the store. Without `sync` it survives a crash of the process, but not a power cut."""
        super().__init__(node)
        self._path = path
        self._cached: Trial | None = None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path.absolute(), timeout=0, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot open the store {path}: {error}") from error
        try:
            self._open(sync)
        except BaseException as error:
            self._db.close()
            if not isinstance(error, sqlite3.Error):
                raise
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"the store {path} is held by another process") from error
            raise InputError(f"cannot open the store {path}: {error}") from error

    def _open(self, sync: bool) -> None:
        db = self._db
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'OFF'}")
        db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
        db.execute("PRAGMA page_size = 1024")  # rows are tiny, and a harness holds thousands of stores
        is_new = db.execute("SELECT count(*) FROM sqlite_master").fetchone() == (0,)
        if not is_new:
            self._check_owner()
        db.execute("PRAGMA journal_mode = WAL")
        with db:
            db.execute("BEGIN EXCLUSIVE")
            if is_new:
                for table in _TABLES:
                    db.execute(f"CREATE TABLE {table}")
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                db.execute("INSERT INTO node VALUES (?, 1)", (str(self.node),))
        (self.current_trial,) = db.execute("SELECT current_trial FROM node").fetchone()
        self.revoked = {key for (key,) in db.execute("SELECT key FROM revoked")}

    def _check_owner(self) -> None:
        if self._db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise InputError(f"{self._path} is another program's database, not a node's store")
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version != FORMAT_VERSION:
            raise InputError(
                f"the store {self._path} has format version {version}, and this release reads version "
                f"{FORMAT_VERSION}: upgrade Waycairn"
            )
        (owner,) = self._db.execute("SELECT eui64 FROM node").fetchone()
        if owner != str(self.node):
            raise InputError(f"the store {self._path} belongs to node {owner}, not {self.node}")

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
        return trial

    def has_counted(self, trial: Trial, visit: Arrive | Depart) -> bool:
        with self._transaction():
            query = "SELECT 1 FROM visitors WHERE trial = ? AND robot = ? AND run = ? AND seq >= ?"
            return bool(self._db.execute(query, _visitor(trial, visit)).fetchall())

    def count(self, trial: Trial, depart: Depart, change: Change) -> None:
        db, number = self._db, trial.number
        with self._transaction():
            db.execute("REPLACE INTO visitors VALUES (?, ?, ?, ?)", _visitor(trial, depart))
            self._put_trial(trial, trial.goal, trial.stopped, change.revision)
            db.executemany(
                "REPLACE INTO exits VALUES (?, ?, ?, ?)", [(number, *row) for row in change.counts]
            )
            marks = [(number, *row, change.revision) for row in change.marks]
            db.executemany("REPLACE INTO marks VALUES (?, ?, ?, ?, ?)", marks)
        trial.apply(change)

    def begin(self, trial: Trial, goal: bool) -> None:
        with self._transaction():
            self._put_trial(trial, goal, trial.stopped, trial.revision)
            self._db.execute("UPDATE node SET current_trial = ?", (trial.number,))
        self.current_trial = trial.number
        trial.goal = goal

    def stop(self, trial: Trial) -> None:
        with self._transaction():
            self._put_trial(trial, trial.goal, True, trial.revision)
        trial.stopped = True

    def revoke(self, key: str) -> None:
        with self._transaction():
            self._db.execute("REPLACE INTO revoked VALUES (?)", (key,))
        super().revoke(key)

    def close(self) -> None:
        self._db.close()

    def _put_trial(self, trial: Trial, goal: bool, stopped: bool, revision: int) -> None:
        self._db.execute("REPLACE INTO trials VALUES (?, ?, ?, ?)", (trial.number, goal, stopped, revision))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._db:
                self._db.execute("BEGIN")
                yield
        except sqlite3.Error as error:
            raise ProtocolError("storage", f"the node's store failed: {error}") from error


def _visitor(trial: Trial, visit: Arrive | Depart) -> tuple[int, int, int, int]:
    return trial.number, visit["robot"], visit["run"], visit["seq"]
