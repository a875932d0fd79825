"""Jobs in the store, so that any process can watch, collect or cancel a call that another is running."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal

from accounting.ledger import JOB_PREFIX
from accounting.liveness import BEAT_SECONDS, ProcessLock, is_alive
from conversation.caller import Caller
from foundation.errors import NotFoundError
from storage.base import Store, StoreError

_RETENTION_SECONDS: Final = 7 * 86400
_SIGNALS: Final = "job-signals/"


@dataclass(frozen=True)
class Job:
    """A tool call that runs on after its client was answered, or whose reply is read in pages."""

    id: str
    tool: str
    owner: str
    thread: str | None = None
    state: Literal["running", "finished", "lost"] = "running"
    created_at: float = field(default_factory=time.time)
    beat_at: float = field(default_factory=time.time)
    progress: str = ""
    members: list[dict[str, Any]] = field(default_factory=list)  # each with the text that has arrived
    reply: dict[str, Any] | None = None
    page_chars: int | None = None  # fixed when the first page goes out, so that later pages line up
    process: str = ""  # the identity of the one that runs it
    question: str = ""


class Jobs:
    """Saves, loads and signals jobs."""

    def __init__(self, store: Store, thread_ttl: float, process_lock: ProcessLock) -> None:
        self._process_lock = process_lock
        self._store = store
        self._ttl = min(_RETENTION_SECONDS, thread_ttl)
        self._unsaved: dict[str, Job] = {}
        self._running_here: set[str] = set()

    async def save(self, job: Job) -> None:
        """Store a job with a fresh heartbeat. If that fails, this process still serves it until a save succeeds."""
        oldest = time.time() - self._ttl
        self._unsaved = {key: other for key, other in self._unsaved.items() if other.beat_at > oldest}
        if job.state == "running":
            self._running_here.add(job.id)
        else:
            self._running_here.discard(job.id)
        process = self._process_lock.identity() if job.state == "running" else ""
        job = replace(job, beat_at=time.time(), process=process)
        self._unsaved[job.id] = job
        await self._store.put(JOB_PREFIX + job.id, vars(job), ttl=self._ttl)
        if self._unsaved.get(job.id) is job:
            del self._unsaved[job.id]

    async def load(self, job_id: str, caller: Caller) -> Job:
        """The caller's job of that id. Raises NotFoundError."""
        job = self._unsaved.get(job_id)
        if job is None and job_id.isascii():
            record = await self._store.get(JOB_PREFIX + job_id)
            job = Job(**record.value) if record else None
        if job is None or not caller.owns(job.owner):
            raise NotFoundError(f"There is no job {job_id[:80]!r}. Call job without job_id to list them.")
        return self._with_liveness(job)

    async def watch(self, job: Job, caller: Caller, seconds: float) -> AsyncIterator[Job]:
        """Yield the job now, and about every second, until it has ended or the time is up."""
        deadline = time.monotonic() + seconds
        yield job
        while job.state == "running":
            left = min(deadline - time.monotonic(), BEAT_SECONDS / 2)
            if left <= 0:
                return
            try:
                await self.signalled(job.id, "end", left)
            except StoreError:
                await asyncio.sleep(left)
            with suppress(StoreError):  # an outage need not end the wait: this process keeps what it cannot save
                job = await self.load(job.id, caller)
            yield job

    async def listing(self, caller: Caller) -> list[Job]:
        """The caller's jobs, newest first."""
        stored = {record.value["id"]: Job(**record.value) for record in await self._store.scan(JOB_PREFIX)}
        # A paged reply may hold private messages, so even local agents are not shown each other's ids.
        own = [job for job in (stored | self._unsaved).values() if job.owner == caller.name or caller.may("admin")]
        jobs = map(self._with_liveness, own)
        return sorted(jobs, key=lambda job: job.created_at, reverse=True)

    async def signal(self, job_id: str, signal: Literal["cancel", "end"]) -> None:
        """Send `cancel` to the process that runs the job, or `end` to those that wait for it."""
        await self._store.append(f"{_SIGNALS}{job_id}/{signal}", [time.time()], ttl=3600)

    async def signalled(self, job_id: str, signal: Literal["cancel", "end"], timeout: float) -> bool:
        """Wait up to `timeout` seconds for a signal, and return whether it was sent."""
        return await self._store.wait(f"{_SIGNALS}{job_id}/{signal}", after=0, timeout=timeout) > 0

    def _with_liveness(self, job: Job) -> Job:
        """The job, marked as lost if the process that ran it is gone."""
        if job.state != "running" or job.id in self._running_here or is_alive(job.process, job.beat_at):
            return job
        return replace(job, state="lost")
