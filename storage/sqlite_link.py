"""The connection to a SQLite file, and where each operation on it runs.

Small reads and writes run on the event loop, and hold it up for that moment. Large ones, waits for a lock and
checkpoints go to a thread. Sending them all there adds 7% to the CPU time of a chat, and 25% to that of a message.
"""

import asyncio
import json
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from storage import sqlite_file
from storage.base import StoreError
from storage.stalls import Stalls

T = TypeVar("T")
SqlOperation = Callable[[sqlite3.Connection], T]

_FAILURES = (sqlite3.Error, OSError, json.JSONDecodeError)
_THREAD = "confer-sqlite"
_CHECKPOINT_ROWS = 600  # about as often as SQLite would by itself
_GIVE_WAY_SECONDS = 0.25


class _NotBriefError(Exception):
    """The work belongs on the thread after all."""


class _LockedError(Exception):
    """Maintenance found another writer at work."""


class SqliteLink:
    """Runs operations on one connection, one at a time, and turns every failure into a StoreError."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._db: sqlite3.Connection | None = None
        self._thread = ThreadPoolExecutor(1, _THREAD)
        self._queued: set[Future[Any]] = set()  # while there are any, the connection is the thread's alone
        self._stalls = Stalls(sqlite_file.BUSY_SECONDS)
        self._checkpointed_at = 0

    async def run(self, work: SqlOperation[T]) -> T:
        """Run the work on the store's own thread, where it may take its time."""
        return await asyncio.wrap_future(self._queue(self._run_on_thread, work, self._stalls.latest))

    async def run_brief(self, work: SqlOperation[T]) -> T:
        """Run the work on the event loop if nothing is in the way, and otherwise on the thread."""
        db = self._db
        if db and not self._queued:
            # What fails here is rolled back. The thread then waits out the lock, or explains the fault.
            with suppress(_NotBriefError, *_FAILURES):
                result = work(db)
                if db.total_changes - self._checkpointed_at > _CHECKPOINT_ROWS:
                    self._checkpointed_at = db.total_changes
                    self._queue(self._run_on_thread, sqlite_file.checkpoint, self._stalls.latest)
                await asyncio.sleep(0)  # or a loop of brief operations would starve other calls
                return result
        return await self.run(work)

    async def maintain(self, one_slice: SqlOperation[bool]) -> None:
        """Repeat a short write while it returns True, giving way to every other writer, here or in another process."""
        progressed_at = time.monotonic()
        more = True
        while more:
            started = time.monotonic()
            try:
                more = await self.run(partial(_unless_locked, one_slice))
            except _LockedError as locked:
                if started - progressed_at > sqlite_file.BUSY_SECONDS:
                    raise sqlite_file.explain(locked.args[0], self._path) from None
                await asyncio.sleep(_GIVE_WAY_SECONDS)
                continue
            progressed_at = time.monotonic()
            if more:
                # SQLite has no queue: a waiting writer looks now and then, so the lock must be free half the time.
                await asyncio.sleep(min(progressed_at - started, _GIVE_WAY_SECONDS))

    def leave_loop(self) -> None:
        """Restart brief work that turns out to be long on the thread, unless it is there already."""
        if not threading.current_thread().name.startswith(_THREAD):
            raise _NotBriefError

    def _queue(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        future = self._thread.submit(function, *arguments)
        self._queued.add(future)
        future.add_done_callback(self._queued.discard)
        return future

    def _run_on_thread(self, work: SqlOperation[T], known: StoreError | None) -> T:
        """Do the work on the thread, connecting and waiting for locks as needed."""
        self._stalls.raise_since(known)
        try:
            if self._db is None:
                self._db = sqlite_file.connect(self._path, self._stalls.wait)
                self._checkpointed_at = 0
            changes = self._db.total_changes
            with sqlite_file.waiting_for_locks(self._db, self._stalls.wait):
                result = work(self._db)
        except _FAILURES as error:
            self._disconnect()  # so that a repaired or replaced file is opened afresh
            failure = sqlite_file.explain(error, self._path)
            if sqlite_file.code_of(error) == sqlite3.SQLITE_BUSY:
                self._stalls.note(failure)
            raise failure from error
        if self._db.total_changes > changes:
            self._stalls.clear()  # the lock is free again, so the next one gets the whole wait
        return result

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    async def aclose(self) -> None:
        await asyncio.wrap_future(self._queue(self._disconnect))
        self._thread.shutdown()


def _unless_locked(work: SqlOperation[T], db: sqlite3.Connection) -> T:
    """Do the work, or raise _LockedError at once if another writer has the lock.

    Waiting would hold up this process's own calls, which queue on the same thread.
    """
    db.execute("PRAGMA busy_timeout = 0")
    try:
        return work(db)
    except sqlite3.OperationalError as error:
        if sqlite_file.code_of(error) == sqlite3.SQLITE_BUSY:
            raise _LockedError(error) from None
        raise
