"""A node's memory in one SQLite file.

Each change is one transaction, on disk before the call returns. The connection keeps an exclusive lock for
its whole life, so no second process can use the file. Another node's store is never changed, and a damaged
file is kept aside.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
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
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class _DamageError(Exception):
    pass


class Store(Memory):
    def __init__(self, path: Path, node: EUI64, *, sync: bool = True) -> None:
        """Open or create the store. Without `sync` it survives a crash of the process, but not a power cut."""
        super().__init__(node)
        self._path = path
        self._cached: Trial | None = None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if damage := self._connect(sync):
                self.warning = (
                    f"its store was damaged ({damage}) and is kept as {self._set_aside()}; it started empty"
                )
                self._connect(sync)
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(f"the store {path} is held by another process") from error
            raise InputError(f"cannot open the store {path}: {error}") from error

    def _connect(self, sync: bool) -> str | None:
        """What is wrong with the file, if it is damaged. The connection is then left open, and has written nothing."""
        self._db = sqlite3.connect(self._path.absolute(), timeout=0, isolation_level=None)
        try:
            self._open(sync)
        except BaseException as error:
            if (
                isinstance(error, _DamageError)
                or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE_CODES
            ):
                return str(error)
            self._db.close()
            raise
        return None

    def _set_aside(self) -> Path:
        """Copies first, because closing the connection would fold the log into the damaged file."""
        names = (self._path.with_name(f"{self._path.name}.damaged-{number}") for number in count(1))
        aside = next(name for name in names if not name.exists())
        originals = {Path(f"{self._path}{suffix}"): f"{aside}{suffix}" for suffix in ("", "-wal")}
        with closing(self._db):
            for original in filter(Path.exists, originals):
                with Path(originals[original]).open("xb") as copy:
                    copy.write(original.read_bytes())
                    copy.flush()
                    os.fsync(copy.fileno())
        for original in originals:
            original.unlink(missing_ok=True)
        return aside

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
        visitors = "SELECT trial, count(robot) FROM trials LEFT JOIN visitors USING (trial) GROUP BY trial"
        self._visitors = dict(db.execute(visitors))

    def _check_owner(self) -> None:
        if self._db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise InputError(f"{self._path} is another program's database, not a node's store")
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version != FORMAT_VERSION:
            raise InputError(
                f"the store {self._path} has format version {version}, and this release reads version "
                f"{FORMAT_VERSION}: upgrade Waycairn"
            )
        if self._db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise _DamageError("it fails SQLite's check")
        (owner,) = self._db.execute("SELECT max(eui64) FROM node").fetchone()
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

    def last_seq(self, trial: Trial, visit: Arrive | Depart) -> int:
        with self._transaction():
            query = "SELECT seq FROM visitors WHERE trial = ? AND robot = ? AND run = ?"
            rows = self._db.execute(query, (trial.number, visit["robot"], visit["run"])).fetchall()
        return int(rows[0][0]) if rows else 0

    def _keep_visit(self, trial: Trial, depart: Depart, change: Change) -> None:
        db, number = self._db, trial.number
        with self._transaction():
            db.execute(
                "REPLACE INTO visitors VALUES (?, ?, ?, ?)",
                (number, depart["robot"], depart["run"], depart["seq"]),
            )
            self._put_trial(trial, trial.goal, trial.stopped, change.revision)
            db.executemany(
                "REPLACE INTO exits VALUES (?, ?, ?, ?)", [(number, *row) for row in change.counts]
            )
            marks = [(number, *row, change.revision) for row in change.marks]
            db.executemany("REPLACE INTO marks VALUES (?, ?, ?, ?, ?)", marks)

    def _keep_settings(self, trial: Trial, goal: bool, stopped: bool, current_trial: int) -> None:
        with self._transaction():
            self._put_trial(trial, goal, stopped, trial.revision)
            self._db.execute("UPDATE node SET current_trial = ?", (current_trial,))

    def _keep_revoked(self, key: str) -> None:
        with self._transaction():
            self._db.execute("REPLACE INTO revoked VALUES (?)", (key,))

    def _drop(self, number: int) -> None:
        with self._transaction():
            for table in ("trials", "exits", "marks", "visitors"):
                self._db.execute(f"DELETE FROM {table} WHERE trial = ?", (number,))
        self._cached = None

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
