"""Outlines on disk: one SQLite file for each project, shared by all of a user's processes."""

import hashlib
import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from retrieval.outline import Outline

log = logging.getLogger("confer.context")

_FORMAT = 7  # raise it whenever redaction, terms, units or their packing change
_UNUSED_SECONDS = 30 * 24 * 3600
_BUSY_SECONDS = 5
_SCHEMA = """
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp TEXT, outline BLOB);
    CREATE INDEX IF NOT EXISTS stamps ON files (path, stamp);
    CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5 (words, content = '', detail = none, columnsize = 0);
    CREATE TABLE IF NOT EXISTS origin AS SELECT random() AS id;
    PRAGMA user_version = 1;
    COMMIT;
"""
_HOLDERS = "SELECT files.path FROM terms JOIN files ON files.id = terms.rowid WHERE terms MATCH ? LIMIT ?"


class CacheLostError(Exception):
    """The cache no longer holds what it held, since it was deleted or damaged."""


class CachedOutline(NamedTuple):
    """One file's row in the cache."""

    stamp: str  # the file's size and times when it was read
    packed: bytes  # its outline; empty for a file that cannot be indexed


class OutlineCache:
    """One project's outlines on disk. It only saves time, so no failure of it is an error."""

    def __init__(self, folder: Path, project: Path) -> None:
        self._file = folder / f"{hashlib.sha256(os.fsencode(project)).hexdigest()[:24]}-v{_FORMAT}.db"
        self._origin: int | None = None  # tells the file whose stamps were read from one that has taken its place

    def stamps(self) -> dict[str, str]:
        """Each cached file's stamp, by path."""
        stamps = {}
        with self._opened() as database:
            self._origin = _origin_of(database)
            rows = database.execute("SELECT path, stamp FROM files")
            stamps = {path.decode("utf-8", "surrogatepass"): stamp for path, stamp in rows}
        self._forget_unused()
        return stamps

    def readable(self, paths: Iterable[str]) -> dict[str, Outline | None]:
        """Those of these files' outlines that can be read; None for a file that cannot be indexed."""
        loaded = {}
        with self._opened() as database, database:
            database.execute("BEGIN")  # one lock for them all
            for path in paths:
                for (packed,) in database.execute("SELECT outline FROM files WHERE path = ?", [_key(path)]):
                    with suppress(zlib.error, TypeError):
                        loaded[path] = Outline.unpack(packed) if packed else None
        return loaded

    def outlines(self, paths: Collection[str]) -> dict[str, Outline | None]:
        """Like `readable`, but raises CacheLostError unless all can be read."""
        loaded = self.readable(paths)
        if not all(path in loaded for path in paths):
            raise CacheLostError
        return loaded

    def files_with(self, terms: Iterable[int], most: int) -> dict[int, list[str]]:
        """The files that hold each term, unless they are more than `most`. Raises CacheLostError."""
        with self._opened() as database, database:
            database.execute("BEGIN")
            if _origin_of(database) == self._origin:
                found = ((term, database.execute(_HOLDERS, [str(term), most + 1]).fetchall()) for term in terms)
                return {
                    term: [path.decode("utf-8", "surrogatepass") for (path,) in rows]
                    for term, rows in found
                    if len(rows) <= most
                }
        raise CacheLostError

    def save(self, entries: Mapping[str, CachedOutline], gone: Iterable[str] = ()) -> None:
        """Store these outlines, and delete those of the files that are gone."""
        terms = {path: _terms_in(entry.packed) for path, entry in entries.items()}  # before other processes must wait
        with self._opened() as database, database:
            database.execute("BEGIN IMMEDIATE")
            for path in gone:
                _drop_terms(database, path)
                database.execute("DELETE FROM files WHERE path = ?", [_key(path)])
            for path, entry in entries.items():
                _drop_terms(database, path)
                row = database.execute("INSERT OR REPLACE INTO files VALUES (NULL, ?, ?, ?)", [_key(path), *entry])
                database.execute("INSERT INTO terms (rowid, words) VALUES (?, ?)", [row.lastrowid, terms[path]])

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        is_open = False
        try:
            database = self._connect()
            is_open = True
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
            database = sqlite3.connect(":memory:")  # without tables, so whatever is asked of it fails at once
        try:
            with closing(database):
                yield database
        except sqlite3.Error as error:
            if is_open:
                self._give_up(error)

    def _connect(self) -> sqlite3.Connection:
        self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._file.touch(0o600)
        return _with_tables(sqlite3.connect(self._file, timeout=_BUSY_SECONDS))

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


def _with_tables(database: sqlite3.Connection) -> sqlite3.Connection:
    try:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("PRAGMA secure_delete = ON")
        if not database.execute("PRAGMA user_version").fetchone()[0]:
            database.executescript(_SCHEMA)
    except sqlite3.Error:
        database.close()
        raise
    return database


def _origin_of(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT id FROM origin").fetchone()[0])


def _key(path: str) -> bytes:
    """A path as it is stored. It need not be valid Unicode."""
    return path.encode("utf-8", "surrogatepass")


def _terms_in(packed: bytes) -> str:
    return " ".join(map(str, Outline.unpack(packed).terms)) if packed else ""


def _drop_terms(database: sqlite3.Connection, path: str) -> None:
    """Take a file out of the table of terms, which keeps no text and so must be told what the file held."""
    for number, packed in database.execute("SELECT id, outline FROM files WHERE path = ?", [_key(path)]).fetchall():
        with suppress(zlib.error, TypeError):  # the terms of a damaged row stay, and lead nowhere
            database.execute(
                "INSERT INTO terms (terms, rowid, words) VALUES ('delete', ?, ?)", [number, _terms_in(packed)]
            )
