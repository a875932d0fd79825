"""The store for replicas: a Redis server or cluster. redis.lua describes the layout."""

import asyncio
import hashlib
import json
import secrets
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from redis.exceptions import NoScriptError

from storage.base import Entry, LogInfo, Record, Store, StoreError, conflict, encode
from storage.redis_link import FAILURES, RedisLink
from storage.waiters import Waiters

KeyKind = Literal["log", "record"]

_SCRIPT = Path(__file__).with_suffix(".lua").read_text(encoding="utf-8")
_DIGEST = hashlib.sha1(_SCRIPT.encode(), usedforsecurity=False).hexdigest()
_CHANNEL = "confer:grew"
_CLUSTER_SHARDS = 16  # part of the format: it decides where a name is stored
_PAGE = 500  # Redis serves nobody else while a script runs
_SWEEP_PAGE = 50  # fewer, since Redis frees an expired value on the spot, whatever its size
_QUIET_SECONDS = 2.0


def _optional(number: float | None) -> str:
    return "" if number is None else repr(number)


def _head(text: str) -> tuple[float, float | None]:
    """Read the first item of a stored list: a record's version or a log's last update, then the expiry."""
    first, expires = text.split()
    return float(first), None if expires == "-" else float(expires)


def _record(key: str, head: str, value: Any) -> Record:
    version, expires_at = _head(head)
    return Record(key, value, int(version), expires_at)


class RedisStore(Store):
    """Does each operation as one Redis command, or one run of the Lua script, which makes it atomic."""

    def __init__(self, url: str) -> None:
        self._link = RedisLink(url)
        self._waiters = Waiters(self._listen)

    async def _shards(self, kind: KeyKind) -> list[str]:
        """The key prefix of each shard.

        The braces keep a shard's data and indexes on one node, where one script can change both.
        """
        count = _CLUSTER_SHARDS if await self._link.is_cluster() else 1
        return [f"confer:{{{number}}}:{kind}" for number in range(count)]

    async def _shard(self, kind: KeyKind, name: str) -> str:
        shards = await self._shards(kind)
        return shards[zlib.crc32(name.encode()) % len(shards)]

    async def _script(self, shard: str, name: str, *arguments: str | int, receipt: bool = False) -> Any:
        """Run the Lua script. With `receipt`, a repeat of this very call returns the first one's result."""
        keys = [f"{shard}-names", f"{shard}-due", f"{shard}:{name}"]
        if receipt:
            keys.append(f"{shard}-receipt:{secrets.token_hex(12)}")
        try:
            return await self._link.send("EVALSHA", _DIGEST, len(keys), *keys, *arguments)
        except NoScriptError:
            return await self._link.send("EVAL", _SCRIPT, len(keys), *keys, *arguments)

    async def _write(self, kind: KeyKind, name: str, operation: str, *arguments: str | int) -> int:
        return int(await self._script(await self._shard(kind, name), name, operation, name, *arguments, receipt=True))

    async def _list(self, kind: KeyKind, prefix: str) -> list[Any]:
        async def rows_of(shard: str) -> list[Any]:
            rows: list[Any] = []
            start = f"[{prefix}"
            while True:
                page, *last = await self._script(shard, "", "list", start, prefix, _PAGE, int(kind == "record"))
                rows += json.loads(page)
                if not last:
                    return rows
                start = f"({last[0].decode()}"

        found = await asyncio.gather(*map(rows_of, await self._shards(kind)))
        return sorted((row for rows in found for row in rows), key=lambda row: row[0])

    async def append(
        self, log: str, values: Sequence[Any], *, ttl: float | None = None, create: bool = True, at: float | None = None
    ) -> int:
        options = _optional(ttl), int(create), _optional(at), _CHANNEL
        return await self._write("log", log, "append", *options, *map(encode, values))

    async def read(self, log: str, *, after: int = 0, limit: int | None = None) -> list[Entry]:
        last = -1 if limit is None else after + limit
        values = json.loads(await self._script(await self._shard("log", log), log, "read", after + 1, last))
        return [Entry(seq, value) for seq, value in enumerate(values, after + 1)]

    async def length(self, log: str) -> int:
        key = f"{await self._shard('log', log)}:{log}"
        return max(0, int(await self._link.send("LLEN", key)) - 1)

    async def wait(self, log: str, *, after: int, timeout: float) -> int:
        return await self._waiters.wait(log, self.length, after, timeout)

    async def _listen(self) -> None:
        """Wake waiters when their logs grow, through one subscription for all of them.

        Redis delivers at most once, so after any gap all of them look again.
        """
        while self._waiters:
            with suppress(StoreError, *FAILURES):
                async with (await self._link.client()).pubsub() as subscription:
                    await self._relay(subscription)
                    continue
            self._waiters.wake()
            await asyncio.sleep(0.25)

    async def _relay(self, subscription: Any) -> None:
        while self._waiters:
            # Subscribing again after a silence tests the connection: one that died cannot confirm it.
            async with asyncio.timeout(_QUIET_SECONDS):
                await subscription.subscribe(_CHANNEL)
                message = await subscription.get_message(timeout=None)
            while message:
                log = message["data"].decode(errors="replace") if message["type"] == "message" else None
                self._waiters.wake(log)
                message = await subscription.get_message(timeout=_QUIET_SECONDS)

    async def logs(self, prefix: str) -> list[LogInfo]:
        return [LogInfo(name, length, *_head(head)) for name, head, length in await self._list("log", prefix)]

    async def drop(self, log: str) -> bool:
        return bool(await self._write("log", log, "erase"))

    async def get(self, key: str) -> Record | None:
        stored = f"{await self._shard('record', key)}:{key}"
        found = await self._link.send("LRANGE", stored, 0, 1)
        return _record(key, found[0].decode(), json.loads(found[1])) if found else None

    async def put(self, key: str, value: Any, *, ttl: float | None = None, version: int | None = None) -> int:
        written = await self._write("record", key, "put", _optional(ttl), _optional(version), encode(value))
        if not written:
            raise conflict(key)
        return written

    async def delete(self, key: str) -> bool:
        return bool(await self._write("record", key, "erase"))

    async def scan(self, prefix: str) -> list[Record]:
        return [_record(*row) for row in await self._list("record", prefix)]

    async def sweep(self) -> None:
        for shard in [*await self._shards("log"), *await self._shards("record")]:
            while await self._script(shard, "", "sweep", _SWEEP_PAGE) == _SWEEP_PAGE:
                pass

    async def aclose(self) -> None:
        await self._waiters.aclose()
        await self._link.aclose()
