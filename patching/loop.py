"""Ask for edits, check them, and hand the failures back, within a number of rounds and a cost."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Final

from checks.check_runner import CheckRunner
from checks.edits import changes_in, left_failing, prose_of
from checks.flags import flags
from checks.patch import FileChange, diff
from checks.report import Changed, count_new, report
from checks.results import BAD, Results
from consultation.consultant import Consultation
from consultation.project import Project
from consultation.question import Inquiry
from foundation.errors import ConferError, InputError, RefusedError
from tools.arguments import ModelRequest
from tools.base import Reply
from tools.quality.evidence import report_excerpt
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


async def prepare_with_report(
    runner: CheckRunner, project: Project, request: ModelRequest, inquiry: Inquiry, most_usd: float
) -> tuple[Consultation, Results]:
    """A question that carries the project's present report. Whatever can be refused is, before anything runs."""
    consultation = await Consultation.prepare(runner.call, request, inquiry, project)
    if request.dry_run:
        runner.call.warn("A dry run runs no checks: the estimate is for one round, without their report.")
        await consultation.ask_all()  # ends the call with the estimate
    await _afford(consultation, most_usd)
    results = await runner.check()
    excerpt = report_excerpt("checks of the project as it stands", report(results, {}), runner)
    consultation.question = replace(consultation.question, excerpts=[*consultation.question.excerpts, excerpt])
    return consultation, results


def _with_existing_tests(runner: CheckRunner, prompt: str) -> CheckRunner:
    """A selected file that the task speaks of may be about to be written, and joins the selection then."""
    target, existing = runner.target, []
    for test in target.select:
        file = target.folder / test.partition("::")[0]
        if os.path.lexists(target.root / file) or any(Path(name).is_relative_to(file) for name in runner.tree.overlay):
            existing.append(test)
        elif file.stem not in prompt:
            raise InputError(f"`select` names {file}, which does not exist. Correct it; new tests run without it.")
    return replace(runner, target=replace(target, select=existing)) if existing else runner


async def _afford(consultation: Consultation, most_usd: float) -> None:
    call = consultation.call
    usd, spent = await consultation.likely_cost(), call.run.spent_usd
    if usd is None:
        _allow_unknown_price(consultation, most_usd)
        usd = 0.0  # what earlier rounds were billed still counts
    if spent + usd > most_usd:
        raise RefusedError(
            f"A round would cost about ${usd:.4f} with ${spent:.4f} spent, and max_cost_usd is {most_usd:g}."
            " Raise it, or use a cheaper model or fewer files.",
            code="BUDGET_EXCEEDED",
        )


def _allow_unknown_price(consultation: Consultation, most_usd: float) -> None:
    """Refuse a paid model if the caller set a limit of their own, since nothing could hold the model to it."""
    paid = [seat.model for seat in consultation.seats if not seat.model.local]
    if paid and most_usd != MOST_USD:
        raise RefusedError(
            f"A model's price is unknown, so max_cost_usd of {most_usd:g} cannot be kept. Give it input_price and"
            " output_price in your model catalogue, or leave out the limit.",
            code="BUDGET_EXCEEDED",
        )
    consultation.call.warn("The model's price is unknown, so only the number of rounds limits the cost.")


@dataclass(frozen=True)
class Attempt:
    answer: str
    changes: Sequence[FileChange]
    before: Results  # of the same selection of tests
    results: Results | None = None  # None if the checks could not be started

    def report(self) -> dict[str, Any]:
        return report(self.results, {c.path: c.ranges for c in self.changes}, self.before) if self.results else {}

    def badness(self) -> tuple[int, ...]:
        if (results := self.results) is None:
            return (2,)
        broken = results.test.status in ("timed_out", "error")
        return broken, count_new(results, self.before), len(results.test.tests("failed"))


@dataclass
class PatchLoop:
    runner: CheckRunner
    project: Project
    request: ModelRequest
    inquiry: Inquiry
    rounds: int = ROUNDS
    most_usd: float = MOST_USD
    tests_only: bool = False
    attempts: list[Attempt] = field(default_factory=list)
    asked: list[Consultation] = field(default_factory=list)
    before: Results = field(init=False)
    _refusal: str = ""  # why the last answer gave no patch

    async def run(self) -> Reply:
        call, self.runner = self.runner.call, _with_existing_tests(self.runner, self.request.prompt)
        first, self.before = await prepare_with_report(
            self.runner, self.project, self.request, self.inquiry, self.most_usd
        )
        await first.ask_all()
        files, sent = call.files, list(call.run.sent)
        try:
            following = await self._weigh(first)
            while following and len(self.asked) < self.rounds:
                call.services.threads.require_room(call.thread)
                await _afford(following, self.most_usd)
                await following.ask_all()
                sent += call.run.sent
                following = await self._weigh(following)
        except ConferError as error:
            call.warn(f"Stopped after round {len(self.asked)}. {error}")
        call.files, call.run.sent = files, list(dict.fromkeys(sent))
        return await call.services.off_loop(self._reply)

    async def _weigh(self, consultation: Consultation) -> Consultation | None:
        """Try an answer's edits. Returns what to ask next, if anything."""
        call, answer = self.runner.call, consultation.answers[0]
        self.asked.append(consultation)
        turns = len(call.thread.turns)
        await consultation.keep()
        # A thread that the store failed to keep cannot remind the model.
        kept = len(call.thread.turns) > turns
        recap = "" if kept else f"{self.asked[0].question.text}\n\nYou answered:\n{answer.text}\n\n"

        def again(text: str, *reports: Excerpt) -> Consultation:
            # Fitting sends a file again only if the history no longer holds it.
            question = replace(call.turn(recap + text), excerpts=[*consultation.material.excerpts, *reports])
            return replace(consultation, question=question, answers=[], failures={})

        try:
            if answer.completion.cut_off:
                raise InputError("The answer was cut off. Make the edits shorter.")
            changes = await call.services.off_loop(changes_in, answer.text, self.runner.tree)
            if self.tests_only and (stray := [c.path for c in changes if not is_test_path(c.path)]):
                raise InputError(f"Only tests may be written, and {stray[0]} is not a test file.")
        except InputError as error:
            self._refusal = f"The edits of round {len(self.asked)} were refused. {error}"
            call.warn(self._refusal)
            return again(f"None of your edits was applied. {error}\n\n{_AGAIN}")
        if answer.unmet or (self.attempts and (not changes or changes == self.attempts[-1].changes)):
            return None
        if not changes:
            reminded, self._refusal = bool(self._refusal), self._refusal or "The model made no edits."
            return None if reminded else again(_NO_EDITS)
        self.attempts.append(Attempt(answer.text, changes, self.before))
        wider = self.runner.with_tests_of(change for change in changes if change.before is not None)
        if wider.target.select != self.runner.target.select:  # or those files' old failures would pass for new
            self.runner, self.before = wider, await wider.check()
        results = await self.runner.check(changes)
        attempt = self.attempts[-1] = Attempt(answer.text, changes, self.before, results)
        new = count_new(results, self.before)
        if not new and (results.test.status not in BAD or self._is_excused(results, answer.text)):
            return None
        excerpt = report_excerpt(f"checks after round {len(self.asked)}", attempt.report(), self.runner)
        return again(_FAILED if new else _UNRELATED, excerpt)

    def _is_excused(self, results: Results, answer: str) -> bool:
        """Whether old failures need no further round. Mending them may be the task, but never that of new tests."""
        left = ("",) if self.tests_only else left_failing(answer)
        return results.test.status == "failed" and all(c.test.startswith(left) for c in results.test.tests("failed"))

    @property
    def best(self) -> Attempt | None:
        return min(reversed(self.attempts), key=Attempt.badness, default=None)

    def _reply(self) -> Reply:
        call, best, last = self.runner.call, self.best, self.asked[-1]
        before = best.before if best else self.before
        touched: Changed = {change.path: () for change in best.changes} if best else {}
        shared = {"rounds": len(self.asked), "quality_before": report(before, touched, brief=bool(best))}
        if best is None:
            said = {"content": f"There is no patch. {self._refusal}".strip(), "llm_output": last.answers[0].text}
            return {"verdict": "failed", **said, **shared, **last.unmet_reply()}
        patch, encoded = diff(best.changes, self.runner.tree.root, call.services.secrets)
        if encoded:
            call.warn(
                f"The patch has {', '.join(encoded)} in git's binary form, as text would show a secret or is not"
                " UTF-8. git apply takes it; read those edits in llm_output."
            )
        flagged = flags(best.changes, before, best.results, self.runner.target.commands, self.runner.target.folder)
        summary = _summary(best.results, before, flagged, self.runner.target.select)
        own = {
            "verdict": best.results.verdict if best.results else "incomplete",
            "content": f"{summary}\n\n{prose_of(best.answer)}".strip(),
            "flags": flagged,
            "patch": patch,
            "quality_report": best.report(),
        }
        return {key: value for key, value in own.items() if value} | shared | {"llm_output": best.answer}


def _summary(results: Results | None, before: Results, flagged: Sequence[str], select: Sequence[str]) -> str:
    if results is None:
        words = "The patch could not be checked."
    elif results.verdict == "passed":
        words = "The patch passes the checks."
    elif results.verdict == "incomplete" and results.lacks_tests:
        words = "The patch is not proven: some tests could not be copied, so they did not run."
    elif results.verdict == "incomplete":
        words = f"The patch is not proven (lint: {results.lint.status}, tests: {results.test.status})."
    elif new := count_new(results, before):
        words = f"The patch FAILS the checks. New faults: {new}."
    elif results.test.status in ("error", "timed_out"):
        words = "The patch is not proven: the tests do not finish, with it or without it."
    else:
        words = "The patch adds no fault. The checks still FAIL, though only in ways that they did before it."
    words += " Only the selected tests were run." if select else ""
    return f"{words} Read its flags before you apply it." if flagged else words
