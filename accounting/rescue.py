"""Bringing paid answers into their thread when the call that asked for them was cut short, or its process killed."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from accounting.jobs import Job, Jobs
from accounting.ledger import UNSAVED_PREFIX, job_id_of, stored_run
from accounting.liveness import is_alive
from accounting.runs import Run
from conversation.caller import Caller
from conversation.panels import join_answers
from conversation.threads import Thread, Threads
from conversation.turn_data import TurnData
from conversation.turns import Turn
from foundation.errors import NotFoundError
from storage.base import ConflictError, Record, Store, StoreError

_OPERATOR = Caller("confer")  # whoever happens to look, the answers go back to their owner's thread

RunDetail = dict[str, Any]  # `Run.detail`


class Rescue:
    """Saves paid answers to their thread when the call that asked for them could not."""

    def __init__(self, store: Store, threads: Threads, jobs: Jobs) -> None:
        self._store = store
        self._threads = threads
        self._jobs = jobs
        self._lock = asyncio.Lock()

    async def save_answers(self, run: Run, thread: Thread) -> None:
        """Append the answers that a call of this process ended without saving."""
        await self._append(run.detail(), run.unsaved, thread)

    async def adopt_orphans(self) -> None:
        """Save the answers of processes that died. Call it before threads or jobs are read or continued."""
        with suppress(StoreError):  # whatever is read next reports the outage
            async with self._lock:
                for marker in await self._store.scan(UNSAVED_PREFIX):
                    if not is_alive(marker.value["process"], marker.value["noted_at"]):
                        with suppress(ConflictError):
                            await self._adopt(marker)

    async def _adopt(self, marker: Record) -> None:
        """Claim one dead process's run, so that no other process does, and save its answers and its job."""
        # The claim names no process, so that it lapses by itself if this one fails.
        claim = marker.value | {"process": "", "noted_at": time.time()}
        await self._store.put(marker.key, claim, ttl=self._threads.ttl, version=marker.version)
        if run := await stored_run(self._store, marker.key.removeprefix(UNSAVED_PREFIX)):
            with suppress(NotFoundError):  # the thread was deleted
                await self._append(run, claim["calls"], Thread(**claim["thread"]))
                await self._save_job(run)
        await self._store.delete(marker.key)

    async def _append(self, run: RunDetail, positions: list[int], thread: Thread) -> None:
        """Add the answers at these positions in the run's calls to the thread, unless it has them already."""
        calls = [run["calls"][position] for position in positions]
        arrived = max(call["started_at"] + call["seconds"] for call in calls)
        with suppress(NotFoundError):
            turns = (await self._threads.load(thread.id, _OPERATOR)).turns
            thread.stored = True
            if any(turn.data.run == run["id"] and turn.at >= arrived for turn in turns):
                return  # the call's own write went through after all
        asked = [Turn.from_json(run["questions"][call["question"]]) for call in calls if call["question"] is not None]
        text, spans = join_answers((call["label"], call["answer"]) for call in calls)
        if len(run["calls"]) == 1:
            text = calls[0]["answer"]
            spans = []
        sender = ", ".join(dict.fromkeys(call["model"] for call in calls))
        answer = Turn("assistant", text, run["tool"], sender, "model", data=TurnData(run=run["id"], answers=spans))
        await self._threads.append(thread, [*asked[:1], answer])

    async def _save_job(self, run: RunDetail) -> None:
        """Let `job` list the call, whether or not it had become a job, with every answer that had arrived."""
        job_id = job_id_of(run["id"])
        done = [call for call in run["calls"] if call["outcome"] == "ok"]
        members = [{"model": call["label"], "status": "done", "content": call["answer"]} for call in done]
        with suppress(NotFoundError):
            known = await self._jobs.load(job_id, _OPERATOR)
            if known.state == "finished":
                return
            labels = {call["label"] for call in done}
            members += [member for member in known.members if member["model"] not in labels]
        await self._jobs.save(
            Job(job_id, run["tool"], run["caller"], run["thread"], "lost", run["created_at"], members=members)
        )
