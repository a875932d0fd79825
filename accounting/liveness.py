"""Whether the process behind a job, a hold or an unfinished run still exists.

Silence proves nothing: a process that is suspended, or whose laptop sleeps, is silent too. So each process keeps a
file locked, and the system unlocks it when the process ends. Only one whose file is out of reach, on another machine,
is judged by its last heartbeat. The lock is SQLite's, which works alike on every system and within one process.
"""

import re
import secrets
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Final

BEAT_SECONDS: Final = 2.0
_DEAD_AFTER: Final = 12.0  # without a heartbeat
_LOCK_NAME: Final = re.compile(r"[0-9a-f]{32}\.lock")
_STALE_SECONDS: Final = 86400


class ProcessLock:
    """A file that this process keeps locked, to show others that it is alive.

    The lock is taken on first use, since a quick call leaves no record whose process anyone would ask about.
    """

    def __init__(self, folder: Path) -> None:
        self._file = folder.absolute() / f"{secrets.token_hex(16)}.lock"
        self._lock: sqlite3.Connection | None = None

    def identity(self) -> str:
        """What to store with a record, for `is_alive`. It is empty if no lock can be taken."""
        if self._lock is None:
            with suppress(OSError, sqlite3.Error):
                self._file.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._file.parent.mkdir(mode=0o700, exist_ok=True)
                self._lock = _lock(self._file)
                self._remove_stale_files()
        return str(self._file) if self._lock else ""

    def close(self) -> None:
        """Release the lock and remove its file."""
        if self._lock:
            self._lock.close()
            with suppress(OSError):
                self._file.unlink()

    def _remove_stale_files(self) -> None:
        for file in self._file.parent.glob("*.lock"):
            if file.stat().st_mtime < time.time() - _STALE_SECONDS and _is_locked(file) is False:
                file.unlink()


def is_alive(identity: str, beat_at: float) -> bool:
    """Whether the process with this identity, last heard from at `beat_at`, is still there."""
    file = Path(identity)
    locked = _is_locked(file) if file.is_absolute() and _LOCK_NAME.fullmatch(file.name) else None
    return time.time() - beat_at <= _DEAD_AFTER if locked is None else locked


def _lock(file: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
    try:
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _is_locked(file: Path) -> bool | None:
    """Whether some process holds the file's lock, or None if the file cannot be read from here."""
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=0)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return True if error.sqlite_errorcode == sqlite3.SQLITE_BUSY else None
    return False
