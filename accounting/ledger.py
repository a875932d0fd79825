"""Stored runs: a line of figures in a log for each UTC day, and the full text for as long as threads last."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any

from accounting.liveness import BEAT_SECONDS, ProcessLock, is_alive
from accounting.repeats import turns_needed, with_repeats, without_repeats
from accounting.runs import Run
from conversation.caller import Caller
from conversation.history import View, to_messages
from conversation.threads import INDEX_PREFIX, LOG_PREFIX, SUMMARIES_PREFIX, Thread, Threads
from conversation.turns import Turn
from foundation.errors import NotFoundError
from providers.types import ChatMessage
from storage.base import Store, StoreError

DAY_PREFIX = "runs/"
RUN_PREFIX = "run/"
JOB_PREFIX = "job/"
FINDINGS_PREFIX = "findings/"  # then the repository, and the thread that reported them
UNFINISHED_PREFIX = "unfinished-run/"
UNSAVED_PREFIX = "unkept-answers/"  # marks a run whose answers are not yet in its thread
_POLL_SECONDS = 0.25
_THREAD_HEADER = ("id", "created_by", "created_at", "purpose", "stored")
_FIGURES_SECONDS = 400 * 86400


def utc_day(moment: float | None = None) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))


def first_day(days: int) -> str:
    """The first day of a period of `days` days that ends with today."""
    return utc_day(max(0, time.time() - (days - 1) * 86400))


def job_id_of(run_id: str) -> str:
    """The id that a run has as a job."""
    return run_id.replace("run_", "job_", 1)


def _unfinished_key(run: Run) -> str:
    return f"{UNFINISHED_PREFIX}{utc_day(run.created_at)}/{run.id}"


async def stored_run(store: Store, run_id: str) -> dict[str, Any] | None:
    """A run's `Run.detail`, whoever made it. None if it is gone, or the thread that holds its text is."""
    record = await store.get(RUN_PREFIX + run_id) if run_id.isascii() else None
    if record is None:
        return None
    turns = {}
    if needed := turns_needed(record.value):
        first, last = min(needed), max(needed)
        # The first entry of a thread's log is its header, so a turn's id is one less than its entry's number.
        entries = await store.read(LOG_PREFIX + record.value["thread"], after=first, limit=last - first + 1)
        turns = {seq - 1: turn for seq, turn in entries}
    return with_repeats(record.value, turns) if needed <= turns.keys() else None


class Ledger:
    """Writes runs to the store while they run and when they end, and reads them back."""

    def __init__(self, store: Store, threads: Threads, process_lock: ProcessLock) -> None:
        self._store = store
        self._threads = threads
        self._process_lock = process_lock

    async def follow(self, run: Run, thread: Thread) -> None:
        """Keep a running call's question, figures and finished answers in the store, in case this process is killed."""
        noted: list[int] = []
        due = time.monotonic() + BEAT_SECONDS
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            unsaved = run.unsaved
            first_output = not run.noted and any(call.meter and call.meter.usage().output_tokens for call in run.calls)
            if run.calls and (first_output or unsaved != noted or time.monotonic() >= due):
                with suppress(StoreError):
                    await self._save_progress(run, thread, unsaved, noted)
                    noted = unsaved
                    due = time.monotonic() + BEAT_SECONDS / 2

    async def _save_progress(self, run: Run, thread: Thread, unsaved: list[int], noted: list[int]) -> None:
        async with run.writing:
            if run.seconds:  # it has ended, and its record must not be overwritten
                return
            is_first = not run.noted  # from now on, the console can show its question
            run.noted = True
            ttl = self._threads.ttl
            unfinished = {"status": "unfinished"}
            beat = {"process": self._process_lock.identity(), "noted_at": time.time()}
            if is_first or (unsaved and unsaved != noted):
                await self._store.put(RUN_PREFIX + run.id, run.detail() | unfinished, ttl=ttl)
            if unsaved:
                run.marked = True
                header = {name: getattr(thread, name) for name in _THREAD_HEADER}
                await self._store.put(UNSAVED_PREFIX + run.id, beat | {"thread": header, "calls": unsaved}, ttl=ttl)
            elif noted:
                await self._store.delete(UNSAVED_PREFIX + run.id)
            await self._store.put(_unfinished_key(run), run.summary() | unfinished | beat, ttl=_FIGURES_SECONDS)

    async def record(self, run: Run, thread: Thread | None) -> None:
        """Store a run that has ended. If this raises, it may be called again."""
        turns = list(takewhile(lambda turn: turn.at >= run.created_at, reversed(thread.turns))) if thread else []
        async with run.writing:
            shorten = partial(without_repeats, run.detail(), turns)
            # The parts of a review are sought in its whole subject, which takes too long for the event loop.
            detail = await asyncio.to_thread(shorten) if len(run.calls) > 1 else shorten()
            await asyncio.gather(
                self._store.append(DAY_PREFIX + utc_day(), [run.summary()], ttl=_FIGURES_SECONDS),
                self._store.put(RUN_PREFIX + run.id, detail, ttl=self._threads.ttl),
            )
            if run.noted:
                await self._store.delete(_unfinished_key(run))
            if run.marked:
                await self._store.delete(UNSAVED_PREFIX + run.id)

    async def summaries(self, caller: Caller, days: int | None = None) -> list[dict[str, Any]]:
        """The caller's `Run.summary` lines for today and the days before it, newest first."""
        since = "" if days is None else first_day(days)
        noted = await self._store.scan(UNFINISHED_PREFIX)  # first, so that a run that ends meanwhile is not missed
        logs = [log.name for log in await self._store.logs(DAY_PREFIX) if log.name >= DAY_PREFIX + since]
        # By id, since a write that was retried may have gone through twice.
        ended = {entry.value["id"]: entry.value for log in logs for entry in await self._store.read(log)}
        lines = list(ended.values())
        lines += [run for key, run, *_ in noted if key >= UNFINISHED_PREFIX + since and run["id"] not in ended]
        lines.sort(key=lambda line: line["created_at"] + line["seconds"])
        return [line for line in reversed(lines) if caller.owns(line["caller"])]

    async def detail(self, run_id: str, caller: Caller) -> dict[str, Any]:
        """The stored `Run.detail` of one of the caller's runs. Raises NotFoundError."""
        run = await stored_run(self._store, run_id)
        if run is None or not caller.owns(run["caller"]):
            raise NotFoundError(f"There is no run {run_id[:80]!r}: the id is mistyped, or it expired or was deleted.")
        return run

    async def running(self) -> set[str]:
        """The ids of the unfinished runs whose process is still there."""
        noted = (record.value for record in await self._store.scan(UNFINISHED_PREFIX))
        return {run["id"] for run in noted if is_alive(run["process"], run["noted_at"])}

    async def is_kept(self, run_id: str) -> bool:
        """Whether a run's text has neither expired nor been deleted."""
        return await self._store.get(RUN_PREFIX + run_id) is not None

    async def prompts(self, detail: dict[str, Any], caller: Caller) -> list[list[ChatMessage]]:
        """The messages that each of a run's calls sent after its system prompt, rebuilt from the thread."""
        needed = any(call["until"] for call in detail["calls"])
        turns = (await self._threads.load(detail["thread"], caller)).turns if needed else []
        rebuilt = []
        for call in detail["calls"]:
            asked = [] if call["question"] is None else [Turn.from_json(detail["questions"][call["question"]])]
            earlier = [turn for turn in turns if turn.id <= call["until"]]
            history = View.from_json(call["view"]).apply(earlier, *asked) if call["view"] else []
            rebuilt.append(to_messages([*history, *asked]))
        return rebuilt

    async def erase_run(self, run_id: str) -> None:
        """Erase a run's text, and the job that holds its reply. Its figures stay, so that spend still adds up."""
        await self._store.delete(RUN_PREFIX + run_id)
        await self._store.delete(JOB_PREFIX + job_id_of(run_id))

    async def erase_thread(self, thread: Thread) -> None:
        """Erase a thread, and the text of every run on it."""
        days = int((time.time() - thread.created_at) // 86400) + 2
        for line in await self.summaries(Caller(thread.created_by), days):
            if line["thread"] == thread.id:
                await self.erase_run(line["id"])
        for record in await self._store.scan(FINDINGS_PREFIX):
            if record.key.endswith(f"/{thread.id}"):
                await self._store.delete(record.key)
        await self._store.delete(SUMMARIES_PREFIX + thread.id)
        await self._store.delete(INDEX_PREFIX + thread.id)
        await self._store.drop(thread.log)
        await self._store.delete(INDEX_PREFIX + thread.id)  # again, since a search may have indexed it meanwhile
        await self._store.sweep()
