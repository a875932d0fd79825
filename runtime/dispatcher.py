"""The one way into a tool, for MCP, the command line and the console alike."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from pathlib import PurePath
from typing import Any

from accounting.runs import Run
from conf.settings import Settings
from conversation.caller import Caller
from foundation.errors import ConferError, InputError, NotFoundError, RefusedError, unexpected
from foundation.redaction import redact
from protocol.zen.replies import dress
from runtime.envelope import envelope, failure
from runtime.plugins import load_plugins
from runtime.validation import nearest, validate
from storage.base import StoreError
from tools.arguments import ThreadRequest
from tools.base import EarlyReply, Reply, Tool
from tools.call import Call
from tools.services import Services
from tools.sessions.shared import sessions
from tools.toolsets import enabled_tools, why_absent

log = logging.getLogger("confer.calls")

# Wraps every call, for as long as it runs. Entering may refuse it; on leaving, `call.run` is complete.
Guard = Callable[[Call], AbstractAsyncContextManager[object]]

_SWEEP_SECONDS = 3600
_RETRY_SECONDS = 2


class Dispatcher:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.tools = enabled_tools(services.settings, services.plugins)
        self.guards: list[Guard] = []
        self._retries: set[asyncio.Task[None]] = set()
        services.closing.callback(self._stop_retries)

    def begin(self, name: str, caller: Caller) -> Call:
        """A call that has not run yet. Keep it to watch its progress."""
        return Call(self.services, caller, Run(name[:80], caller.name))

    async def call(self, name: str, arguments: dict[str, Any], caller: Caller) -> Reply:
        return await self.run(self.begin(name, caller), arguments)

    async def run(self, call: Call, arguments: dict[str, Any]) -> Reply:
        """Run a call to its end. A failure is a reply with status `error`; only cancellation is raised."""
        async with AsyncExitStack() as guards:
            try:
                own = await self._attempt(call, arguments, guards)
                call.run.status, call.run.reply = own.get("status", "complete"), envelope(call, own)
            finally:
                call.run.seconds = time.time() - call.run.created_at
                await _uninterrupted(self._record(call))  # a late cancellation must lose no answer or spend
        return dress(call, arguments, envelope(call, own))

    async def _attempt(self, call: Call, arguments: dict[str, Any], guards: AsyncExitStack) -> Reply:
        try:
            for guard in self.guards:
                await guards.enter_async_context(guard(call))
            tool = self._permitted_tool(call)
            request = validate(tool, arguments, call.settings)
            if isinstance(request, ThreadRequest):
                await self._open_thread(call, request)
                guards.callback(asyncio.create_task(self.services.ledger.follow(call.run, call.thread)).cancel)
            call.started.set()
            return await tool.run(request, call)
        except EarlyReply as early:
            return early.reply
        except ConferError as error:
            return await self._failure(call, error)
        except Exception as error:
            log.exception("tool crashed", extra={"fields": {"tool": call.tool}})
            return await self._failure(call, unexpected(call.tool, error))

    def _permitted_tool(self, call: Call) -> Tool[Any]:
        tool = self.tools.get(call.tool)
        if tool is None:
            remedy = why_absent(call.tool, call.settings)
            if remedy:
                raise InputError(f"The tool {call.tool} is switched off. {remedy}")
            raise InputError(f"There is no tool {call.tool!r}.{nearest(call.tool, self.tools)} See tools/list.")
        if not call.caller.may(tool.permission):
            raise RefusedError(f"{tool.name} needs the {tool.permission} permission. Ask for a token that has it.")
        if tool.runs_code and call.caller.remote and not call.settings.remote_execution:
            raise RefusedError(f"{tool.name} runs code, which the operator has not allowed (CONFER_REMOTE_EXECUTION).")
        return tool

    async def _open_thread(self, call: Call, request: ThreadRequest) -> None:
        if request.continuation_id:
            await self.services.rescue.adopt_orphans()
            call.loaded = await self.services.threads.load(request.continuation_id.strip(), call.caller)
            if call.caller.remote:
                await self.services.shared(sessions).directory.join(call.loaded, call.caller)
        else:
            opening = redact(getattr(request, "prompt", ""), self.services.secrets)[0][:1000]
            folder = PurePath(getattr(request, "path", None) or "").name
            purpose = " ".join(opening.split()) or (f"{call.tool} in {folder}" if folder else call.tool)
            call.loaded = self.services.threads.new(call.caller, purpose[:120])
        call.run.thread = call.loaded.id

    async def _failure(self, call: Call, error: ConferError) -> Reply:
        if isinstance(error, RefusedError):
            await self.services.audit.record(
                "refused", call.caller.name, call.run.thread, tool=call.tool, code=error.code
            )
        tool = self.tools.get(call.tool)
        return failure(call, error) | (tool.failure(error) if tool and tool.failure else {})

    async def _record(self, call: Call) -> None:
        run = call.run
        fields = {"tool": run.tool, "status": run.status, "ms": round(run.seconds * 1000, 1), "run": run.id}
        fields |= {"code": run.reply.get("code"), "models": [record.model for record in run.calls]}
        log.log(logging.INFO if run.calls or run.status == "error" else logging.DEBUG, "call", extra={"fields": fields})
        try:
            await self._store(call)
        except StoreError:
            call.warn("The store is failing, so this call is missing from the usage records until it recovers.")
            retry = asyncio.create_task(self._store_later(call))
            self._retries.add(retry)
            retry.add_done_callback(self._retries.discard)

    async def _store(self, call: Call) -> None:
        """Keep the answers that the tool did not, record the run, and only then release its holds."""
        run = call.run
        if run.unkept and call.loaded and run.status in ("cancelled", "error"):
            with suppress(NotFoundError):  # the thread was deleted meanwhile
                await self.services.rescue.keep(run, call.loaded)
        if run.calls:
            await self.services.ledger.record(run)
        if run.held:
            await self.services.budget.release(run)

    async def _store_later(self, call: Call) -> None:
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            with suppress(StoreError):
                await self._store(call)
                return

    def _stop_retries(self) -> None:
        for retry in self._retries:
            retry.cancel()


async def _uninterrupted(work: Coroutine[Any, Any, None]) -> None:
    """Finish the work however often this task is cancelled, and only then pass the cancellation on."""
    task = asyncio.create_task(work)
    cancellation = None
    while not task.done():
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation
    task.result()


@asynccontextmanager
async def open_dispatcher(settings: Settings) -> AsyncIterator[Dispatcher]:
    services = Services(settings, load_plugins(settings))
    sweeper = asyncio.create_task(_sweep(services))
    try:
        yield Dispatcher(services)
    finally:
        sweeper.cancel()
        await services.aclose()


async def _sweep(services: Services) -> None:
    """Erase what has expired: soon after the start, and then at least as often as threads expire."""
    await asyncio.sleep(0.5)
    while True:
        with suppress(StoreError):
            await services.store.sweep()
        await asyncio.sleep(max(1, min(_SWEEP_SECONDS, services.threads.ttl)))
