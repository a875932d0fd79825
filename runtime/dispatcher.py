"""The one way into a tool, for MCP, the command line and the console alike."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from pathlib import PurePath
from typing import Any

from consultation.log import CallLog
from consultation.record import record_unanswered
from conversation.caller import Caller
from conversation.threads import Thread
from conversation.turns import Turn
from foundation.errors import ConferError, InputError, NotFoundError, RefusedError, unexpected
from runtime.envelope import envelope, failure_keys
from runtime.invocation import Dialect, Invocation
from runtime.validation import nearest, validate, well_formed_arguments
from storage.base import StoreError
from tools.arguments import ModelRequest, ThreadRequest
from tools.base import Reply, Tool, ToolResult
from tools.call import Call
from tools.services import Services
from tools.toolsets import enabled_tools, why_absent
from workspace.diffs.masking import mask_text

logger = logging.getLogger("confer.calls")

# Wraps every call, for as long as it runs. Entering may refuse it; on leaving, the log's run is complete.
Guard = Callable[[Invocation], AbstractAsyncContextManager[object]]

_RETRY_SECONDS = 2
_TOOL_NAME_CHARS = 80
_PURPOSE_CHARS = 120


class Dispatcher:
    """Runs tool calls: guards, validation, the thread, the tool, and the record of what it cost."""

    def __init__(self, services: Services, dialect: Dialect) -> None:
        self.services = services
        self.tools = dialect.tools(enabled_tools(services.settings, services.plugins))
        self.guards: list[Guard] = []
        self._dialect = dialect
        self._retries: set[asyncio.Task[None]] = set()
        services.closing.callback(self._stop_retries)

    def begin(self, name: str, caller: Caller, page_chars: int | None = None) -> Invocation:
        """A call that has not run yet. Keep it to watch its progress."""
        return Invocation(caller, CallLog(name[:_TOOL_NAME_CHARS], caller.name), page_chars)

    async def call(self, name: str, arguments: dict[str, Any], caller: Caller) -> Reply:
        """Begin a call and run it."""
        return await self.run(self.begin(name, caller), arguments)

    async def run(self, invocation: Invocation, arguments: dict[str, Any]) -> Reply:
        """Run a call to its end. A failure is a reply with status `error`; only cancellation is raised."""
        log = invocation.log
        async with AsyncExitStack() as guards:
            try:
                result = await self._attempt(invocation, arguments, guards)
                log.run.reply = envelope(log, result.keys, self.services.secrets)
                log.run.status = log.run.reply["status"]
            except asyncio.CancelledError:
                log.run.reply = envelope(log, log.salvage | {"status": "cancelled"}, self.services.secrets)
                raise
            finally:
                log.run.seconds = time.time() - log.run.created_at
                await _uninterrupted(self._record(log))  # a late cancellation must lose no answer or spend
        # Anew, since recording may have stored the thread or added a warning.
        reply = envelope(log, result.keys, self.services.secrets)
        return self._dialect.render(invocation, arguments, result, reply)

    def interrupted_reply(self, invocation: Invocation, error: ConferError) -> Reply:
        """The reply of a call that was cancelled, with whatever had arrived."""
        secrets = self.services.secrets
        return envelope(invocation.log, failure_keys(invocation.log, error, secrets), secrets)

    async def _attempt(self, invocation: Invocation, arguments: dict[str, Any], guards: AsyncExitStack) -> ToolResult:
        log = invocation.log
        try:
            for guard in self.guards:
                await guards.enter_async_context(guard(invocation))
            tool = self._permitted_tool(invocation)
            translated = self._dialect.translate(tool, well_formed_arguments(arguments))
            request = validate(tool, translated, self.services.settings)
            if isinstance(request, ModelRequest):
                self._note_prompt(invocation, request)
            if isinstance(request, ThreadRequest):
                thread = await self._open_thread(invocation, request)
                log.attach(thread)
                guards.callback(asyncio.create_task(self.services.ledger.follow(log.run, thread)).cancel)
            invocation.started.set()
            return await tool.run(request, Call(invocation.caller, self.services, log.warn, log.begin_stage), log)
        except ConferError as error:
            return await self._failure(log, error)
        except Exception as error:
            logger.exception("tool crashed", extra={"fields": {"tool": invocation.tool}})
            return await self._failure(log, unexpected(invocation.tool, error))

    def _permitted_tool(self, invocation: Invocation) -> Tool[Any]:
        name = invocation.tool
        caller = invocation.caller
        settings = self.services.settings
        tool = self.tools.get(name)
        if tool is None:
            remedy = why_absent(name, settings)
            if remedy:
                raise InputError(f"The tool {name} is switched off. {remedy}")
            raise InputError(f"There is no tool {name!r}.{nearest(name, self.tools)} See tools/list.")
        if not caller.may(tool.permission):
            raise RefusedError(f"{name} needs the {tool.permission} permission. Ask for a token that has it.")
        if tool.runs_code and caller.remote and not settings.remote_execution:
            raise RefusedError(f"{name} runs code, which the operator has not allowed (CONFER_REMOTE_EXECUTION).")
        return tool

    def _note_prompt(self, invocation: Invocation, request: ModelRequest) -> None:
        """Put the caller's words in the log, so that they outlive a call that is cancelled at once."""
        log = invocation.log
        caller = invocation.caller
        log.prompt = mask_text(request.prompt, self.services.secrets)[0]
        if log.prompt.strip() and not request.dry_run:
            log.await_answer(Turn("user", log.prompt, invocation.tool, caller.name, caller.kind))

    async def _open_thread(self, invocation: Invocation, request: ThreadRequest) -> Thread:
        """Load the thread that a request continues, or start one."""
        services = self.services
        caller = invocation.caller
        if not request.continuation_id:
            return services.threads.new(caller, _purpose(invocation.log, request))
        await services.rescue.adopt_orphans()
        thread = await services.threads.load(request.continuation_id.strip(), caller)
        if caller.remote:
            await services.sessions.membership.join(thread, caller)
        return thread

    async def _failure(self, log: CallLog, error: ConferError) -> ToolResult:
        run = log.run
        if isinstance(error, RefusedError):
            await self.services.audit.record("refused", log.actor, run.thread, tool=run.tool, code=error.code)
        tool = self.tools.get(run.tool)
        own = tool.failure(error) if tool and tool.failure else {}
        return ToolResult(failure_keys(log, error, self.services.secrets) | own)

    async def _record(self, log: CallLog) -> None:
        run = log.run
        fields = {"tool": run.tool, "status": run.status, "ms": round(run.seconds * 1000, 1), "run": run.id}
        fields |= {"code": run.reply.get("code"), "models": [record.model for record in run.calls]}
        level = logging.INFO if run.calls or run.status == "error" else logging.DEBUG
        logger.log(level, "call", extra={"fields": fields})
        try:
            await self._store(log)
        except StoreError:
            log.warn("The store is failing, so this call is missing from the usage records until it recovers.")
            retry = asyncio.create_task(self._store_later(log))
            self._retries.add(retry)
            retry.add_done_callback(self._retries.discard)

    async def _store(self, log: CallLog) -> None:
        """Settle the thread, record the run, and only then release its holds."""
        run = log.run
        if log.thread:
            with suppress(NotFoundError):  # the thread was deleted meanwhile
                await self._settle_thread(log, log.thread)
        if run.calls:
            await self.services.ledger.record(run, log.thread)
        if run.held:
            await self.services.budget.release(run)

    async def _settle_thread(self, log: CallLog, thread: Thread) -> None:
        """Keep the answers, or else the question, of a call that ended early. Leave no thread that holds nothing."""
        run = log.run
        if run.status in ("cancelled", "error"):
            if run.unsaved:
                await self.services.rescue.save_answers(run, thread)
            else:
                await record_unanswered(log, self.services.threads)
        if log.begins_thread:
            await self.services.threads.drop_if_empty(thread)

    async def _store_later(self, log: CallLog) -> None:
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            with suppress(StoreError):
                await self._store(log)
                return

    def _stop_retries(self) -> None:
        for retry in self._retries:
            retry.cancel()


def _purpose(log: CallLog, request: ThreadRequest) -> str:
    """A new thread's title: the start of its prompt, or else the tool and the folder."""
    tool = log.run.tool
    if not isinstance(request, ModelRequest):
        return tool
    opening = " ".join(log.prompt[:1000].split())
    folder = PurePath(request.path or "").name
    return (opening or (f"{tool} in {folder}" if folder else tool))[:_PURPOSE_CHARS]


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
