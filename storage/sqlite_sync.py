"""Forcing SQLite's journal onto the disk soon after a write, so that a power cut loses no more than a moment.

SQLite could do so at every commit, but each call would then wait for the disk several times.
"""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

_DELAY_SECONDS = 0.4


class JournalSync:
    """Syncs the write-ahead log to disk shortly after a write, in a worker thread."""

    def __init__(self, database: Path) -> None:
        # SQLite locks the other two files. Closing one of those here would silently release its locks.
        self._journal = Path(f"{database}-wal")
        self._timer: asyncio.TimerHandle | None = None

    def soon(self) -> None:
        """Sync in a moment, off the event loop, together with whatever else is written by then."""
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_DELAY_SECONDS, self._start)

    async def aclose(self) -> None:
        """Do now the sync that is still due."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
            await asyncio.to_thread(self._sync)

    def _start(self) -> None:
        self._timer = None
        asyncio.get_running_loop().run_in_executor(None, self._sync)

    def _sync(self) -> None:
        # An absent journal has been moved into the database, which SQLite syncs itself.
        with suppress(OSError), self._journal.open("r+b") as journal:
            os.fsync(journal.fileno())
