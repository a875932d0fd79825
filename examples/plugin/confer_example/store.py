"""A store inside another, so that several teams can share one: `prefixed://TEAM/redis://host`."""

from collections.abc import Sequence
from typing import Any

from tools.plugin import ConferError, Entry, LogInfo, Record, Store, open_store


class PrefixedStore(Store):
    def __init__(self, url: str) -> None:
        team, _, inner = url.partition("://")[2].partition("/")
        if not (team and inner):
            raise ConferError("Write CONFER_STORE as prefixed://TEAM/URL.")
        self._prefix, self._inner = f"{team}/", open_store(inner)
        self.files = self._inner.files

    async def append(self, log: str, values: Sequence[Any], **options: Any) -> int:
        return await self._inner.append(self._prefix + log, values, **options)

    async def read(self, log: str, **options: Any) -> list[Entry]:
        return await self._inner.read(self._prefix + log, **options)

    async def length(self, log: str) -> int:
        return await self._inner.length(self._prefix + log)

    async def wait(self, log: str, *, after: int, timeout: float) -> int:
        return await self._inner.wait(self._prefix + log, after=after, timeout=timeout)

    async def logs(self, prefix: str) -> list[LogInfo]:
        found = await self._inner.logs(self._prefix + prefix)
        return [log._replace(name=log.name.removeprefix(self._prefix)) for log in found]

    async def drop(self, log: str) -> bool:
        return await self._inner.drop(self._prefix + log)

    async def get(self, key: str) -> Record | None:
        record = await self._inner.get(self._prefix + key)
        return record._replace(key=key) if record else None

    async def put(self, key: str, value: Any, **options: Any) -> int:
        return await self._inner.put(self._prefix + key, value, **options)

    async def delete(self, key: str) -> bool:
        return await self._inner.delete(self._prefix + key)

    async def scan(self, prefix: str) -> list[Record]:
        found = await self._inner.scan(self._prefix + prefix)
        return [record._replace(key=record.key.removeprefix(self._prefix)) for record in found]

    async def sweep(self) -> None:
        await self._inner.sweep()

    async def aclose(self) -> None:
        await self._inner.aclose()
