"""Erasing from a SQLite file a slice at a time, so that no amount of it keeps other writers out.

A log is first retired, which hides it and frees its name in one small write. Its entries go afterwards, and if the
process dies before they have, the next sweep goes on.
"""

import sqlite3
import time
from collections.abc import Iterator

from storage.sqlite_file import transaction

_SLICE_SECONDS = 0.02
_FOUND_AT_ONCE = 500


def retire(db: sqlite3.Connection, log_id: int) -> None:
    """Make a log expired for good and nameless, inside the caller's transaction. No text equals a BLOB."""
    db.execute("UPDATE logs SET name = CAST(id AS BLOB), expires_at = 0 WHERE id = ?", (log_id,))


def erase_expired(db: sqlite3.Connection) -> bool:
    """Erase one slice of what has expired. Returns whether more may remain."""
    now = time.time()
    # Found before the lock is taken, so that a sweep with nothing to do never takes it.
    logs = db.execute("SELECT id FROM logs WHERE expires_at <= ? LIMIT ?", (now, _FOUND_AT_ONCE)).fetchall()
    records = db.execute("SELECT key FROM records WHERE expires_at <= ? LIMIT ?", (now, _FOUND_AT_ONCE)).fetchall()
    if not logs and not records:
        return False

    def steps() -> Iterator[None]:
        for (log_id,) in logs:
            yield from _erase_log(db, log_id, now)
        for (key,) in records:
            db.execute("DELETE FROM records WHERE key = ? AND expires_at <= ?", (key, now))
            yield

    _run_slice(db, steps())
    return True


def erase_retired(db: sqlite3.Connection, log_id: int) -> bool:
    """Erase one slice of a retired log. Returns whether more may remain."""
    return _run_slice(db, _erase_log(db, log_id, expired_by=0))


def _erase_log(db: sqlite3.Connection, log_id: int, expired_by: float) -> Iterator[None]:
    """Erase a log that has expired, yielding after each row so that the caller can stop."""
    # Since it was found, another process may have erased it and given its id to a new log.
    if not db.execute("SELECT 1 FROM logs WHERE id = ? AND expires_at <= ?", (log_id, expired_by)).fetchone():
        return
    retire(db, log_id)
    one_entry = "DELETE FROM entries WHERE rowid = (SELECT rowid FROM entries WHERE log = ? LIMIT 1)"
    while db.execute(one_entry, (log_id,)).rowcount:
        yield
    db.execute("DELETE FROM logs WHERE id = ?", (log_id,))
    yield


def _run_slice(db: sqlite3.Connection, steps: Iterator[None]) -> bool:
    """Take steps in one transaction until they or the time run out. Returns whether it was the time."""
    with transaction(db):
        deadline = time.monotonic() + _SLICE_SECONDS
        return any(time.monotonic() > deadline for _ in steps)
