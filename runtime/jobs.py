"""Keeping calls within a client's limits: a slow one goes on as a job, and a long reply is paged."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from accounting.jobs import Job
from accounting.ledger import job_id_of
from accounting.liveness import BEAT_SECONDS
from conf.clients import client_limits
from conversation.caller import Caller
from foundation.errors import ConferError, NotFoundError
from foundation.pages import paginate
from runtime.dispatcher import Dispatcher
from runtime.invocation import Invocation
from storage.base import StoreError
from tools.arguments import ModelRequest
from tools.base import Reply
from tools.consult.job import running_reply

Notify = Callable[[float, str], Awaitable[None]]

_PROGRESS_SECONDS = 2.0
_QUESTION_CHARS = 10_000  # a job is stored anew with every heartbeat


class JobRunner:
    """Runs calls for an MCP client: each in a task of its own, which is what lets a call outlive its request."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._jobs = dispatcher.services.jobs
        self._work: set[asyncio.Task[Reply]] = set()
        self._heartbeats: set[asyncio.Task[None]] = set()
        self._stopping = asyncio.Event()

    async def call(self, name: str, arguments: dict[str, Any], caller: Caller, notify: Notify | None = None) -> Reply:
        """The reply, its first page, or word of a job. Cancelling this cancels work that is not yet a job."""
        limits = client_limits(caller.client, self._dispatcher.services.settings, is_remote=caller.remote)
        call = self._dispatcher.begin(name, caller, limits.page_chars)
        tool = self._dispatcher.tools.get(name)
        lengthy = tool is not None and (tool.lengthy or issubclass(tool.request, ModelRequest))
        background = lengthy and str(arguments.get("background")).lower() in ("true", "1", "yes")
        # A task of its own outlives the request, and unwinds without being cancelled again at every await.
        work = asyncio.create_task(self._run(call, arguments))
        self._work.add(work)
        work.add_done_callback(self._work.discard)
        work.add_done_callback(lambda _: call.started.set())
        try:
            await _watch(call, work, 0 if background else limits.wait_seconds if lengthy else None, notify)
            if not work.done():
                await call.started.wait()
            if not work.done():
                return running_reply(await self._hand_over(call, work), limits.page_chars)
        except asyncio.CancelledError:
            work.cancel()
            raise
        reply = self._outcome(call, work)
        if tool and not tool.paged:
            return reply
        page_chars = limits.page_for(reply)
        first, *more = paginate(reply, job_id_of(call.log.run.id), page_chars)
        if more:
            with suppress(StoreError):
                await self._jobs.save(replace(_job(call), state="finished", reply=reply, page_chars=page_chars))
        return first

    @property
    def running(self) -> int:
        """How many calls are under way."""
        return len(self._work)

    async def drain(self, seconds: float) -> None:
        """Give running calls this long to finish, then cancel them; either way their jobs say what happened."""
        if self._work and seconds:
            await asyncio.wait(self._work, timeout=seconds)
        self._stopping.set()
        for work in self._work:
            work.cancel()
        await asyncio.gather(*self._work, *self._heartbeats, return_exceptions=True)

    async def _run(self, call: Invocation, arguments: dict[str, Any]) -> Reply:
        """Run the call. One cancelled with answers in hand becomes a job, since no reply may reach its caller."""
        try:
            return await self._dispatcher.run(call, arguments)
        except asyncio.CancelledError:
            if any(record.outcome == "ok" for record in call.log.run.calls):
                with suppress(StoreError):
                    await self._jobs.save(
                        replace(_job(call), state="finished", members=[], reply=self._cancelled(call))
                    )
            raise

    async def _hand_over(self, call: Invocation, work: asyncio.Task[Reply]) -> Job:
        job = _job(call)
        with suppress(StoreError, NotFoundError):
            await self._jobs.save(job)
            thread = call.log.thread
            if thread and not thread.stored and not call.log.run.seconds:  # one that has ended settles its own
                await self._dispatcher.services.threads.append(thread, [])  # its id is about to be given out
        heartbeat = asyncio.create_task(self._heartbeat(call, work))
        self._heartbeats.add(heartbeat)
        heartbeat.add_done_callback(self._heartbeats.discard)
        return job

    async def _heartbeat(self, call: Invocation, work: asyncio.Task[Reply]) -> None:
        """Beat while the work runs, so that other processes can tell a slow job from a dead one."""
        job_id = job_id_of(call.log.run.id)
        listener = asyncio.create_task(self._obey_cancel(job_id, work))
        while not (await asyncio.wait([work], timeout=BEAT_SECONDS / 2))[0]:
            with suppress(StoreError):
                await self._jobs.save(_job(call))
        listener.cancel()
        finished = replace(_job(call), state="finished", members=[], reply=self._outcome(call, work))
        while True:  # until it is saved, other processes would call this job lost
            with suppress(StoreError):
                await self._jobs.save(finished)
                await self._jobs.signal(job_id, "end")
                return
            if self._stopping.is_set():
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), BEAT_SECONDS)

    async def _obey_cancel(self, job_id: str, work: asyncio.Task[Reply]) -> None:
        while True:
            try:
                if await self._jobs.signalled(job_id, "cancel", 60):
                    work.cancel()
                    return
            except StoreError:
                await asyncio.sleep(BEAT_SECONDS)

    def _outcome(self, call: Invocation, work: asyncio.Task[Reply]) -> Reply:
        return self._cancelled(call) if work.cancelled() else work.result()

    def _cancelled(self, call: Invocation) -> Reply:
        why = "when its server, or the client that ran it, stopped" if self._stopping.is_set() else "by request"
        cause = f"The job was cancelled {why}. Call {call.tool} again if you need it."
        return self._dispatcher.interrupted_reply(call, ConferError(cause, code="CANCELLED"))


async def _watch(call: Invocation, work: asyncio.Task[Reply], seconds: float | None, notify: Notify | None) -> None:
    while not work.done():
        left = _PROGRESS_SECONDS if seconds is None else seconds - call.log.progress.seconds
        if left <= 0:
            return
        await asyncio.wait([work], timeout=min(left, _PROGRESS_SECONDS))
        if notify and not work.done():
            await notify(call.log.progress.seconds, call.log.progress.describe())


def _job(call: Invocation) -> Job:
    run = call.log.run
    progress = call.log.progress
    thread = call.log.thread
    is_dropped = run.seconds and thread and not thread.stored
    return Job(
        job_id_of(run.id),
        run.tool,
        run.caller,
        None if is_dropped else run.thread,
        question=(call.log.prompt or run.prompt)[:_QUESTION_CHARS],
        created_at=run.created_at,
        progress=progress.describe(),
        members=progress.snapshot(),
    )
