"""The connection to a Redis server or cluster: bounded, quick to fail, and healing by itself."""

import asyncio
from collections.abc import Coroutine
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from foundation.errors import ConfigError
from storage.base import FORMAT_VERSION, StoreError, newer_format
from storage.stalls import Stalls

FAILURES = (exceptions.RedisError, exceptions.RedisClusterException, OSError)
_FORMAT_KEY = "confer:format"
_CONNECTIONS = 16
_REPLY_SECONDS = 4
_URL_FORM = "Write it as redis://[USER:PASSWORD@]HOST[:PORT][/DB], with the password percent-encoded."


class RedisLink:
    """Sends commands to Redis, and turns every failure into a StoreError that names the remedy."""

    def __init__(self, url: str) -> None:
        self._url = url[:6].lower() + url[6:]
        self._address, self._password = _address_and_password(self._url)
        self._client: Any = None
        self._is_cluster = False
        self._is_marked = False
        self._connecting = asyncio.Lock()
        self._slots = asyncio.Semaphore(_CONNECTIONS)
        self._stalls = Stalls(_REPLY_SECONDS)

    async def client(self) -> Any:
        """The Redis client, which is connected on first use."""
        if self._client is None:
            known = self._stalls.latest
            async with self._connecting:
                self._stalls.raise_since(known)
                try:
                    async with asyncio.timeout(self._stalls.wait):
                        self._client = self._client or await _in_own_task(self._connect())
                except FAILURES as error:
                    raise self._explain(error) from None
        return self._client

    async def is_cluster(self) -> bool:
        await self.client()
        return self._is_cluster

    async def send(self, *command: str | int) -> Any:
        """Send one command, and return its reply.

        It is sent again if its connection breaks, so it must be safe to repeat. NoScriptError is left to the caller.
        """
        client = await self.client()
        known = self._stalls.latest
        execute = self._execute_in_cluster if self._is_cluster else client.execute_command
        async with self._slots:
            self._stalls.raise_since(known)
            try:
                async with asyncio.timeout(self._stalls.wait):
                    if not self._is_marked:
                        await _in_own_task(self._mark_format(client))
                    reply = await execute(*command)
            except exceptions.NoScriptError:
                raise
            except FAILURES as error:
                raise self._explain(error) from None
        self._stalls.clear()
        return reply

    async def _execute_in_cluster(self, *command: str | int) -> Any:
        try:
            return await _in_own_task(self._client.execute_command(*command))
        except exceptions.ConnectionError:
            return await _in_own_task(self._client.execute_command(*command))

    async def _connect(self) -> Any:
        """Make the client that suits the server, and check the store's format."""
        options: dict[str, Any] = {
            "protocol": 2,
            "socket_connect_timeout": 2,
            "retry": Retry(NoBackoff(), 1, (exceptions.ConnectionError,)),
        }
        client: Any = Redis.from_url(self._url, socket_timeout=None, **options)  # `send` has the time-out
        try:
            self._is_cluster = b"cluster" in await client.execute_command("HELLO", 2)
            if self._is_cluster:
                await client.aclose()
                # Only its own time-out makes this client look for a node's successor, so that must come before ours.
                options |= {"socket_timeout": _REPLY_SECONDS - 1, "require_full_coverage": False}
                options["retry"] = Retry(NoBackoff(), 0)  # it would retry after a time-out too
                client = RedisCluster.from_url(self._url, **options)
            await self._mark_format(client)
        except BaseException as error:
            await client.aclose()
            if isinstance(error, TypeError):
                raise ConfigError("CONFER_STORE has an option after ? that Redis does not take. Remove it.") from None
            raise
        return client

    async def _mark_format(self, client: Any) -> None:
        """Mark the store as one of this format, so that older releases keep out. Raises StoreError if it is newer."""
        version = await client.get(_FORMAT_KEY)
        if version is None:
            await client.set(_FORMAT_KEY, FORMAT_VERSION, nx=True)
        elif not version.isdigit() or int(version) > FORMAT_VERSION:
            raise newer_format(f"Redis at {self._address}", version.decode(errors="replace")[:20])
        elif int(version) < FORMAT_VERSION:
            try:
                await client.set(_FORMAT_KEY, FORMAT_VERSION)
            except (exceptions.OutOfMemoryError, exceptions.ReadOnlyError):
                return  # it can still be read, and each command tries again
        self._is_marked = True

    def _explain(self, error: Exception) -> StoreError:
        cause = str(error).partition(" script: ")[0].rstrip(".") or "Timeout waiting for a reply"
        if self._password:
            cause = cause.replace(self._password, "***")
        denied_in_script = "ACL" in cause or "The user executing" in cause
        if denied_in_script or isinstance(error, exceptions.AuthenticationError | exceptions.NoPermissionError):
            remedy = "Check the user and password in CONFER_STORE; the user needs keys and channels named confer:*."
        elif "maxmemory" in cause:
            remedy = "Raise its maxmemory or delete some threads, then retry."
        else:
            remedy = "Check that it is running and writable, then retry: Confer reconnects by itself."
        failure = StoreError(f"Redis at {self._address} failed: {cause}. {remedy}")
        if any(isinstance(each, exceptions.TimeoutError | TimeoutError) for each in (error, error.__cause__)):
            self._stalls.note(failure)
        return failure

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()


async def _in_own_task(work: Coroutine[Any, Any, Any]) -> Any:
    """Await work so that cancelling the caller always ends the wait.

    The cluster client uses `wait_for`, which in Python 3.11 can swallow a cancellation meant for its caller.
    """
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    finally:
        task.cancel()


def _address_and_password(url: str) -> tuple[str, str | None]:
    """The server's address, fit to show, and the password. A parser's own complaint might quote the latter."""
    try:
        parts = urlsplit(url)
        options = parse_url(url)
        password_is_encoded = url.count("@") == parts.netloc.count("@")
        database = parts.path.strip("/") or "0"
        if parts.hostname and password_is_encoded and database.isdigit():
            return parts.netloc.rpartition("@")[2], options.get("password")
    except ValueError:
        pass
    raise ConfigError(f"CONFER_STORE is not a valid Redis URL. {_URL_FORM}")
