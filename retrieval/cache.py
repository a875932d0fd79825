"""Outlines on disk: one SQLite file for each project, shared by all of a user's processes."""

import hashlib
import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from retrieval.outline import Outline

log = logging.getLogger("confer.context")

_FORMAT = 6  # raise it whenever redaction, terms, units or their packing change
_UNUSED_SECONDS = 30 * 24 * 3600
_BUSY_SECONDS = 5


class CachedOutline(NamedTuple):
    """One file's row in the cache."""

    stamp: str  # the file's size and times when it was read
    packed: bytes  # its outline; empty for a file that cannot be indexed


class OutlineCache:
    """One project's outlines on disk. It only saves time, so no failure of it is an error."""

    def __init__(self, folder: Path, project: Path) -> None:
        self._file = folder / f"{hashlib.sha256(os.fsencode(project)).hexdigest()[:24]}-v{_FORMAT}.db"

    def load(self) -> dict[str, tuple[str, Outline | None]]:
        """Each cached file's stamp and outline, by path."""
        loaded = {}
        with self._opened() as database:
            for path, stamp, packed in database.execute("SELECT path, stamp, outline FROM files"):
                with suppress(zlib.error, TypeError):
                    loaded[os.fsdecode(path)] = stamp, Outline.unpack(packed) if packed else None
        self._forget_unused()
        return loaded

    def save(self, entries: Mapping[str, CachedOutline], gone: Iterable[str] = ()) -> None:
        """Store these outlines, and delete those of the files that are gone."""
        with self._opened() as database, database:
            rows = [(os.fsencode(path), *entry) for path, entry in entries.items()]
            database.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", rows)
            database.executemany("DELETE FROM files WHERE path = ?", [(os.fsencode(path),) for path in gone])

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            database = self._connect()
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
            database = _with_table(sqlite3.connect(":memory:"))
        try:
            with closing(database):
                yield database
        except sqlite3.Error as error:
            self._give_up(error)

    def _connect(self) -> sqlite3.Connection:
        self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._file.touch(0o600)
        return _with_table(sqlite3.connect(self._file, timeout=_BUSY_SECONDS))

    def _give_up(self, error: Exception) -> None:
        log.warning("the index cache cannot be used: %s", error)
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            with suppress(OSError):
                self._file.unlink()

    def _forget_unused(self) -> None:
        with suppress(OSError):
            for file in self._file.parent.glob("*.db"):
                if time.time() - file.stat().st_mtime > _UNUSED_SECONDS:
                    file.unlink()


def _with_table(database: sqlite3.Connection) -> sqlite3.Connection:
    try:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("PRAGMA secure_delete = ON")
        database.execute("CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, outline BLOB)")
    except sqlite3.Error:
        database.close()
        raise
    return database
