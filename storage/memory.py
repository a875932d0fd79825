"""A store that lasts as long as its process."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from storage.base import Entry, LogInfo, Record, Store, conflict, encode
from storage.waiters import Waiters


@dataclass
class _Item:
    """A log, or a record (whose one value is replaced)."""

    values: list[str] = field(default_factory=list)
    version: int = 0
    updated_at: float = 0
    expires_at: float | None = None

    def touch(self, ttl: float | None, at: float | None = None) -> None:
        self.version += 1
        self.updated_at = time.time() if at is None else at
        self.expires_at = None if ttl is None else time.time() + ttl


def _live(items: dict[str, _Item], name: str) -> _Item | None:
    """The item of that name, unless it has expired, in which case it is erased."""
    item = items.get(name)
    if item and item.expires_at is not None and item.expires_at <= time.time():
        del items[name]
        return None
    return item


def _matching(items: dict[str, _Item], prefix: str) -> list[tuple[str, _Item]]:
    names = sorted(name for name in items if name.startswith(prefix))
    return [(name, items[name]) for name in names if _live(items, name)]


def _record(key: str, item: _Item) -> Record:
    return Record(key, json.loads(item.values[0]), item.version, item.expires_at)


class MemoryStore(Store):
    """Keeps everything in dictionaries, as JSON, so that it gives the same results as the other stores."""

    def __init__(self) -> None:
        self._logs: dict[str, _Item] = {}
        self._records: dict[str, _Item] = {}
        self._waiters = Waiters()

    async def append(
        self, log: str, values: Sequence[Any], *, ttl: float | None = None, create: bool = True, at: float | None = None
    ) -> int:
        encoded = [encode(value) for value in values]
        item = _live(self._logs, log)
        if not encoded or not (item or create):
            return len(item.values) if item else 0
        item = self._logs.setdefault(log, _Item())
        item.values += encoded
        item.touch(ttl, at)
        self._waiters.wake(log)
        return len(item.values)

    async def read(self, log: str, *, after: int = 0, limit: int | None = None) -> list[Entry]:
        item = _live(self._logs, log)
        values = item.values[after : None if limit is None else after + limit] if item else []
        return [Entry(seq, json.loads(value)) for seq, value in enumerate(values, after + 1)]

    async def length(self, log: str) -> int:
        item = _live(self._logs, log)
        return len(item.values) if item else 0

    async def wait(self, log: str, *, after: int, timeout: float) -> int:
        return await self._waiters.wait(log, self.length, after, timeout)

    async def logs(self, prefix: str) -> list[LogInfo]:
        found = _matching(self._logs, prefix)
        return [LogInfo(name, len(item.values), item.updated_at, item.expires_at) for name, item in found]

    async def drop(self, log: str) -> bool:
        return bool(_live(self._logs, log) and self._logs.pop(log))

    async def get(self, key: str) -> Record | None:
        item = _live(self._records, key)
        return _record(key, item) if item else None

    async def put(self, key: str, value: Any, *, ttl: float | None = None, version: int | None = None) -> int:
        item = _live(self._records, key) or _Item()
        if version is not None and version != item.version:
            raise conflict(key)
        item.values = [encode(value)]
        item.touch(ttl)
        self._records[key] = item
        return item.version

    async def delete(self, key: str) -> bool:
        return bool(_live(self._records, key) and self._records.pop(key))

    async def scan(self, prefix: str) -> list[Record]:
        return [_record(key, item) for key, item in _matching(self._records, prefix)]

    async def sweep(self) -> None:
        _matching(self._logs, "")
        _matching(self._records, "")

    async def aclose(self) -> None:
        """There is nothing to release."""
