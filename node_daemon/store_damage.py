"""Damage to a store is detected when it is opened, and the damaged files are set aside and never deleted."""

import os
import sqlite3
import struct
from itertools import count, takewhile
from pathlib import Path

from node_daemon import store_schema as schema
from node_daemon.protocol.errors import InputError

_SUFFIXES = ("", "-journal", "-wal")  # of the database, its rollback journal and its write-ahead log
# SQLite's errors are told apart by their messages, because Python 3.10 does not give their codes.
LOCKED = "database is locked"
_READ_ONLY = "attempt to write a readonly database"
_MESSAGES_THAT_ARE_NO_DAMAGE = (
    LOCKED,
    "access permission denied",
    "database or disk is full",
    "disk I/O error",
    "unable to open database file",
)
# Section 4 of SQLite's "Database File Format" gives the layout of a write-ahead log.
_WAL_HEADER = struct.Struct(">I12x8sII")  # the magic number, the salt, and a checksum in two halves
_WAL_FRAME_HEADER = struct.Struct(">8s8sII")  # the page's number and the file's size, the salt, the checksum
_WAL_FRAME_BYTES = _WAL_FRAME_HEADER.size + 1024


class DamageError(Exception):
    """The store cannot be proved whole."""


def store_files(path: Path) -> list[Path]:
    """Return the paths of a store's database, rollback journal and write-ahead log, whether or not they exist."""
    return [Path(f"{path.resolve()}{suffix}") for suffix in _SUFFIXES]


def has_lost_data(database: Path, wal: Path) -> bool:
    """Return whether a store's files show a loss. SQLite would hide it, by deleting or cutting short what is left."""
    if not database.exists() or database.stat().st_size <= 1:
        return True
    return wal.exists() and _wal_loses_commits(wal.read_bytes())


def check_contents(db: sqlite3.Connection, path: Path, needs_seal: bool) -> None:
    """Raise DamageError unless header, tables and seal agree, or InputError for a foreign or too new database."""
    tables = schema.read_schema(db)
    (application,) = db.execute("PRAGMA application_id").fetchone()
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if application != schema.APPLICATION_ID and tables and tables.isdisjoint(schema.FORMAT_1_TABLES):
        raise InputError(f"{path} is another program's database, not a node's store")
    has_all_tables = tables.issuperset(schema.FORMAT_1_TABLES)
    is_sound = has_all_tables and db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
    is_sealed = is_sound and schema.matches_seal(db)
    version_by_tables = 2 if schema.NOTES_TABLE in tables else 1
    is_flipped_bit = is_sealed and (version ^ version_by_tables).bit_count() == 1
    if version > schema.LATEST_FORMAT and not is_flipped_bit:
        raise InputError(
            f"the store {path} has format version {version}, and this release reads version "
            f"{schema.LATEST_FORMAT}: upgrade Waycairn"
        )
    has_right_header = application == schema.APPLICATION_ID and version == version_by_tables
    if not (has_right_header and is_sound) or (needs_seal and not is_sealed):
        raise DamageError


def shows_damage(error: BaseException, database: Path) -> bool:
    """Return whether an error in opening a store comes from its contents, and not from locks, rights or the disk."""
    if str(error) == _READ_ONLY:  # a damaged header can forbid writing too
        return os.access(database, os.W_OK) and os.access(database.parent, os.W_OK)
    is_about_data = isinstance(error, DamageError | sqlite3.Error | UnicodeError)
    return is_about_data and str(error) not in _MESSAGES_THAT_ARE_NO_DAMAGE


def set_aside(path: Path) -> None:
    """Rename a store's files to the first free name of the form PATH.damaged-N."""
    aside = Path(f"{path}.damaged-{len(find_set_aside(path)) + 1}")
    aside.touch()  # the sign of the loss, also where nothing is left to keep
    for file, suffix in zip(store_files(path), _SUFFIXES, strict=True):
        if file.exists():
            file.replace(f"{aside}{suffix}")


def find_set_aside(path: Path) -> list[Path]:
    """Find the damaged stores that nobody has moved away yet. It lists no folder, as that may hold thousands."""
    names = (Path(f"{path}.damaged-{number}") for number in count(1))
    return list(takewhile(Path.exists, names))


def _wal_loses_commits(wal: bytes) -> bool:
    """Return whether SQLite would drop a part of a write-ahead log, which a killed daemon of release 0.2.0 leaves.

    SQLite reads such a log up to the first bad checksum and drops the rest without a word.
    """
    if len(wal) < _WAL_HEADER.size:
        return len(wal) > 0
    magic, salt, *stored_sums = _WAL_HEADER.unpack_from(wal)
    byte_order = ">" if magic & 1 else "<"
    sums = _extend_wal_checksum([0, 0], wal[: _WAL_HEADER.size - 8], byte_order)
    if sums != stored_sums:
        return True
    frames = [wal[at : at + _WAL_FRAME_BYTES] for at in range(_WAL_HEADER.size, len(wal), _WAL_FRAME_BYTES)]
    for number, frame in enumerate(frames):
        if len(frame) < _WAL_FRAME_BYTES:  # a kill can fall between a frame's header and its page
            return len(frame) != _WAL_FRAME_HEADER.size
        position, frame_salt, *stored_sums = _WAL_FRAME_HEADER.unpack_from(frame)
        sums = _extend_wal_checksum(sums, position + frame[_WAL_FRAME_HEADER.size :], byte_order)
        is_valid = sums == stored_sums
        if not is_valid or frame_salt != salt:
            # SQLite stops here. That is harmless only if the rest has another salt, from an earlier round.
            return is_valid or any(later[8:16] == salt for later in frames[number:])
    return False


def _extend_wal_checksum(sums: list[int], data: bytes, byte_order: str) -> list[int]:
    first, second = sums
    for one, other in struct.iter_unpack(f"{byte_order}II", data):
        first = (first + one + second) & 0xFFFFFFFF
        second = (second + other + first) & 0xFFFFFFFF
    return [first, second]
