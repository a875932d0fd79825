"""The store interface: append-only logs and versioned records, both holding JSON."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Final, NamedTuple
from weakref import WeakValueDictionary

from foundation.errors import ConferError

FORMAT_VERSION: Final = 2


class StoreError(ConferError):
    """The store cannot be reached, read or written."""

    code = "STORE_UNAVAILABLE"


class ConflictError(ConferError):
    """A record's version is not the one that the writer expected."""

    code = "CONFLICT"


class Entry(NamedTuple):
    """One value of a log, with its sequence number."""

    seq: int
    value: Any


class LogInfo(NamedTuple):
    """A log's name, length and times, without its entries."""

    name: str
    length: int
    updated_at: float
    expires_at: float | None


class Record(NamedTuple):
    """A value under a key. Its version counts the writes, so that a writer can notice another."""

    key: str
    value: Any
    version: int
    expires_at: float | None


class Store(ABC):
    """What a back end provides: append-only logs and versioned records.

    Every operation is atomic, also between processes, and raises StoreError when the back end fails. Logs and records
    have separate names. `ttl` is in seconds from now, and None is for ever; each write replaces the previous one's.
    What has expired is absent to every operation. A store connects on first use.
    """

    files: tuple[Path, ...] = ()  # where it keeps data on this machine, which no tool may read

    @abstractmethod
    async def append(
        self, log: str, values: Sequence[Any], *, ttl: float | None = None, create: bool = True, at: float | None = None
    ) -> int:
        """Add all the values or none, and return the last one's sequence number. The first is 1.

        With `create=False`, an absent log stays absent and the result is 0. `at` backdates a copy's
        `updated_at`. Adding no values changes nothing.
        """

    @abstractmethod
    async def read(self, log: str, *, after: int = 0, limit: int | None = None) -> list[Entry]:
        """Entries with a sequence number above `after`, oldest first."""

    @abstractmethod
    async def length(self, log: str) -> int:
        """The number of entries, which is 0 for an absent log."""

    @abstractmethod
    async def wait(self, log: str, *, after: int, timeout: float) -> int:
        """The log's length, as soon as it exceeds `after` or when the time is up."""

    @abstractmethod
    async def logs(self, prefix: str) -> list[LogInfo]:
        """Logs whose name starts with the literal prefix, by name."""

    @abstractmethod
    async def drop(self, log: str) -> bool:
        """Erase a log. Returns whether it existed."""

    @abstractmethod
    async def get(self, key: str) -> Record | None:
        """The record, or None if it is absent."""

    @abstractmethod
    async def put(self, key: str, value: Any, *, ttl: float | None = None, version: int | None = None) -> int:
        """Write a record and return its version, which starts at 1.

        With `version`, raise ConflictError unless that is the current one; 0 means absent.
        """

    @abstractmethod
    async def delete(self, key: str) -> bool:
        """Erase a record. Returns whether it existed."""

    @abstractmethod
    async def scan(self, prefix: str) -> list[Record]:
        """Records whose key starts with the literal prefix, by key."""

    @abstractmethod
    async def sweep(self) -> None:
        """Erase what has expired."""

    @abstractmethod
    async def aclose(self) -> None:
        """Release connections, threads and tasks."""

    async def update(self, key: str, change: Callable[[Any], Any], *, ttl: float | None = None) -> Any:
        """Replace a record's value (None if absent) by `change(value)`, which runs again if another writer wins."""
        # One process's writers queue: if they raced, the attempts would grow with the square of their number.
        async with self._updating.setdefault(key, asyncio.Lock()):
            while True:
                record = await self.get(key)
                value = change(record.value if record else None)
                try:
                    await self.put(key, value, ttl=ttl, version=record.version if record else 0)
                except ConflictError:
                    continue
                return value

    @cached_property
    def _updating(self) -> WeakValueDictionary[str, asyncio.Lock]:
        return WeakValueDictionary()


def encode(value: Any) -> str:
    """The value as ASCII JSON, in which NULs and lone surrogates survive every back end."""
    return json.dumps(value, separators=(",", ":"))


def newer_format(store: object, version: object) -> StoreError:
    """The error for a store that a newer Confer wrote."""
    return StoreError(f"{store} has format {version}, from a newer Confer, and was left alone. Upgrade Confer.")


def conflict(key: str) -> ConflictError:
    """The error for a write whose expected version was not the current one."""
    return ConflictError(f"Another writer changed {key} first. Read it again and retry.")
