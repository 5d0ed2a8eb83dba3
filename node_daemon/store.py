"""A store keeps a node's memory in one SQLite file.

Each change is one transaction, which is in the file before the call returns, so a copy of that one file is a complete
backup. The transaction also updates the seal, a sum of all rows' checksums that shows damage which SQLite cannot see.
SQLite's own journal file stays behind, empty. If it is there without the store, the store has been lost.

Opening locks the file until it is closed, checks the contents (`store_damage`) and migrates them (`store_migrations`).
A damaged store is set aside, and the node starts empty with a warning. Another node's store is refused, unchanged.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

from node_daemon import store_damage as damage
from node_daemon import store_migrations as migrations
from node_daemon.memory import Memory
from node_daemon.protocol.errors import InputError, ProtocolError
from node_daemon.protocol.eui64 import EUI64
from node_daemon.protocol.messages import Arrive, Depart
from node_daemon.protocol.trial import Trial, TrialChange
from node_daemon.store_schema import KEY_COLUMNS, SEAL_MODULUS, Row, checksum, create_tables, has_notes

_LOW_DISK_BYTES = 16 * 2**20


class Store(Memory):
    def __init__(self, path: Path, node: EUI64, *, sync: bool = True) -> None:
        """Open or create the store. Without `sync` it survives a crash of the process, but not a power cut."""
        super().__init__(node)
        self._path = path
        self._db = _open(path, node, sync)
        self._opened_file = path.stat()
        self._cached_trial: Trial | None = None
        self._seal_change = 0  # what the open transaction adds to the seal
        self._last_failure: str | None = None
        (self.current_trial,) = self._db.execute("SELECT current_trial FROM node").fetchone()
        self.revoked = {key for (key,) in self._db.execute("SELECT key FROM revoked")}
        visitors = "SELECT trial, count(robot) FROM trials LEFT JOIN visitors USING (trial) GROUP BY trial"
        self._visitor_counts = dict(self._db.execute(visitors))

    def warnings(self, probe: bool = True) -> Iterator[str]:
        if damaged := damage.find_set_aside(self._path):
            yield (
                f"its store was damaged or missing, so it started empty; what was left is kept as {damaged[-1]}"
                f" (move {self._path.name}.damaged-* away to clear this)"
            )
        if problem := self._find_write_problem(probe):
            yield f"it cannot store visits: {problem}"
        elif self._last_failure:
            yield f"it has refused requests since its trial began, because its store failed: {self._last_failure}"
        elif (free := shutil.disk_usage(self._path).free) < _LOW_DISK_BYTES:
            yield f"its disk is nearly full, with {free // 1024:,} KiB free"
        yield from super().warnings()

    def _find_write_problem(self, probe: bool) -> str | None:
        """Return why visits cannot be stored, if so. A `probe` writes, so a bad disk shows before a robot meets it."""
        try:
            if not os.path.samestat(self._opened_file, self._path.stat()):
                return f"{self._path} has been replaced"
            if probe:
                self._db.execute("UPDATE seal SET probes = NOT probes")
        except (OSError, sqlite3.Error) as error:
            return str(error)
        return None

    def trial(self, number: int) -> Trial:
        if self._cached_trial is None or self._cached_trial.number != number:
            with self._transaction():
                self._cached_trial = self._load_trial(number)
        return self._cached_trial

    def _load_trial(self, number: int) -> Trial:
        def rows(columns: str, table: str) -> sqlite3.Cursor:
            return self._db.execute(f"SELECT {columns} FROM {table} WHERE trial = ?", (number,))

        goal, stopped, revision = rows("goal, stopped, revision", "trials").fetchone() or (0, 0, 0)
        trial = Trial(number, bool(goal), bool(stopped))
        trial.apply(TrialChange(revision, counts=rows("exit, n, gamma", "exits").fetchall(), marks=[]))
        for mark in rows("exit, name, value, revision", "marks"):
            trial.set_mark(*mark)
        if has_notes(self._db):
            trial.note, trial.note_written_at = rows("note, revision", "notes").fetchone() or (b"", 0)
        return trial

    def last_seq(self, trial: Trial, visit: Arrive | Depart) -> int:
        query = "SELECT seq FROM visitors WHERE trial = ? AND robot = ? AND run = ?"
        try:
            rows = self._db.execute(query, (trial.number, visit["robot"], visit["run"])).fetchall()
        except sqlite3.Error as error:
            raise self._refusal(error) from error
        return int(rows[0][0]) if rows else 0

    def _save_visit(self, trial: Trial, depart: Depart, change: TrialChange) -> None:
        with self._transaction():
            self._put("visitors", (trial.number, depart["robot"], depart["run"], depart["seq"]))
            self._put("trials", (trial.number, int(trial.goal), int(trial.stopped), change.revision))
            for counts in change.counts:
                self._put("exits", (trial.number, *counts))
            for label, name, value in change.marks:
                # The checksum needs the value as SQLite gives it back. Adding 0.0 makes it a float, and never −0.
                self._put("marks", (trial.number, label, name, value + 0.0, change.revision))
            if change.note is not None:
                if not trial.note_written_at:  # or else the table is there
                    migrations.migrate_to_format_2(self._db)
                self._put("notes", (trial.number, change.note, change.revision))

    def _save_beginning(self, trial: Trial, goal: bool) -> None:
        with self._transaction():
            self._put("trials", (trial.number, int(goal), int(trial.stopped), trial.revision))
            # That table has no key by which a row would replace another.
            self._seal_change -= checksum("node", self._db.execute("SELECT * FROM node"))
            self._db.execute("DELETE FROM node")
            self._put("node", (str(self.node), trial.number))
        if trial.number != self.current_trial:
            self._last_failure = None

    def _save_stopped(self, trials: list[Trial]) -> None:
        with self._transaction():
            for trial in trials:
                self._put("trials", (trial.number, int(trial.goal), 1, trial.revision))
        self._cached_trial = None

    def _save_revoked(self, key: str) -> None:
        with self._transaction():
            self._put("revoked", (key,))

    def _delete_trial(self, number: int) -> None:
        with self._transaction():
            for table in ("trials", "exits", "marks", "visitors"):
                self._delete(table, number)
            if has_notes(self._db):
                self._delete("notes", number)
        self._cached_trial = None

    def close(self) -> None:
        self._db.close()

    def _put(self, table: str, row: Row) -> None:
        """Insert a row in place of any with the same key, and account for both in the seal."""
        key_length = len(KEY_COLUMNS[table])
        old_rows = self._db.execute(_select_sql(table, key_length), row[:key_length]).fetchall()
        self._db.execute(_replace_sql(table, len(row)), row)
        self._seal_change += checksum(table, [row]) - checksum(table, old_rows)

    def _delete(self, table: str, trial: int) -> None:
        """Delete a trial's rows, and account for them in the seal."""
        self._seal_change -= checksum(table, self._db.execute(_select_sql(table, 1), (trial,)))
        self._db.execute(f"DELETE FROM {table} WHERE trial = ?", (trial,))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """Run the block and the update of the seal as one transaction. A failure becomes a `storage` refusal."""
        self._seal_change = 0
        try:
            with self._db:
                self._db.execute("BEGIN")
                yield
                if self._seal_change:
                    update = f"UPDATE seal SET checksum = (checksum + ?) % {SEAL_MODULUS}"
                    self._db.execute(update, (self._seal_change % SEAL_MODULUS,))
        except sqlite3.Error as error:
            raise self._refusal(error) from error

    def _refusal(self, error: sqlite3.Error) -> ProtocolError:
        self._last_failure = str(error)
        return ProtocolError("storage", f"the node's store failed: {error}")


@cache
def _select_sql(table: str, key_length: int) -> str:
    """Return the query for the rows whose key starts with so many values."""
    conditions = [f"{column} = ?" for column in KEY_COLUMNS[table][:key_length]]
    return f"SELECT * FROM {table} WHERE {' AND '.join(conditions)}"


@cache
def _replace_sql(table: str, columns: int) -> str:
    return f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * columns)})"


def _open(path: Path, node: EUI64, sync: bool) -> sqlite3.Connection:
    """Return a connection to the store, or to a new one in place of a damaged one. It holds the file's lock."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(damage.DamageError):
            return _connect(path, node, sync)
        return _connect(path, node, sync)  # the damaged files are set aside, so this makes a new store
    except (OSError, sqlite3.Error) as error:
        if str(error) == damage.LOCKED:
            raise InputError(f"the store {path} is held by another process") from error
        raise InputError(f"cannot open the store {path}: {error}") from error


def _connect(path: Path, node: EUI64, sync: bool) -> sqlite3.Connection:
    """Open or create the store. If it is damaged, set its files aside and raise DamageError."""
    database, journal, wal = damage.store_files(path)
    is_new = not (database.exists() or journal.exists() or wal.exists())
    if not is_new and damage.has_lost_data(database, wal):
        damage.set_aside(path)
        raise damage.DamageError
    # A host hands the store from thread to thread, but never to two at once.
    db = sqlite3.connect(database, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'OFF'}")
        db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
        db.execute("PRAGMA page_size = 1024")  # rows are tiny, and a harness holds thousands of stores
        with db:
            db.execute("BEGIN EXCLUSIVE")
            if is_new and not db.execute("SELECT 1 FROM sqlite_master").fetchall():
                create_tables(db, str(node))
            else:
                _check_and_migrate(db, path, node)
        db.execute(f"PRAGMA journal_mode = {'TRUNCATE' if sync else 'DELETE'}")
        if sync:
            journal.touch()
        return db
    except BaseException as error:
        with closing(db):
            if is_new or not damage.shows_damage(error, database):
                raise
            damage.set_aside(path)  # before closing, which would fold a log into the damaged file
            raise damage.DamageError from error


def _check_and_migrate(db: sqlite3.Connection, path: Path, node: EUI64) -> None:
    """Make sure that an existing store is whole, writable and this node's, and only then change it."""
    is_from_0_2_0 = migrations.is_from_0_2_0(db)
    damage.check_contents(db, path, needs_seal=not is_from_0_2_0)
    db.execute("DELETE FROM node WHERE 0")  # writes nothing, but fails if the header forbids writing
    (owner,) = db.execute("SELECT max(eui64) FROM node").fetchone()
    if owner != str(node):
        raise InputError(f"the store {path} belongs to node {owner}, not {node}")
    if is_from_0_2_0:
        migrations.migrate_from_0_2_0(db)
