"""The connection to a Redis server or cluster: bounded, quick to fail, and healing by itself."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from conf.errors import ConfigError
from storage.base import FORMAT_VERSION, StoreError, newer_format

T = TypeVar("T")

FAILURES = (exceptions.RedisError, exceptions.RedisClusterException, OSError)
_FORMAT_KEY = "confer:format"
_CONNECTIONS = 16
_URL_FORM = "Write it as redis://[USER:PASSWORD@]HOST[:PORT][/DB], with the password percent-encoded."


class RedisLink:
    def __init__(self, url: str) -> None:
        self._url = url[:6].lower() + url[6:]
        self._place, self._password = _examine(self._url)
        self._client: Any = None
        self._connecting = asyncio.Lock()
        self._turns = asyncio.Semaphore(_CONNECTIONS)
        self._outage: StoreError | None = None

    async def client(self) -> Any:
        if self._client is None:
            known = self._outage
            async with self._connecting:
                self._share_outage(known)
                try:
                    self._client = self._client or await self._connect()
                except FAILURES as error:
                    raise self._explain(error) from None
        return self._client

    async def run(self, work: Callable[[Any], Awaitable[T]]) -> T:
        """`work` runs again if its connection breaks, so it must be safe to repeat."""
        client, known = await self.client(), self._outage
        async with self._turns:
            self._share_outage(known)
            try:
                try:
                    return await work(client)
                except exceptions.ConnectionError:
                    if isinstance(client, Redis):  # whatever cut this connection probably cut the idle ones
                        await client.connection_pool.disconnect(inuse_connections=False)
                    return await work(client)
            except FAILURES as error:
                raise self._explain(error) from None

    def _share_outage(self, known: StoreError | None) -> None:
        """Those who queued behind a call that timed out fail with it, instead of each waiting in turn."""
        if self._outage is not known:
            raise StoreError(str(self._outage))

    async def _connect(self) -> Any:
        options: dict[str, Any] = {
            "protocol": 2,
            "socket_connect_timeout": 2,
            "socket_timeout": 4,
            "retry": Retry(NoBackoff(), 0),
            "driver_info": None,  # else each connection looks up the package's version, and sends it
        }
        client: Any = Redis.from_url(self._url, **options)
        try:
            if b"cluster" in await client.execute_command("HELLO", 2):
                await client.aclose()
                client = RedisCluster.from_url(self._url, require_full_coverage=False, **options)
            if (version := await client.get(_FORMAT_KEY)) is None:
                await client.set(_FORMAT_KEY, FORMAT_VERSION, nx=True)
            elif not version.isdigit() or int(version) > FORMAT_VERSION:
                raise newer_format(f"Redis at {self._place}", version.decode(errors="replace")[:20])
        except BaseException as error:
            await client.aclose()
            if isinstance(error, TypeError):
                raise ConfigError("CONFER_STORE has an option after ? that Redis does not take. Remove it.") from None
            raise
        return client

    def _explain(self, error: Exception) -> StoreError:
        cause = str(error).partition(" script: ")[0].rstrip(".")
        if self._password:
            cause = cause.replace(self._password, "***")
        denied_in_script = "ACL" in cause or "The user executing" in cause
        if denied_in_script or isinstance(error, exceptions.AuthenticationError | exceptions.NoPermissionError):
            remedy = "Check the user and password in CONFER_STORE; the user needs keys and channels named confer:*."
        elif "maxmemory" in cause:
            remedy = "Raise its maxmemory or delete some threads, then retry."
        else:
            remedy = "Check that it is running and writable, then retry: Confer reconnects by itself."
        failure = StoreError(f"Redis at {self._place} failed: {cause}. {remedy}")
        if isinstance(error.__cause__ or error, exceptions.TimeoutError | TimeoutError):
            self._outage = failure
        return failure

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()


def _examine(url: str) -> tuple[str, str | None]:
    """The server's address, fit to show, and the password. A parser's own complaint might quote the latter."""
    try:
        parts, options = urlsplit(url), parse_url(url)
        if parts.hostname and url.count("@") == parts.netloc.count("@") and (parts.path.strip("/") or "0").isdigit():
            return parts.netloc.rpartition("@")[2], options.get("password")
    except ValueError:
        pass
    raise ConfigError(f"CONFER_STORE is not a valid Redis URL. {_URL_FORM}")
