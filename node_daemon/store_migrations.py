"""Each migration brings an older store up to date within the open transaction, and does nothing if it already is."""

import sqlite3

from node_daemon import store_schema as schema


def is_from_0_2_0(db: sqlite3.Connection) -> bool:
    """Return whether release 0.2.0 used the store last. It adds no seal, and leaves any store in WAL mode."""
    (journal_mode,) = db.execute("PRAGMA journal_mode").fetchone()
    return journal_mode == "wal" or schema.read_schema(db) == set(schema.FORMAT_1_TABLES)


def migrate_from_0_2_0(db: sqlite3.Connection) -> None:
    """Seal the store as it is, since release 0.2.0 keeps no seal up to date."""
    if not schema.matches_seal(db):
        schema.write_seal(db)


def migrate_to_format_2(db: sqlite3.Connection) -> None:
    """Add the table `notes`. This waits for the first note, so that until then an earlier release can take over."""
    if not schema.has_notes(db):
        db.execute(schema.NOTES_TABLE)
        db.execute("PRAGMA user_version = 2")
