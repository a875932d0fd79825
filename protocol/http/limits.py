"""A token's rate and concurrency limits, counted in the store so that they hold across replicas."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from accounting.audit import Audit
from foundation.errors import RefusedError
from protocol.http.tokens import TokenCaller
from runtime.invocation import Invocation
from storage.base import ConflictError, Store, StoreError
from workspace.excerpt import Cause

_LEASE_SECONDS = 12.0  # unless renewed; so a dead replica's slots come free
_RETRY_SECONDS = 5


class Limits:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: set[str] = set()

    @asynccontextmanager
    async def guard(self, call: Invocation) -> AsyncIterator[None]:
        holder = call.caller
        if isinstance(holder, TokenCaller):
            await self._count(holder)
        if (
            not isinstance(holder, TokenCaller) or call.tool == "job"
        ):  # collecting and cancelling are how slots come free
            yield
            return
        slot = await self._take_slot(holder)
        renewal = asyncio.create_task(self._renew(slot))
        try:
            yield
        finally:
            renewal.cancel()
            self._held.discard(slot)
            with suppress(StoreError):
                await self._store.delete(slot)

    async def _count(self, holder: TokenCaller) -> None:
        minute, second = divmod(int(time.time()), 60)
        if await self._store.append(f"rate/{holder.token}/{minute}", [0], ttl=120) > holder.rate:
            raise RefusedError(
                f"This token may make {holder.rate} calls a minute. Retry in {60 - second} s.",
                code="RATE_LIMITED",
                retry_after_seconds=60 - second,
            )

    async def _take_slot(self, holder: TokenCaller) -> str:
        """A record for each slot, tried from a random start: usually one write, and no record that all contend for."""
        start = random.randrange(holder.concurrency)
        for offset in range(holder.concurrency):
            slot = f"slot/{holder.token}/{(start + offset) % holder.concurrency}"
            if slot not in self._held:
                with suppress(ConflictError):
                    await self._store.put(slot, 0, ttl=_LEASE_SECONDS, version=0)
                    self._held.add(slot)
                    return slot
        raise RefusedError(
            f"This token may run {holder.concurrency} calls at once. Retry when one ends, or in {_RETRY_SECONDS} s;"
            " the job tool can still wait for one or cancel it.",
            code="CONCURRENCY_LIMITED",
            retry_after_seconds=_RETRY_SECONDS,
        )

    async def _renew(self, slot: str) -> None:
        while True:
            await asyncio.sleep(_LEASE_SECONDS / 3)
            with suppress(StoreError):
                await self._store.put(slot, 0, ttl=_LEASE_SECONDS)


@asynccontextmanager
async def audited(audit: Audit, call: Invocation) -> AsyncIterator[None]:
    """Who called what with which token, and which files left the server or were denied."""
    try:
        yield
    finally:
        run = call.log.run
        if call.caller.remote and run.reply.get("code") not in ("RATE_LIMITED", "CONCURRENCY_LIMITED"):
            facts = {"tool": run.tool, "token": call.caller.token, "status": run.status, "code": run.reply.get("code")}
            facts |= {"run": run.id if run.calls else None}
            outside = [each.path[:300] for each in run.omitted if each.cause is Cause.OUTSIDE_ROOTS][:20]
            await audit.record("call", run.caller, run.thread, **facts, files_sent=len(run.sent), outside_roots=outside)
