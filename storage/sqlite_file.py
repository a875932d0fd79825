"""Opening a SQLite file safely: private, shared between processes, and never overwritten."""

import errno
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from storage.base import FORMAT_VERSION, StoreError, newer_format

_APPLICATION_ID = 0x436E6672  # "Cnfr"
BUSY_SECONDS = 20  # long enough to outwait a backup, since a turn may have been paid for
_SHORT_JOURNAL_PAGES = 256

# Item N takes a file from format N to N + 1.
_MIGRATIONS = (
    (
        "CREATE TABLE logs (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, length INTEGER NOT NULL,"
        " updated_at REAL NOT NULL, expires_at REAL)",
        "CREATE TABLE entries (log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE, seq INTEGER NOT NULL,"
        " value TEXT NOT NULL, PRIMARY KEY (log, seq))",
        "CREATE TABLE records (key TEXT PRIMARY KEY, version INTEGER NOT NULL, expires_at REAL, value TEXT NOT NULL)",
        "CREATE INDEX records_due ON records (expires_at) WHERE expires_at IS NOT NULL",
        f"PRAGMA application_id = {_APPLICATION_ID}",
    ),
    (),  # only the mark: format 2 adds a shorter form of runs, which format 1's readers would take for empty
)


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Hold the write lock for the block, and commit or roll back at its end."""
    # IMMEDIATE takes the write lock now; upgrading a read later would fail instead of waiting.
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


@contextmanager
def waiting_for_locks(db: sqlite3.Connection, seconds: float) -> Iterator[None]:
    """Let the connection wait for a lock, and checkpoint after a commit, which it does only inside this block."""
    db.executescript(f"PRAGMA busy_timeout = {seconds * 1000:.0f}; PRAGMA wal_autocheckpoint = 1000")
    try:
        yield
    finally:
        db.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_autocheckpoint = 0")


def connect(path: Path, seconds: float) -> sqlite3.Connection:
    """Open the file, creating or migrating it as needed. `seconds` is how long to wait for a lock."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not path.exists():
        path.touch(mode=0o600)
    elif path.stat().st_size == 1 and path.read_bytes() != b"S":  # SQLite would take it for empty; "S" is its own mark
        raise sqlite3.DatabaseError("file is not a database")
    db = sqlite3.connect(path, timeout=seconds, isolation_level=None, check_same_thread=False)
    try:
        version = _format_of(db, path)
        if version == 0:
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")  # it can only be chosen before anything is written
        _enter_wal_mode(db, seconds)
        # NORMAL survives a killed process; a power cut may lose the last commits but cannot corrupt the file.
        db.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
        # A read-only backup opens as it is, since every format can be read.
        if version < FORMAT_VERSION and (version == 0 or os.access(path, os.W_OK)):
            _migrate(db, path)
    except (sqlite3.Error, StoreError):
        db.close()
        raise
    return db


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    """Bring the file to the current format, in one transaction."""
    with transaction(db):
        for statements in _MIGRATIONS[_format_of(db, path) :]:
            for statement in statements:
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _format_of(db: sqlite3.Connection, path: Path) -> int:
    """The file's format version. Raises StoreError for another program's file, or a newer Confer's."""
    version, application, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if tables and application != _APPLICATION_ID:
        raise StoreError(f"{path} is another program's database, and was left alone. Point CONFER_STORE elsewhere.")
    if version > FORMAT_VERSION:
        raise newer_format(path, version)
    return int(version)


def _enter_wal_mode(db: sqlite3.Connection, seconds: float) -> None:
    """Switch to the write-ahead log, retrying while the file is busy.

    This change ignores the busy time-out, and processes often start together.
    """
    deadline = time.monotonic() + seconds
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def checkpoint(db: sqlite3.Connection) -> None:
    """Move the journal into the file, without waiting for anybody or keeping anybody out."""
    db.execute("PRAGMA busy_timeout = 0")
    db.execute("PRAGMA wal_checkpoint(PASSIVE)")
    # The next write starts the journal again and syncs its header, so let that be this one, which changes nothing.
    try:
        db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    except sqlite3.OperationalError as error:
        if code_of(error) != sqlite3.SQLITE_BUSY:  # else another writer is about to do it
            raise


def empty_journal(db: sqlite3.Connection) -> bool:
    """Empty the journal, where deleted text would stay on disk. Returns whether nobody was in the way."""
    db.execute("PRAGMA busy_timeout = 0")
    # Truncating keeps writers out while it copies pages, so nearly all of them are copied before.
    busy, pages, copied = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    if busy or pages - copied > _SHORT_JOURNAL_PAGES:
        return False
    db.execute("PRAGMA busy_timeout = 20")
    busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not busy


def code_of(error: Exception) -> int:
    """SQLite's primary result code for any failure of the file."""
    if isinstance(error, OSError):
        return sqlite3.SQLITE_FULL if error.errno == errno.ENOSPC else sqlite3.SQLITE_CANTOPEN
    # What SQLite read without complaint but Python cannot decode is damaged too.
    return int(getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)) & 0xFF


def explain(error: Exception, path: Path) -> StoreError:
    """A failure as a StoreError that names the remedy."""
    remedies = {
        sqlite3.SQLITE_BUSY: "Close the program that holds it locked, then retry.",
        sqlite3.SQLITE_FULL: "Free some disk space, then retry.",
        sqlite3.SQLITE_IOERR: "Check that the disk has space and works, then retry.",
        sqlite3.SQLITE_CORRUPT: "It was left as it is: restore a backup, or move it away to start afresh.",
        sqlite3.SQLITE_NOTADB: "It was left as it is: restore a backup, or move it away to start afresh.",
    }
    remedy = remedies.get(code_of(error), "Make it and its folder writable, or point CONFER_STORE elsewhere.")
    return StoreError(f"The store {path} failed: {error}. {remedy}")
