"""Which threads a caller may find without knowing their ids."""

import asyncio
import time
from contextlib import suppress
from urllib.parse import quote

from cachetools import FIFOCache

from conversation.caller import Caller
from conversation.threads import LOG_PREFIX, Thread
from storage.base import LogInfo, Store, StoreError

_MEMBERSHIP_SECONDS = 400 * 86400
_RENEW_SECONDS = 3600
_REMEMBERED = 50_000


def thread_id_of(log: LogInfo) -> str:
    return log.name.removeprefix(LOG_PREFIX)


class ThreadMembership:
    """Records which sessions a remote caller has joined, and lists the threads that it may find."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._joined: FIFOCache[str, float] = FIFOCache(_REMEMBERED)
        self._creators: FIFOCache[str, str] = FIFOCache(_REMEMBERED)

    async def join(self, thread: Thread, caller: Caller) -> None:
        """Note that the caller was given this session's id. Reading goes on even if the store takes no writes."""
        key = _memberships(caller) + thread.id
        if not caller.owns(thread.created_by) and self._joined.get(key, 0) < time.time() - _RENEW_SECONDS:
            with suppress(StoreError):
                await self._store.put(key, thread.id, ttl=_MEMBERSHIP_SECONDS)
                self._joined[key] = time.time()

    async def logs(self, caller: Caller, id_prefix: str = "") -> list[LogInfo]:
        """The caller's own threads and the sessions that it joined, most recently written first."""
        logs = await self._store.logs(LOG_PREFIX + id_prefix)
        if caller.remote:
            joined = {record.value for record in await self._store.scan(_memberships(caller))}
            creators = {log.name: self._creators[log.name] for log in logs if log.name in self._creators}
            unknown = [log.name for log in logs if log.name not in creators]
            for start in range(0, len(unknown), 100):
                batch = unknown[start : start + 100]
                creators.update(zip(batch, await asyncio.gather(*map(self._creator, batch)), strict=True))
            logs = [log for log in logs if thread_id_of(log) in joined or caller.owns(creators[log.name])]
        return sorted(logs, key=lambda log: log.updated_at, reverse=True)

    async def _creator(self, log: str) -> str:
        for header in await self._store.read(log, limit=1):
            self._creators[log] = header.value["created_by"]
        return self._creators.get(log, "")


def _memberships(caller: Caller) -> str:
    return f"member/{quote(caller.name, safe='')}/"
