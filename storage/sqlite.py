"""The default store: one SQLite file that many processes share."""

import asyncio
import json
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from storage import sqlite_erasing, sqlite_file, sqlite_shrinking
from storage.base import Entry, LogInfo, Record, Store, StoreError, conflict, encode
from storage.sqlite_file import transaction
from storage.sqlite_link import SqliteLink, SqlOperation
from storage.sqlite_sync import JournalSync
from storage.waiters import Waiters

_LIVE = "(expires_at IS NULL OR expires_at > :now)"
_POLL_SECONDS = 0.015
_JOURNAL_ATTEMPTS = 10  # after these, a reader that still holds the journal leaves it to the next sweep
_JOURNAL_PAUSE_SECONDS = 0.1


def _is_brief(rows: int, size: int) -> bool:
    """Whether so little is read or written that it may be done on the event loop."""
    return rows <= 100 and size <= 100_000


def _between(prefix: str) -> dict[str, Any]:
    """The query parameters that select the live names with a prefix."""
    return {"low": prefix, "high": prefix.encode() + b"\xff", "now": time.time()}  # no UTF-8 text has that byte


def _record(row: Any) -> Record:
    return Record(row[0], json.loads(row[1]), row[2], row[3])


class SqliteStore(Store):
    """Does each operation as one SQLite transaction."""

    def __init__(self, path: Path) -> None:
        self.files = tuple(Path(f"{path}{suffix}") for suffix in ("", "-wal", "-shm"))
        self._link = SqliteLink(path)
        self._sync = JournalSync(path)
        self._waiters = Waiters(self._watch_other_processes)

    async def _write(self, work: SqlOperation[int], encoded: list[str]) -> int:
        brief = _is_brief(len(encoded), sum(map(len, encoded)))
        run = self._link.run_brief if brief else self._link.run
        try:
            return await run(work)
        finally:
            self._sync.soon()

    async def append(
        self, log: str, values: Sequence[Any], *, ttl: float | None = None, create: bool = True, at: float | None = None
    ) -> int:
        encoded = [encode(value) for value in values]

        def work(db: sqlite3.Connection) -> int:
            with transaction(db):
                now = time.time()
                row = db.execute("SELECT id, length, expires_at FROM logs WHERE name = ?", (log,)).fetchone()
                if row and row[2] is not None and row[2] <= now:
                    sqlite_erasing.retire(db, row[0])
                    row = None
                log_id, before = row[:2] if row else (None, 0)
                if not encoded or not (row or create):
                    return int(before)
                state = (before + len(encoded), now if at is None else at, None if ttl is None else now + ttl)
                if row:
                    db.execute(
                        "UPDATE logs SET length = ?, updated_at = ?, expires_at = ? WHERE id = ?", (*state, log_id)
                    )
                else:
                    log_id = db.execute("INSERT INTO logs VALUES (NULL, ?, ?, ?, ?)", (log, *state)).lastrowid
                rows = [(log_id, seq, value) for seq, value in enumerate(encoded, before + 1)]
                db.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)
            return int(state[0])

        try:
            return await self._write(work, encoded)
        finally:
            self._waiters.wake(log)  # if this task was cancelled, the write may still go through

    async def read(self, log: str, *, after: int = 0, limit: int | None = None) -> list[Entry]:
        query = (
            "SELECT value FROM logs JOIN entries ON log = id"
            f" WHERE name = :log AND {_LIVE} AND seq > :after ORDER BY seq LIMIT :limit"
        )
        given = {"log": log, "now": time.time(), "after": after, "limit": -1 if limit is None else limit}

        def work(db: sqlite3.Connection) -> list[Entry]:
            texts = []
            size = 0
            with closing(db.execute(query, given)) as rows:
                for (text,) in rows:
                    texts.append(text)
                    size += len(text)
                    if not _is_brief(len(texts), size):
                        self._link.leave_loop()
            return [Entry(seq, json.loads(text)) for seq, text in enumerate(texts, after + 1)]

        return await self._link.run_brief(work)

    async def length(self, log: str) -> int:
        query = f"SELECT length FROM logs WHERE name = :log AND {_LIVE}"
        row = await self._link.run_brief(lambda db: db.execute(query, {"log": log, "now": time.time()}).fetchone())
        return int(row[0]) if row else 0

    async def wait(self, log: str, *, after: int, timeout: float) -> int:
        return await self._waiters.wait(log, self.length, after, timeout)

    async def _watch_other_processes(self) -> None:
        """Wake the waiters whose logs another process has changed.

        SQLite has no notifications, but `data_version` moves whenever another connection commits.
        """
        version: object = None
        states: dict[str, object] = {}

        def changed(db: sqlite3.Connection, logs: list[str]) -> list[str]:
            nonlocal version, states
            before = version
            version = (db, db.execute("PRAGMA data_version").fetchone())
            if version == before:
                return []
            query = "SELECT length, updated_at FROM logs WHERE name = ?"
            earlier = states
            states = {log: db.execute(query, (log,)).fetchone() for log in logs}
            return [log for log in logs if states[log] != earlier.get(log)]

        while self._waiters:
            try:
                for log in await self._link.run_brief(lambda db: changed(db, self._waiters.logs)):
                    self._waiters.wake(log)
            except StoreError:
                self._waiters.wake()  # to meet the error themselves
            await asyncio.sleep(_POLL_SECONDS)

    async def logs(self, prefix: str) -> list[LogInfo]:
        query = (
            "SELECT name, length, updated_at, expires_at FROM logs"
            f" WHERE name >= :low AND name < CAST(:high AS TEXT) AND {_LIVE} ORDER BY name"
        )
        return await self._link.run(lambda db: [LogInfo(*row) for row in db.execute(query, _between(prefix))])

    async def drop(self, log: str) -> bool:
        def retire(db: sqlite3.Connection) -> int | None:
            with transaction(db):
                query = f"SELECT id FROM logs WHERE name = :log AND {_LIVE}"
                row = db.execute(query, {"log": log, "now": time.time()}).fetchone()
                if row:
                    sqlite_erasing.retire(db, row[0])
            return int(row[0]) if row else None

        log_id = await self._link.run(retire)
        if log_id is None:
            return False
        await self._link.maintain(lambda db: sqlite_erasing.erase_retired(db, log_id))
        return True

    async def get(self, key: str) -> Record | None:
        query = f"SELECT key, value, version, expires_at FROM records WHERE key = :key AND {_LIVE}"

        def work(db: sqlite3.Connection) -> Record | None:
            row = db.execute(query, {"key": key, "now": time.time()}).fetchone()
            return _record(row) if row else None

        return await self._link.run_brief(work)

    async def put(self, key: str, value: Any, *, ttl: float | None = None, version: int | None = None) -> int:
        encoded = encode(value)

        def work(db: sqlite3.Connection) -> int:
            with transaction(db):
                now = time.time()
                query = f"SELECT version FROM records WHERE key = :key AND {_LIVE}"
                (current,) = db.execute(query, {"key": key, "now": now}).fetchone() or (0,)
                if version is not None and version != current:
                    raise conflict(key)
                row = (key, current + 1, None if ttl is None else now + ttl, encoded)
                db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", row)
            return int(current + 1)

        return await self._write(work, [encoded])

    async def delete(self, key: str) -> bool:
        statement = f"DELETE FROM records WHERE key = :key AND {_LIVE}"
        return await self._link.run(lambda db: db.execute(statement, {"key": key, "now": time.time()}).rowcount > 0)

    async def scan(self, prefix: str) -> list[Record]:
        query = (
            "SELECT key, value, version, expires_at FROM records"
            f" WHERE key >= :low AND key < CAST(:high AS TEXT) AND {_LIVE} ORDER BY key"
        )
        return await self._link.run(lambda db: list(map(_record, db.execute(query, _between(prefix)))))

    async def sweep(self) -> None:
        await self._link.maintain(sqlite_erasing.erase_expired)
        with suppress(StoreError):  # shrinking can need room that the disk lacks, and the erasing must still finish
            await self._link.maintain(sqlite_shrinking.shrink)
        for _ in range(_JOURNAL_ATTEMPTS):
            if await self._link.run(sqlite_file.empty_journal):
                return
            await asyncio.sleep(_JOURNAL_PAUSE_SECONDS)

    async def aclose(self) -> None:
        await self._waiters.aclose()
        await self._link.aclose()
        await self._sync.aclose()
