"""The default store: one SQLite file that many processes share."""

import asyncio
import json
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from storage import sqlite_file
from storage.base import Entry, LogInfo, Record, Store, StoreError, conflict, encode
from storage.sqlite_file import transaction
from storage.waiters import Waiters

T = TypeVar("T")

_LIVE = "(expires_at IS NULL OR expires_at > :now)"
_POLL_SECONDS = 0.015


def _between(prefix: str) -> dict[str, Any]:
    return {"low": prefix, "high": prefix + "\U0010ffff" * 2, "now": time.time()}


def _record(row: Any) -> Record:
    return Record(row[0], json.loads(row[1]), row[2], row[3])


class SqliteStore(Store):
    """All work happens on one thread of its own, so a locked file or slow disk never stalls the event loop."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._db: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1, "confer-sqlite")
        self._waiters = Waiters()
        self._watcher: asyncio.Task[None] | None = None

    async def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def connected() -> T:
            try:
                self._db = self._db or sqlite_file.connect(self._path)
                return work(self._db)
            except (sqlite3.Error, OSError) as error:
                self._disconnect()  # so that a repaired or replaced file is opened afresh
                raise sqlite_file.explain(error, self._path) from error

        return await asyncio.get_running_loop().run_in_executor(self._thread, connected)

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    async def append(self, log: str, values: Sequence[Any], *, ttl: float | None = None, create: bool = True) -> int:
        def work(db: sqlite3.Connection) -> int:
            encoded = [encode(value) for value in values]
            with transaction(db):
                now = time.time()
                row = db.execute("SELECT id, length, expires_at FROM logs WHERE name = ?", (log,)).fetchone()
                if row and row[2] is not None and row[2] <= now:
                    db.execute("DELETE FROM logs WHERE id = ?", (row[0],))
                    row = None
                number, before = row[:2] if row else (None, 0)
                if not encoded or not (row or create):
                    return int(before)
                state = (before + len(encoded), now, None if ttl is None else now + ttl)
                if row:
                    db.execute(
                        "UPDATE logs SET length = ?, updated_at = ?, expires_at = ? WHERE id = ?", (*state, number)
                    )
                else:
                    number = db.execute("INSERT INTO logs VALUES (NULL, ?, ?, ?, ?)", (log, *state)).lastrowid
                rows = [(number, seq, value) for seq, value in enumerate(encoded, before + 1)]
                db.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)
            return int(state[0])

        length = await self._run(work)
        self._waiters.wake(log)
        return length

    async def read(self, log: str, *, after: int = 0, limit: int | None = None) -> list[Entry]:
        query = (
            "SELECT seq, value FROM logs JOIN entries ON log = id"
            f" WHERE name = :log AND {_LIVE} AND seq > :after ORDER BY seq LIMIT :limit"
        )
        given = {"log": log, "now": time.time(), "after": after, "limit": -1 if limit is None else limit}
        return await self._run(lambda db: [Entry(seq, json.loads(value)) for seq, value in db.execute(query, given)])

    async def length(self, log: str) -> int:
        query = f"SELECT length FROM logs WHERE name = :log AND {_LIVE}"
        row = await self._run(lambda db: db.execute(query, {"log": log, "now": time.time()}).fetchone())
        return int(row[0]) if row else 0

    async def wait(self, log: str, *, after: int, timeout: float) -> int:
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch_other_processes())
        return await self._waiters.wait(log, self.length, after, timeout)

    async def _watch_other_processes(self) -> None:
        """SQLite has no notifications, but `data_version` moves whenever another connection commits."""
        seen = None
        while self._waiters:
            try:
                version = await self._run(lambda db: db.execute("PRAGMA data_version").fetchone())
            except StoreError:
                version = None  # the waiters will meet the error themselves
            if version is None or version != seen:
                self._waiters.wake()
            seen = version
            await asyncio.sleep(_POLL_SECONDS)

    async def logs(self, prefix: str) -> list[LogInfo]:
        query = (
            "SELECT name, length, updated_at, expires_at FROM logs"
            f" WHERE name >= :low AND name < :high AND {_LIVE} ORDER BY name"
        )
        return await self._run(lambda db: [LogInfo(*row) for row in db.execute(query, _between(prefix))])

    async def drop(self, log: str) -> bool:
        return await self._erase(f"DELETE FROM logs WHERE name = :name AND {_LIVE}", log)

    async def get(self, key: str) -> Record | None:
        query = f"SELECT key, value, version, expires_at FROM records WHERE key = :key AND {_LIVE}"
        found = await self._run(lambda db: list(map(_record, db.execute(query, {"key": key, "now": time.time()}))))
        return found[0] if found else None

    async def put(self, key: str, value: Any, *, ttl: float | None = None, version: int | None = None) -> int:
        def work(db: sqlite3.Connection) -> int:
            encoded = encode(value)
            with transaction(db):
                now = time.time()
                query = f"SELECT version FROM records WHERE key = :key AND {_LIVE}"
                (current,) = db.execute(query, {"key": key, "now": now}).fetchone() or (0,)
                if version is not None and version != current:
                    raise conflict(key)
                row = (key, current + 1, None if ttl is None else now + ttl, encoded)
                db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", row)
            return int(current + 1)

        return await self._run(work)

    async def delete(self, key: str) -> bool:
        return await self._erase(f"DELETE FROM records WHERE key = :name AND {_LIVE}", key)

    async def _erase(self, statement: str, name: str) -> bool:
        return await self._run(lambda db: db.execute(statement, {"name": name, "now": time.time()}).rowcount > 0)

    async def scan(self, prefix: str) -> list[Record]:
        query = (
            "SELECT key, value, version, expires_at FROM records"
            f" WHERE key >= :low AND key < :high AND {_LIVE} ORDER BY key"
        )
        return await self._run(lambda db: list(map(_record, db.execute(query, _between(prefix)))))

    async def sweep(self) -> None:
        def work(db: sqlite3.Connection) -> None:
            before = db.total_changes
            with transaction(db):
                db.execute("DELETE FROM logs WHERE expires_at <= ?", (time.time(),))
                db.execute("DELETE FROM records WHERE expires_at <= ?", (time.time(),))
            if db.total_changes > before:
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the write-ahead log holds copies too

        await self._run(work)

    async def aclose(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        await asyncio.get_running_loop().run_in_executor(self._thread, self._disconnect)
        self._thread.shutdown()
