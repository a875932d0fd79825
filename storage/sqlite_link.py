"""The connection to a SQLite file, used so that the event loop never waits for a lock or for a sync to disk."""

import asyncio
import json
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from storage import sqlite_file
from storage.base import StoreError
from storage.stalls import Stalls

T = TypeVar("T")
Work = Callable[[sqlite3.Connection], T]

_FAILURES = (sqlite3.Error, OSError, json.JSONDecodeError)
_THREAD = "confer-sqlite"
_CHECKPOINT_ROWS = 600  # about as often as SQLite would by itself


class _NotBriefError(Exception):
    """The work belongs on the thread after all."""


class SqliteLink:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._db: sqlite3.Connection | None = None
        self._in_use = threading.Lock()
        self._thread = ThreadPoolExecutor(1, _THREAD)
        self._stalls = Stalls(sqlite_file.BUSY_SECONDS)
        self._checkpointed_at = 0

    async def run(self, work: Work[T]) -> T:
        """On the store's own thread, where it may take its time."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._wait_for, work, self._stalls.latest)

    async def run_brief(self, work: Work[T]) -> T:
        """On the spot if nothing is in the way, since a few rows take less time than a hop to the thread."""
        try:
            result = self._at_once(work)
        except (_NotBriefError, *_FAILURES):  # it was rolled back; the thread waits out a lock, or explains the fault
            return await self.run(work)
        await asyncio.sleep(0)  # or a loop of brief operations would starve other calls
        return result

    def leave_loop(self) -> None:
        """For brief work that turns out to be long: start it again on the thread, unless it is there already."""
        if not threading.current_thread().name.startswith(_THREAD):
            raise _NotBriefError

    def _at_once(self, work: Work[T]) -> T:
        if not self._in_use.acquire(blocking=False):
            raise _NotBriefError
        try:
            if self._db is None:
                raise _NotBriefError
            result = work(self._db)
            if self._db.total_changes - self._checkpointed_at > _CHECKPOINT_ROWS:
                self._checkpointed_at = self._db.total_changes
                self._thread.submit(self._wait_for, sqlite_file.checkpoint, self._stalls.latest)
            return result
        finally:
            self._in_use.release()

    def _wait_for(self, work: Work[T], known: StoreError | None) -> T:
        self._stalls.raise_since(known)
        with self._in_use:
            try:
                if self._db is None:
                    self._db, self._checkpointed_at = sqlite_file.connect(self._path, self._stalls.wait), 0
                with sqlite_file.patiently(self._db, self._stalls.wait):
                    return work(self._db)
            except _FAILURES as error:
                self._disconnect()  # so that a repaired or replaced file is opened afresh
                failure = sqlite_file.explain(error, self._path)
                if sqlite_file.code_of(error) == sqlite3.SQLITE_BUSY:
                    self._stalls.note(failure)
                raise failure from error

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    async def aclose(self) -> None:
        def close() -> None:
            with self._in_use:
                self._disconnect()

        await asyncio.get_running_loop().run_in_executor(self._thread, close)
        self._thread.shutdown()
