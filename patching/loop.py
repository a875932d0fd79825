"""Ask for edits, check them, and hand the failures back, within a number of rounds and a cost."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, NamedTuple

from checks.check_runner import CheckRunner
from checks.edits import changes_in, left_failing
from checks.patch import FileChange
from checks.results import FAILING, CheckResults
from consultation.consultant import Consultant
from consultation.drafts import PreparedQuestion
from consultation.plan import Plan
from consultation.result import Answer, PanelResult
from foundation.errors import ConferError, InputError, RefusedError
from patching.attempt import PatchAttempt
from workspace.excerpt import Excerpt
from workspace.roles import is_test_path

ROUNDS: Final = 3
MOST_USD: Final = 2.0
EDITING: Final = ("_ground_rules", "implement_edits", "_requests")  # the system prompt's parts after the task's own

_AGAIN = "Answer with the whole set of edits again, against the files as you were shown them."
_FAILED = f"Your edits were applied to a copy, and the checks above fail. {_AGAIN}"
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


class _Feedback(NamedTuple):
    """What the model is told for its next round."""

    text: str
    report: Excerpt | None = None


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


class PatchLoop:
    """The rounds of one patch. Each is a consultation of its own on the same thread."""

    def __init__(self, runner: CheckRunner, before: CheckResults, consultant: Consultant, limits: PatchLimits) -> None:
        self._runner = runner
        self._before = before
        self._consultant = consultant
        self._limits = limits
        self._attempts: list[PatchAttempt] = []
        self._rounds = 0
        self._refusal = ""

    async def run(self, plan: Plan) -> PatchOutcome:
        """Ask until a patch passes or the limits are reached. Only a failure of the first round is raised."""
        consultant = self._consultant
        result = await consultant.ask(plan)
        try:
            while True:
                self._rounds += 1
                is_saved = await consultant.record(result)
                feedback = await self._check_answer(result.answers[0])
                if feedback is None or self._rounds == self._limits.rounds:
                    break
                consultant.resources.threads.require_room(consultant.asker.thread)
                # A thread that the store failed to keep cannot remind the model.
                recap = "" if is_saved else f"{plan.prepared.turn.text}\n\nYou answered:\n{result.answers[0].text}\n\n"
                following = await consultant.plan(self._follow_up(plan.prepared, recap, feedback))
                require_affordable(following, consultant, self._limits.most_usd)
                result = await consultant.ask(following)
        except ConferError as error:
            consultant.log.warn(f"Stopped after round {self._rounds}. {error}")
        best = min(reversed(self._attempts), key=PatchAttempt.badness, default=None)
        return PatchOutcome(
            best, best.before if best else self._before, self._rounds, result, self._refusal, self._runner
        )

    def _follow_up(self, first: PreparedQuestion, recap: str, feedback: _Feedback) -> PreparedQuestion:
        # Every file is offered again; fitting sends one only if the history no longer holds it.
        excerpts = [*first.context.excerpts, *filter(None, [feedback.report])]
        return replace(first, turn=first.further_turn(recap + feedback.text, excerpts))

    async def _check_answer(self, answer: Answer) -> _Feedback | None:
        """Try an answer's edits. Returns what to tell the model, or None if there is no point in another round."""
        try:
            changes = await self._edits_in(answer)
        except InputError as error:
            self._refusal = f"The edits of round {self._rounds} were refused. {error}"
            self._consultant.log.warn(self._refusal)
            return _Feedback(f"None of your edits was applied. {error}\n\n{_AGAIN}")
        is_unchanged = self._attempts and (not changes or changes == self._attempts[-1].changes)
        if answer.missing_files or is_unchanged:
            return None
        if not changes:
            was_reminded = bool(self._refusal)
            self._refusal = self._refusal or "The model made no edits."
            return None if was_reminded else _Feedback(_NO_EDITS)
        results = await self._try(answer.text, changes)
        new_faults = results.count_new(self._before)
        if not new_faults and (results.test.status not in FAILING or self._only_old_failures(results, answer.text)):
            return None
        title = f"checks after round {self._rounds}"
        report = self._runner.report_excerpt(title, results, self._attempts[-1].changed, self._before)
        return _Feedback(_FAILED if new_faults else _UNRELATED, report)

    async def _edits_in(self, answer: Answer) -> list[FileChange]:
        """Work out an answer's edits. Raises InputError for those that may not be applied."""
        if answer.completion.cut_off:
            raise InputError("The answer was cut off. Make the edits shorter.")
        changes = await self._consultant.resources.off_loop(changes_in, answer.text, self._runner.tree)
        stray = [change.path for change in changes if not is_test_path(change.path)]
        if self._limits.tests_only and stray:
            raise InputError(f"Only tests may be written, and {stray[0]} is not a test file.")
        return changes

    async def _try(self, answer: str, changes: list[FileChange]) -> CheckResults:
        """Run the checks on a patch. It is kept first, so that it is not lost if they cannot be run."""
        self._attempts.append(PatchAttempt(answer, changes, self._before))
        wider = self._runner.with_tests_of(change for change in changes if change.before is not None)
        if wider.target.select != self._runner.target.select:  # or those files' old failures would pass for new
            self._before = await wider.check()
            self._runner = wider
        results = await self._runner.check(changes)
        self._attempts[-1] = PatchAttempt(answer, changes, self._before, results)
        return results

    def _only_old_failures(self, results: CheckResults, answer: str) -> bool:
        """Whether every failing test is one that the model said it leaves. New tests never have to mend any."""
        left = ("",) if self._limits.tests_only else left_failing(answer)
        failed = results.test.tests("failed")
        return results.test.status == "failed" and all(case.test.startswith(left) for case in failed)
