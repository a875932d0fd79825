"""Asking every member about every part of a review at once, and then about what lies across the parts."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from consultation.ask import AskHooks
from consultation.consultant import Consultant
from consultation.drafts import PreparedQuestion
from consultation.plan import Plan
from consultation.result import PanelResult
from consultation.throttle import Throttle
from foundation.errors import RefusedError
from providers.types import TransientError
from review.across_parts import meeting_places
from review.answers import Answers
from review.briefing import Briefing
from review.planning import ReviewPlan
from workspace.excerpt import Excerpt

_PAUSE_SECONDS = 1  # before a part that was rate-limited is asked again, unless the provider names a time
_LONGEST_PAUSE_SECONDS = 60


class PartsRun:
    """The requests of one review. What has arrived can be read however it ends."""

    def __init__(self, consultant: Consultant) -> None:
        self._consultant = consultant
        self._throttles: dict[str, Throttle] = {}  # by the model's id
        self._plans: list[Plan] = []
        self._arrived: list[dict[str, PanelResult]] = []  # for each plan, by the member's label

    @property
    def results(self) -> list[PanelResult]:
        """One result for each plan that was begun."""
        return [_joined(plan, arrived) for plan, arrived in zip(self._plans, self._arrived, strict=True)]

    async def ask_together(self, plan: Plan) -> None:
        """Ask a whole panel about one plan. The budget holds money for all of its members, or refuses them all."""
        arrived = self._begin(plan)

        def keep(result: PanelResult) -> None:
            arrived[""] = result

        keep(await self._consultant.try_asking(plan, AskHooks(on_cancel=keep)))

    async def ask_each(self, plans: Sequence[Plan]) -> None:
        """Ask each member about each plan as soon as its model has a place. A failure is part of the results."""
        progress = self._consultant.log.progress

        async def ask_part(plan: Plan, arrived: dict[str, PanelResult]) -> None:
            async with asyncio.TaskGroup() as members:
                for label in plan.drafts:
                    members.create_task(self._ask_member(plan, label, arrived))
            progress.finish_part()

        async with asyncio.TaskGroup() as parts:  # which waits for every request to unwind, so that each is logged
            for plan in plans:
                parts.create_task(ask_part(plan, self._begin(plan)))

    def _begin(self, plan: Plan) -> dict[str, PanelResult]:
        self._plans.append(plan)
        self._arrived.append({})
        return self._arrived[-1]

    async def _ask_member(self, plan: Plan, label: str, arrived: dict[str, PanelResult]) -> None:
        """Ask one member about one part. After a rate limit it is asked again, until it has had the model to itself."""
        [panelist] = [each for each in plan.prepared.panel if each.label == label]
        alone = Plan(replace(plan.prepared, panel=[panelist]), {label: plan.drafts[label]}, {})
        limit = self._consultant.resources.settings.parallel_requests
        throttle = self._throttles.setdefault(panelist.model.id, Throttle(limit))

        def keep(result: PanelResult) -> None:
            arrived[label] = result

        while True:
            async with throttle.slot() as back_off:
                had_company = throttle.limit > 1
                try:
                    keep(await self._consultant.try_asking(alone, AskHooks(keep, back_off)))
                except RefusedError as refusal:  # by the budget
                    keep(PanelResult(alone.prepared, [], {label: refusal}, {}, alone.prepared.context))
            error = arrived[label].failures.get(label)
            if not (isinstance(error, TransientError) and error.is_rate_limit and had_company):
                return
            await asyncio.sleep(min(error.wait_seconds or _PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS))


async def ask_reviewers(plan: ReviewPlan, run: PartsRun, consultant: Consultant) -> None:
    """Make every request of a review, leaving the results in `run`."""
    briefing = plan.briefing
    if briefing is None or (len(plan.plans) == 1 and not plan.has_last_pass):
        await run.ask_together(plan.plans[0])
        return
    consultant.log.progress.parts = len(plan.plans)
    if not plan.has_last_pass:
        await run.ask_each(plan.plans)
        return
    off_loop = consultant.resources.off_loop
    async with asyncio.TaskGroup() as group:  # the last pass's code is chosen while the parts are being answered
        group.create_task(run.ask_each(plan.plans))
        code = await off_loop(meeting_places, briefing.all_parts, briefing.part_tokens // 2)
    answers = await off_loop(Answers.read, plan, run.results)
    if not answers.parts or any(part.judges for part in answers.parts):
        await run.ask_each([await consultant.plan(_last_pass(briefing, code, answers))])


def _last_pass(briefing: Briefing, code: Sequence[Excerpt], answers: Answers) -> PreparedQuestion:
    said = [f"Before: {briefing.last.review.summary}"] if briefing.last and briefing.is_follow_up else []
    for part in answers.parts:
        said.append(f"{part.result.prepared.part or 'Now'}: {part.summary if part.judges else 'not reviewed'}")
    found = [*answers.plan.carried, *(finding for part in answers.parts for finding in part.findings)]
    return briefing.for_last_pass(code, said, sorted(found, key=lambda finding: finding.rank))


def _joined(plan: Plan, arrived: dict[str, PanelResult]) -> PanelResult:
    """One plan's result. A member that has no answer and no failure in it was cancelled."""
    if "" in arrived:
        return arrived[""]
    results = [arrived[label] for label in plan.drafts if label in arrived]
    return PanelResult(
        prepared=plan.prepared,
        answers=[answer for result in results for answer in result.answers],
        failures={**plan.unfit, **{label: error for result in results for label, error in result.failures.items()}},
        sent={**plan.drafts, **{label: draft for result in results for label, draft in result.sent.items()}},
        context=plan.prepared.context,
    )
