"""A provider's own list of models: kept on disk, renewed in the background, and rarely waited for."""

import asyncio
import hashlib
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from foundation.errors import ConferError
from providers.http.discovery import ModelListing
from providers.http.endpoint import Endpoint
from providers.types import TransientError

_WAIT_SECONDS = 5
_FETCH_SECONDS = 20
_LOCAL_SECONDS = 60  # local models come and go, and a restart can change their window
_CLOUD_SECONDS = 24 * 3600
_REFUSED_SECONDS = 300


class LiveList:
    """Holds the latest list of one endpoint's models, and fetches a new one when that is due."""

    def __init__(self, endpoint: Endpoint, folder: Path, fetch: Callable[[], Awaitable[ModelListing]]) -> None:
        """Start from the copy on disk, if there is one. Blocks."""
        self.listing: ModelListing | None = None
        self.problem: ConferError | None = None  # why the last fetch failed
        self._endpoint = endpoint
        self._fetch = fetch
        self._lifetime = _LOCAL_SECONDS if endpoint.vendor.custom and endpoint.local else _CLOUD_SECONDS
        account = hashlib.sha256(f"{endpoint.url} {endpoint.key}".encode()).hexdigest()[:16]
        self._file = folder / "models" / f"{endpoint.vendor.name}-{account}.json"
        self._due = 0.0
        self._task: asyncio.Task[None] | None = None
        self._wait_until = 0.0
        self._is_closed = False
        self.usable = False  # without waiting for a fetch
        with suppress(OSError, ValueError):  # missing, damaged, or from another version
            self.listing = ModelListing.model_validate_json(self._file.read_bytes())
            # A local server's old list only keeps its names from going to the cloud while it is down.
            if self._lifetime == _CLOUD_SECONDS:
                self._due = self._file.stat().st_mtime + self._lifetime
                self.usable = True

    def renew(self, *, now: bool = False) -> None:
        """Start a fetch if one is due."""
        if self._task is None and not self._is_closed and (now or time.time() >= self._due):
            self._task = asyncio.create_task(self._renew())
            self._wait_until = time.monotonic() + _WAIT_SECONDS

    async def settle(self, *, fully: bool = False) -> None:
        """Wait for a fetch that is under way: for its first few seconds, or `fully`."""
        if self._task:
            await asyncio.wait([self._task], timeout=None if fully else self._wait_until - time.monotonic())

    async def aclose(self) -> None:
        self._is_closed = True  # a warm-up that is still under way may ask again
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _renew(self) -> None:
        started = time.time()
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                self.listing = await self._fetch()
                self.problem = None
            self._due = started + self._lifetime
            self.usable = True
            await asyncio.to_thread(self._save, self.listing)
        except TimeoutError:
            where = self._endpoint
            self.problem = TransientError(f"{where.address} gave no list of models in time. Check {where.variable}.")
            self._due = time.time() + _REFUSED_SECONDS
        except ConferError as error:
            self.problem = error
            # A server that is not up yet fails at once, so it is cheap to ask again soon.
            pause = 10 * (time.time() - started) if isinstance(error, TransientError) else _REFUSED_SECONDS
            self._due = time.time() + pause
        finally:
            self._task = None

    def _save(self, listing: ModelListing) -> None:
        with suppress(OSError):  # a cache that cannot be written only costs a fetch
            self._file.parent.mkdir(parents=True, exist_ok=True)
            draft = self._file.with_suffix(f".{os.getpid()}")
            draft.write_text(listing.model_dump_json(exclude_unset=True), encoding="utf-8")
            draft.replace(self._file)
