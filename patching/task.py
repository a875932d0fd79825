"""The patch loop for a task: edits are asked for on the call's thread, until the project's checks pass."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, NamedTuple

from checks.check_runner import CheckRunner
from checks.edits import left_failing
from checks.patch import FileChange
from checks.results import FAILING, CheckResults
from consultation.consultant import Consultant
from consultation.plan import Plan
from consultation.result import Answer, PanelResult
from foundation.errors import InputError, RefusedError
from patching.attempt import PatchAttempt
from patching.loop import AGAIN, Feedback, run_loop
from workspace.roles import is_test_path

ROUNDS: Final = 3
MOST_USD: Final = 2.0
EDITING: Final = ("_ground_rules", "implement_edits", "_requests")  # the system prompt's parts after the task's own

_FAILED = f"Your edits were applied to a copy, and the checks above fail. {AGAIN}"
_NO_EDITS = "No edits were found. Use <edit>, <write> or <delete>, or say why nothing should change."
_UNRELATED = (
    "Your edits were applied to a copy, and add no fault. If the older failures above are no part of the task, say so"
    " and send no edits: yours are then kept. To mend them instead, give the whole set of edits again."
)


@dataclass(frozen=True)
class PatchLimits:
    """How far the loop may go."""

    rounds: int = ROUNDS
    most_usd: float = MOST_USD
    tests_only: bool = False  # refuse edits to anything but tests


@dataclass(frozen=True)
class PatchOutcome:
    """How a loop ended."""

    best: PatchAttempt | None
    before: CheckResults  # the project without the patch
    rounds: int
    last: PanelResult
    refusal: str  # why the last answer gave no patch, if it gave none
    runner: CheckRunner  # with the tests that were selected in the end


class CheckedPlan(NamedTuple):
    """A plan whose prompts hold the report of the project's checks, and those checks' results."""

    plan: Plan
    results: CheckResults


async def plan_with_report(plan: Plan, runner: CheckRunner, consultant: Consultant, most_usd: float) -> CheckedPlan:
    """Check the project as it stands, and add the report to a plan. What can be refused is, before anything runs."""
    require_affordable(plan, consultant, most_usd)
    results = await runner.check()
    report = runner.report_excerpt("checks of the project as it stands", results, {})
    return CheckedPlan(await consultant.plan_with(plan, report), results)


def with_existing_tests(runner: CheckRunner, task: str) -> CheckRunner:
    """Drop from the selection the files that the task is about to write. They join it again once they exist."""
    target = runner.target
    existing = []
    for test in target.select:
        file = target.folder / test.partition("::")[0]
        if os.path.lexists(target.root / file) or any(Path(name).is_relative_to(file) for name in runner.tree.overlay):
            existing.append(test)
        elif file.stem not in task:
            raise InputError(f"`select` names {file}, which does not exist. Correct it; new tests run without it.")
    return replace(runner, target=replace(target, select=existing)) if existing else runner


def require_affordable(plan: Plan, consultant: Consultant, most_usd: float) -> None:
    """Refuse a plan that would take the call's spend past this."""
    plan.require_drafts()
    usd = plan.estimate.cost_usd
    spent = consultant.log.run.spent_usd
    if usd is None:
        # Nothing could hold a paid model to a limit that the caller set.
        if most_usd != MOST_USD and not all(panelist.model.local for panelist in plan.prepared.panel):
            raise RefusedError(
                f"A model's price is unknown, so max_cost_usd of {most_usd:g} cannot be kept. Give it input_price and"
                " output_price in your model catalogue, or leave out the limit.",
                code="BUDGET_EXCEEDED",
            )
        consultant.log.warn("The model's price is unknown, so only the number of rounds limits the cost.")
        usd = 0.0  # what earlier rounds were billed still counts
    if spent + usd > most_usd:
        raise RefusedError(
            f"A round would cost about ${usd:.4f} with ${spent:.4f} spent, and max_cost_usd is {most_usd:g}."
            " Raise it, or use a cheaper model or fewer files.",
            code="BUDGET_EXCEEDED",
        )


async def patch_until_passing(
    checked: CheckedPlan,
    runner: CheckRunner,
    consultant: Consultant,
    limits: PatchLimits,
    on_cancel: Callable[[PatchOutcome], Awaitable[None]],
) -> PatchOutcome:
    """Ask until a patch passes or the limits are reached. Only a failure of the first round is raised.

    If this is cancelled, `on_cancel` is given the best patch so far, if there is one.
    """
    author = _ThreadAuthor(checked.plan, consultant, limits.most_usd)
    judge = _ChecksJudge(runner, checked.results, tests_only=limits.tests_only)
    off_loop = consultant.resources.off_loop
    try:
        end = await run_loop(author, judge, runner.tree, off_loop, rounds=limits.rounds, reminder=_NO_EDITS)
    except asyncio.CancelledError:
        if judge.best:
            await on_cancel(PatchOutcome(judge.best, judge.best.before, author.rounds, author.last, "", judge.runner))
        raise
    for refusal in end.refusals:
        consultant.log.warn(refusal)
    if end.error:
        consultant.log.warn(f"Stopped after round {end.rounds}. {end.error}")
    best = judge.best
    no_edits = "" if end.last.missing_files else "The model made no edits."
    refusal = end.refusals[-1] if end.refusals else no_edits
    return PatchOutcome(best, best.before if best else judge.before, end.rounds, author.last, refusal, judge.runner)


class _ThreadAuthor:
    """Asks each round as a consultation of its own on the call's thread."""

    last: PanelResult  # once it has begun

    def __init__(self, plan: Plan, consultant: Consultant, most_usd: float) -> None:
        self._plan = plan
        self._consultant = consultant
        self._most_usd = most_usd
        self._is_saved = False
        self.rounds = 0  # that were answered

    async def begin(self) -> Answer:
        return await self._ask(self._plan)

    async def revise(self, feedback: Feedback) -> Answer:
        consultant = self._consultant
        first = self._plan.prepared
        consultant.resources.threads.require_room(consultant.asker.thread)
        # A thread that the store failed to keep cannot remind the model.
        recap = "" if self._is_saved else f"{first.turn.text}\n\nYou answered:\n{self.last.answers[0].text}\n\n"
        # Every file is offered again; fitting sends one only if the history no longer holds it.
        excerpts = [*first.context.excerpts, *filter(None, [feedback.report])]
        plan = await consultant.plan(replace(first, turn=first.further_turn(recap + feedback.text, excerpts)))
        require_affordable(plan, consultant, self._most_usd)
        return await self._ask(plan)

    async def _ask(self, plan: Plan) -> Answer:
        self.last = await self._consultant.ask(plan)
        self.rounds += 1
        self._is_saved = await self._consultant.record(self.last)
        return self.last.answers[0]


class _ChecksJudge:
    """Is content with a patch that adds no fault to the project's checks."""

    def __init__(self, runner: CheckRunner, before: CheckResults, *, tests_only: bool) -> None:
        self.runner = runner
        self.before = before
        self.attempts: list[PatchAttempt] = []
        self._tests_only = tests_only

    @property
    def best(self) -> PatchAttempt | None:
        """The attempt that fared best, and of equals the latest."""
        return min(reversed(self.attempts), key=PatchAttempt.badness, default=None)

    def objection(self, changes: Sequence[FileChange]) -> str:
        stray = [change.path for change in changes if self._tests_only and not is_test_path(change.path)]
        return f"Only tests may be written, and {stray[0]} is not a test file." if stray else ""

    async def judge(self, answer: str, changes: Sequence[FileChange], round_number: int) -> Feedback | None:
        results = await self._try(answer, changes)
        new_faults = results.count_new(self.before)
        if not new_faults and (results.test.status not in FAILING or self._only_old_failures(results, answer)):
            return None
        title = f"checks after round {round_number}"
        report = self.runner.report_excerpt(title, results, self.attempts[-1].changed, self.before)
        return Feedback(_FAILED if new_faults else _UNRELATED, report)

    async def _try(self, answer: str, changes: Sequence[FileChange]) -> CheckResults:
        """Run the checks on a patch. It is kept first, so that it is not lost if they cannot be run."""
        self.attempts.append(PatchAttempt(answer, changes, self.before))
        wider = self.runner.with_tests_of(change for change in changes if change.before is not None)
        if wider.target.select != self.runner.target.select:  # or those files' old failures would pass for new
            self.before = await wider.check()
            self.runner = wider
        results = await self.runner.check(changes)
        self.attempts[-1] = PatchAttempt(answer, changes, self.before, results)
        return results

    def _only_old_failures(self, results: CheckResults, answer: str) -> bool:
        """Whether every failing test is one that the model said it leaves. New tests never have to mend any."""
        left = ("",) if self._tests_only else left_failing(answer)
        failed = results.test.tests("failed")
        return results.test.status == "failed" and all(case.test.startswith(left) for case in failed)
