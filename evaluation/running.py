"""Carrying out a plan: several cases side by side, each model's review saved as soon as it ends."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from accounting.spend import dollars
from evaluation.mining import Case
from evaluation.planning import OnProgress, Pair, Plan
from evaluation.replay import Replay, Stage
from evaluation.scratch import scratch_folder
from evaluation.trials import Reviewer, Trial, TrialStore
from foundation.errors import ConferError, RefusedError
from storage.base import StoreError
from tools.services import Services
from workspace.git.command import GitError

_STAGES = 4
_HISTORY_COMMITS = 1000  # for a model that asks for a log or a blame; all of a long history takes minutes to copy


@dataclass(frozen=True)
class Results:
    """The trials so far, stored and new. A pair that is missing was never asked."""

    trials: Mapping[Pair, Trial]
    spent_usd: float  # by this run
    stopped_by: ConferError | None


async def run_plan(plan: Plan, services: Services, most_usd: float | None, on_progress: OnProgress) -> Results:
    """Ask for the reviews that a plan lacks, until they are done or the budget or the store stops it."""
    run = _Run(plan, services, most_usd, on_progress)
    for case in plan.cases if plan.request.fresh else ():
        await run.stored.forget(case, plan.reviewers)
    with scratch_folder() as scratch:
        if most_usd is not None:  # one case alone shows how far the estimates are out, before several are begun
            await run.review([case for case in plan.cases if run.waiting(case)][:1], scratch, 1)
        await run.review(plan.cases, scratch, _STAGES)
        if isinstance(run.stopped_by, RefusedError):  # the money may only have been held by the other cases
            run.stopped_by = None
            await run.review(plan.cases, scratch, 1)
    return Results(run.trials, run.spent_usd, run.stopped_by)


class _Run:
    """The state of one evaluation while it runs."""

    def __init__(self, plan: Plan, services: Services, most_usd: float | None, on_progress: OnProgress) -> None:
        self.stored = TrialStore(services.store, services.threads.ttl, plan.terms)
        self.trials = dict(plan.done)
        self.spent_usd = 0.0
        self.stopped_by: ConferError | None = None
        self._plan = plan
        self._services = services
        self._most_usd = most_usd
        self._on_progress = on_progress
        self._begun_usd = 0.0  # the estimate for the reviews that are under way
        self._ended_usd = 0.0  # and for those that have ended

    def waiting(self, case: Case) -> list[Reviewer]:
        """The models that have yet to be asked about a case."""
        return [each for each in self._plan.reviewers if (case.change.id, each) not in self.trials]

    async def review(self, cases: Sequence[Case], scratch: Path, stages: int) -> None:
        """Go through the cases once, with this many at a time."""
        self._report()
        queue = iter(cases)
        async with asyncio.TaskGroup() as group:
            for number in range(stages):
                stage = Stage(self._services, self._plan.git, scratch / str(number), self._plan.request.thinking)
                group.create_task(self._work_through(queue, stage))

    async def _work_through(self, cases: Iterator[Case], stage: Stage) -> None:
        for case in cases:
            waiting = self.waiting(case)
            usd = sum(self._plan.estimates[case.change.id, each] or 0 for each in waiting)
            if waiting and self._may_begin(usd):
                self._begun_usd += usd
                await self._review_case(case, waiting, stage)
                self._begun_usd -= usd
                self._ended_usd += usd

    def _may_begin(self, usd: float) -> bool:
        overrun = max(1, self.spent_usd / self._ended_usd) if self._ended_usd else 1
        if self._most_usd is not None and self.spent_usd + (self._begun_usd + usd) * overrun > self._most_usd:
            self.stopped_by = self.stopped_by or RefusedError(
                f"{dollars(self.spent_usd)} is spent, and the next case may pass --max-cost.", code="BUDGET_EXCEEDED"
            )
        return self.stopped_by is None

    async def _review_case(self, case: Case, reviewers: list[Reviewer], stage: Stage) -> None:
        try:
            async with stage.replay(case, depth=_HISTORY_COMMITS) as replay, asyncio.TaskGroup() as group:
                for reviewer in reviewers:
                    group.create_task(self._review(replay, reviewer))
        except (GitError, OSError) as error:  # such as a full disk, which must not cancel the reviews of other cases
            failed = Trial("failed", problem=f"the change could not be checked out: {error}")
            self.trials |= {(case.change.id, reviewer): failed for reviewer in reviewers}
            self._report()

    async def _review(self, replay: Replay, reviewer: Reviewer) -> None:
        attempt = await replay.review(reviewer)
        self.spent_usd += attempt.spent_usd
        if attempt.refusal:
            self.stopped_by = self.stopped_by or attempt.refusal
            return
        self.trials[replay.case.change.id, reviewer] = attempt.trial
        try:
            if attempt.trial.status != "failed":
                await self.stored.put(replay.case, reviewer, attempt.trial)
        except StoreError as error:  # to go on would buy answers that cannot be kept
            self.stopped_by = error
        self._report()

    def _report(self) -> None:
        self._on_progress("Reviewing", len(self.trials), len(self._plan.cases) * len(self._plan.reviewers))
