"""The store as a replayed review sees it: the user's money and prompts, and none of their memory."""

from collections.abc import Sequence
from typing import Any

from accounting.budget import HOLDS_KEY
from accounting.ledger import DAY_PREFIX, UNFINISHED_PREFIX
from consultation.cache import ANSWER_PREFIX
from consultation.system_prompts import PROMPTS_PREFIX
from storage.base import Entry, LogInfo, Record, Store
from storage.memory import MemoryStore

# A list of what passes, so that any new kind of memory is kept out without a change here.
_SHARED = (DAY_PREFIX, UNFINISHED_PREFIX, HOLDS_KEY, PROMPTS_PREFIX)


class SealedStore(Store):
    """Passes on spend, holds and prompts, and keeps the rest in a memory that starts empty.

    Dismissals, rules and notes may have been written after the bug was known, so a replay must not read them. Its own
    threads and findings are about old code, so they must not join the user's. Cached answers are kept in the user's
    store under `answers_prefix`, so that a review that was cut short does not pay for them again.
    """

    def __init__(self, real: Store, answers_prefix: str) -> None:
        self.files = real.files
        self._real = real
        self._own = MemoryStore()
        self._answers_prefix = answers_prefix

    def _store_of(self, name: str) -> Store:
        return self._real if name.startswith(_SHARED) else self._own

    async def append(
        self, log: str, values: Sequence[Any], *, ttl: float | None = None, create: bool = True, at: float | None = None
    ) -> int:
        return await self._store_of(log).append(log, values, ttl=ttl, create=create, at=at)

    async def read(self, log: str, *, after: int = 0, limit: int | None = None) -> list[Entry]:
        return await self._store_of(log).read(log, after=after, limit=limit)

    async def length(self, log: str) -> int:
        return await self._store_of(log).length(log)

    async def wait(self, log: str, *, after: int, timeout: float) -> int:
        return await self._store_of(log).wait(log, after=after, timeout=timeout)

    async def logs(self, prefix: str) -> list[LogInfo]:
        return await self._store_of(prefix).logs(prefix)

    async def drop(self, log: str) -> bool:
        return await self._store_of(log).drop(log)

    async def get(self, key: str) -> Record | None:
        if key.startswith(ANSWER_PREFIX):
            return await self._real.get(self._answers_prefix + key)
        return await self._store_of(key).get(key)

    async def put(self, key: str, value: Any, *, ttl: float | None = None, version: int | None = None) -> int:
        if key.startswith(ANSWER_PREFIX):
            return await self._real.put(self._answers_prefix + key, value, ttl=ttl, version=version)
        return await self._store_of(key).put(key, value, ttl=ttl, version=version)

    async def delete(self, key: str) -> bool:
        return await self._store_of(key).delete(key)

    async def scan(self, prefix: str) -> list[Record]:
        return await self._store_of(prefix).scan(prefix)

    async def sweep(self) -> None:
        await self._own.sweep()

    async def aclose(self) -> None:
        """Drop the memory. The user's store stays open for its owner."""
        await self._own.aclose()
