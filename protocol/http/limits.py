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


class TokenLimits:
    """Refuses the calls that would take a token over its rate or its concurrency."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: set[str] = set()

    @asynccontextmanager
    async def guard(self, call: Invocation) -> AsyncIterator[None]:
        """Count a call against its token, and hold one of the token's slots while it runs."""
        caller = call.caller
        if isinstance(caller, TokenCaller):
            await self._count(caller)
        # The job tool needs no slot, since collecting and cancelling are how slots come free.
        if not isinstance(caller, TokenCaller) or call.tool == "job":
            yield
            return
        slot = await self._take_slot(caller)
        renewal = asyncio.create_task(self._renew(slot))
        try:
            yield
        finally:
            renewal.cancel()
            self._held.discard(slot)
            with suppress(StoreError):
                await self._store.delete(slot)

    async def _count(self, caller: TokenCaller) -> None:
        minute, second = divmod(int(time.time()), 60)
        if await self._store.append(f"rate/{caller.token}/{minute}", [0], ttl=120) > caller.rate:
            raise RefusedError(
                f"This token may make {caller.rate} calls a minute. Retry in {60 - second} s.",
                code="RATE_LIMITED",
                retry_after_seconds=60 - second,
            )

    async def _take_slot(self, caller: TokenCaller) -> str:
        """Claim a free slot, or raise RefusedError.

        Each slot is a record, and they are tried from a random start: usually one write, and no record that all contend
        for.
        """
        start = random.randrange(caller.concurrency)
        for offset in range(caller.concurrency):
            slot = f"slot/{caller.token}/{(start + offset) % caller.concurrency}"
            if slot not in self._held:
                with suppress(ConflictError):
                    await self._store.put(slot, 0, ttl=_LEASE_SECONDS, version=0)
                    self._held.add(slot)
                    return slot
        raise RefusedError(
            f"This token may run {caller.concurrency} calls at once. Retry when one ends, or in {_RETRY_SECONDS} s;"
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
    """Record who called what with which token, and which files left the server or were denied."""
    try:
        yield
    finally:
        run = call.log.run
        if call.caller.remote and run.reply.get("code") not in ("RATE_LIMITED", "CONCURRENCY_LIMITED"):
            facts = {"tool": run.tool, "token": call.caller.token, "status": run.status, "code": run.reply.get("code")}
            facts |= {"run": run.id if run.calls else None}
            outside = [each.path[:300] for each in run.omitted if each.cause is Cause.OUTSIDE_ROOTS][:20]
            await audit.record("call", run.caller, run.thread, **facts, files_sent=len(run.sent), outside_roots=outside)
