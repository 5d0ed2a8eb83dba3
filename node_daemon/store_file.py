"""Opening a node's SQLite file, and proving it whole.

Every commit goes into the file itself, so a copy of it needs no other. The table `seal` holds the sum of the
checksums of all other rows, which shows damage that SQLite cannot see. The journal stays beside the file, empty,
which tells a lost store from a first start. Another node's store is never changed, and a damaged one is kept aside.

Format 2 is format 1 with the table `notes`. A store changes to it with its first note, so that until then a board can
go back to an earlier release.
"""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import count, takewhile
from pathlib import Path

from node_daemon.old_log import loses_commits
from node_daemon.protocol.errors import InputError
from node_daemon.protocol.eui64 import EUI64

Row = tuple[int | float | str | bytes, ...]

FORMAT_VERSION = 2  # the next must be 4: a number one bit from a known format is taken for damage
_APPLICATION_ID = int.from_bytes(b"WCRN")
_TABLES = {
    # The EUI-64 is text because half of them overflow SQLite's signed integers.
    "node": "(eui64 TEXT NOT NULL, current_trial INTEGER NOT NULL)",
    "trials": "(trial INTEGER PRIMARY KEY, goal INTEGER NOT NULL, stopped INTEGER NOT NULL, revision INTEGER NOT NULL)",
    "revoked": "(key TEXT PRIMARY KEY) WITHOUT ROWID",
    "exits": "(trial INTEGER, exit INTEGER, n INTEGER NOT NULL, gamma INTEGER NOT NULL,"
    " PRIMARY KEY (trial, exit)) WITHOUT ROWID",
    "marks": "(trial INTEGER, exit INTEGER, name TEXT, value REAL NOT NULL, revision INTEGER NOT NULL,"
    " PRIMARY KEY (trial, exit, name)) WITHOUT ROWID",
    "visitors": "(trial INTEGER, robot INTEGER, run INTEGER, seq INTEGER NOT NULL,"
    " PRIMARY KEY (trial, robot, run)) WITHOUT ROWID",
}
_SCHEMA = [f"CREATE TABLE {name} {columns}" for name, columns in _TABLES.items()]
_NOTES = "CREATE TABLE notes (trial INTEGER PRIMARY KEY, note BLOB NOT NULL, revision INTEGER NOT NULL)"
_SEAL = "CREATE TABLE seal (checksum INTEGER NOT NULL, probes INTEGER NOT NULL)"
SEAL_MODULUS = 2**62
_PARTS = ("", "-journal", "-wal")
_NOT_THE_FILES_FAULT = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PERM,
)


class _DamageError(Exception):
    pass


def checksum(table: str, rows: Iterable[Row]) -> int:
    return sum(int.from_bytes(blake2b(repr((table, row)).encode(), digest_size=8).digest()) for row in rows)


def open_store(path: Path, node: EUI64, sync: bool) -> sqlite3.Connection:
    """A connection that holds the file's lock for its whole life."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            return _connect(path, node, sync)
        except _DamageError:
            return _connect(path, node, sync)
    except (OSError, sqlite3.Error) as error:
        if _code(error) == sqlite3.SQLITE_BUSY:
            raise InputError(f"the store {path} is held by another process") from error
        raise InputError(f"cannot open the store {path}: {error}") from error


def kept_aside(path: Path) -> list[Path]:
    """Find the damaged stores that nobody has moved away yet. It lists no folder, as that may hold thousands."""
    return list(takewhile(Path.exists, _names_for_damaged(path)))


def _names_for_damaged(path: Path) -> Iterator[Path]:
    return (Path(f"{path}.damaged-{number}") for number in count(1))


def has_notes(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE sql = ?", (_NOTES,)).fetchall())


def add_notes(db: sqlite3.Connection) -> None:
    """The migration to format 2, as part of the open transaction."""
    if not has_notes(db):
        db.execute(_NOTES)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _connect(path: Path, node: EUI64, sync: bool) -> sqlite3.Connection:
    """If it raises _DamageError, the files have been set aside."""
    file, journal, log = (Path(f"{path.resolve()}{part}") for part in _PARTS)
    is_new = not (file.exists() or journal.exists() or log.exists())
    # SQLite would delete or cut short what lies beside such a file, so it does not get to see them.
    if not is_new and (not file.exists() or file.stat().st_size <= 1 or loses_commits(log)):
        _set_aside(path)
        raise _DamageError
    # A host hands the store from thread to thread, but never to two at once.
    db = sqlite3.connect(file, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'OFF'}")
        db.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync stops at the drive's cache
        db.execute("PRAGMA page_size = 1024")  # rows are tiny, and a harness holds thousands of stores
        with db:
            db.execute("BEGIN EXCLUSIVE")
            if is_new and not db.execute("SELECT 1 FROM sqlite_master").fetchall():
                _create(db, node)
            else:
                _check(db, path, node)
        db.execute(f"PRAGMA journal_mode = {'TRUNCATE' if sync else 'DELETE'}")
        if sync:
            journal.touch()
        return db
    except (_DamageError, sqlite3.Error, UnicodeError) as error:
        is_protected = _code(error) == sqlite3.SQLITE_READONLY and not (
            os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)
        )
        try:
            if is_new or is_protected or _code(error) in _NOT_THE_FILES_FAULT:
                raise
            _set_aside(path)  # before closing, which would fold a log into the damaged file
            raise _DamageError from error
        finally:
            db.close()
    except BaseException:
        db.close()
        raise


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _set_aside(path: Path) -> None:
    aside = next(name for name in _names_for_damaged(path) if not name.exists())
    aside.touch()  # the sign of the loss, also where nothing is left to keep
    for part in _PARTS:
        if (original := Path(f"{path.resolve()}{part}")).exists():
            original.replace(f"{aside}{part}")


def _create(db: sqlite3.Connection, node: EUI64) -> None:
    for statement in _SCHEMA:
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")
    db.execute("INSERT INTO node VALUES (?, 1)", (str(node),))
    _seal(db)


def _check(db: sqlite3.Connection, path: Path, node: EUI64) -> None:
    schema = {statement for (statement,) in db.execute("SELECT sql FROM sqlite_master")}
    application, version, journal_mode = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "journal_mode")
    )
    if application != _APPLICATION_ID and schema and schema.isdisjoint(_SCHEMA):
        raise InputError(f"{path} is another program's database, not a node's store")
    is_sound = schema.issuperset(_SCHEMA) and db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
    is_sealed = (
        is_sound and _SEAL in schema and db.execute("SELECT checksum FROM seal").fetchall() == [(_sum(db),)]
    )
    by_tables = FORMAT_VERSION if _NOTES in schema else 1
    has_flipped = is_sealed and (version ^ by_tables).bit_count() == 1
    if version > FORMAT_VERSION and not has_flipped:
        raise InputError(
            f"the store {path} has format version {version}, and this release reads version "
            f"{FORMAT_VERSION}: upgrade Waycairn"
        )
    # Release 0.2.0 keeps no seal up to date, and leaves every store that it opens in WAL mode.
    is_old = is_sound and (journal_mode == "wal" or schema == set(_SCHEMA))
    if (application, version) != (_APPLICATION_ID, by_tables) or not (is_sealed or is_old):
        raise _DamageError
    db.execute("DELETE FROM node WHERE 0")  # writes nothing, but fails if the header forbids writing
    (owner,) = db.execute("SELECT max(eui64) FROM node").fetchone()
    if owner != str(node):
        raise InputError(f"the store {path} belongs to node {owner}, not {node}")
    if not is_sealed:
        _seal(db)


def _sum(db: sqlite3.Connection) -> int:
    tables = [*_TABLES, "notes"] if has_notes(db) else _TABLES
    return sum(checksum(table, db.execute(f"SELECT * FROM {table}")) for table in tables) % SEAL_MODULUS


def _seal(db: sqlite3.Connection) -> None:
    db.execute("DROP TABLE IF EXISTS seal")
    db.execute(_SEAL)
    db.execute("INSERT INTO seal VALUES (?, 0)", (_sum(db),))
