"""A store has the tables below, and a seal: the sum of the checksums of all their rows.

A store is recognised by the exact text of these statements, so not a letter of them may change.
"""

import sqlite3
from collections.abc import Iterable
from hashlib import blake2b

Row = tuple[int | float | str | bytes, ...]

LATEST_FORMAT = 2  # the next must be 4: a number one bit from a known format is taken for damage
APPLICATION_ID = int.from_bytes(b"WCRN", "big")
SEAL_MODULUS = 2**62
_FORMAT_1_COLUMNS = {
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
FORMAT_1_TABLES = [f"CREATE TABLE {name} {columns}" for name, columns in _FORMAT_1_COLUMNS.items()]
NOTES_TABLE = "CREATE TABLE notes (trial INTEGER PRIMARY KEY, note BLOB NOT NULL, revision INTEGER NOT NULL)"
_SEAL_TABLE = "CREATE TABLE seal (checksum INTEGER NOT NULL, probes INTEGER NOT NULL)"
KEY_COLUMNS = {
    "node": ("eui64",),
    "trials": ("trial",),
    "revoked": ("key",),
    "exits": ("trial", "exit"),
    "marks": ("trial", "exit", "name"),
    "visitors": ("trial", "robot", "run"),
    "notes": ("trial",),
}


def create_tables(db: sqlite3.Connection, eui64: str) -> None:
    """Make an empty database into the sealed store of a node, in format 1."""
    for statement in FORMAT_1_TABLES:
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")
    db.execute("INSERT INTO node VALUES (?, 1)", (eui64,))
    db.execute(_SEAL_TABLE)
    db.execute("INSERT INTO seal VALUES (?, 0)", (checksum("node", [(eui64, 1)]) % SEAL_MODULUS,))


def read_schema(db: sqlite3.Connection) -> set[str]:
    return {statement for (statement,) in db.execute("SELECT sql FROM sqlite_master")}


def has_notes(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE sql = ?", (NOTES_TABLE,)).fetchall())


def checksum(table: str, rows: Iterable[Row]) -> int:
    """Return the sum of the rows' hashes. Being a sum, the seal can be updated one row at a time."""
    total = 0
    for row in rows:
        total += int.from_bytes(blake2b(repr((table, row)).encode(), digest_size=8).digest(), "big")
    return total


def write_seal(db: sqlite3.Connection) -> None:
    db.execute("DROP TABLE IF EXISTS seal")
    db.execute(_SEAL_TABLE)
    db.execute("INSERT INTO seal VALUES (?, 0)", (_compute_seal(db),))


def matches_seal(db: sqlite3.Connection) -> bool:
    if _SEAL_TABLE not in read_schema(db):
        return False
    return db.execute("SELECT checksum FROM seal").fetchall() == [(_compute_seal(db),)]


def _compute_seal(db: sqlite3.Connection) -> int:
    tables = [*_FORMAT_1_COLUMNS, "notes"] if has_notes(db) else _FORMAT_1_COLUMNS
    return sum(checksum(table, db.execute(f"SELECT * FROM {table}")) for table in tables) % SEAL_MODULUS
