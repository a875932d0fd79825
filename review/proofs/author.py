"""Asking a model for one finding's test and fix, apart from the thread."""

import json
from collections.abc import Sequence
from dataclasses import replace
from os.path import commonprefix
from pathlib import PurePosixPath
from typing import Final

from checks.check_runner import CheckRunner
from checks.results import CheckResults
from consultation.aside import ask_aside
from consultation.consultant import Consultant
from consultation.context_report import context_report
from consultation.drafts import Draft, PreparedQuestion
from consultation.panel import Panelist
from consultation.question import Invitation
from consultation.result import Answer
from patching.loop import Feedback
from review.answers import Answers, PartReview
from review.finding import Finding
from review.proofs.limits import CostLimit
from workspace.context import Context
from workspace.excerpt import Excerpt
from workspace.files import gather
from workspace.roles import FileRole, family_of, module_of, role_of, subject_of

CODE_TOKENS: Final = 16_000  # for one proof's prompt; the model can ask for more
_PROMPTS = ("prove", "_ground_rules", "implement_edits", "_requests")
_LINES_AROUND = 150
_EXAMPLE_LINES = 60


class ProofAuthor:
    """The model that made a finding, asked to show it. So the code goes to no model that the caller did not choose."""

    def __init__(self, prepared: PreparedQuestion, consultant: Consultant, limit: CostLimit) -> None:
        self.model = prepared.panel[0].model.name
        self._prepared = prepared
        self._consultant = consultant
        self._limit = limit
        self._last: Answer | None = None

    async def begin(self) -> Answer:
        return await self._ask(self._prepared)

    async def revise(self, feedback: Feedback) -> Answer:
        assert self._last
        first = self._prepared
        text = f"{first.turn.text}\n\nYou answered:\n{self._last.text}\n\n{feedback.text}"
        excerpts = [*filter(None, [feedback.report]), *self._last.seen.current()]
        return await self._ask(replace(first, turn=first.further_turn(text, excerpts, claims=first.turn.claims)))

    async def _ask(self, prepared: PreparedQuestion) -> Answer:
        with self._limit.request() as admit:

            def admit_and_report(draft: Draft) -> None:
                admit(draft)
                if not self._last:
                    self._consultant.log.add_report(context_report(prepared.context, {self.model: draft.fitted}))

            self._last = await ask_aside(prepared, self._consultant, "proof", admit_and_report)
        self.model = self._last.completion.model.name
        return self._last


async def proof_question(
    finding: Finding, file: str, runner: CheckRunner, first: CheckResults, answers: Answers, consultant: Consultant
) -> PreparedQuestion:
    """The finding, its code, and how the project is tested. `file` is the finding's, from the project's top."""
    part, finder = _finder(finding, answers)
    whole = answers.plan.whole
    added = Context()
    if whole.question.adds_context:
        added = await consultant.resources.off_loop(_code_and_example, finding, file, runner)
    seen = sorted(finder.seen.current(), key=lambda excerpt: excerpt.file != finding.file)
    excerpts = _within_room([*added.excerpts, *seen])
    claim = {"file": file, "line": finding.line, "quote": finding.quote, "title": finding.title}
    claims = json.dumps(claim | {"detail": finding.detail, "fix": finding.fix}, indent=1)
    asked = f"The review was asked:\n{whole.turn.text}"
    text = f"{asked}\n\nShow the claimed fault with a test, and fix it. {runner.how_to_add_a_test(first)}"
    turn = part.result.prepared.further_turn(text, excerpts, claims=claims)
    question = replace(whole.question, schema=None, read_requests=None, blind=False)
    model = finder.completion.model
    prover = Panelist(f"{model.name} proving {finding.id}", model, Invitation(model.id))
    system = await consultant.system_prompt(*_PROMPTS, project=question.project.folder)
    return PreparedQuestion(question, [prover], added, system, turn)


def _finder(finding: Finding, answers: Answers) -> tuple[PartReview, Answer]:
    """The answer that made a finding. One that a follow-up carried over goes to the first member."""
    made = [(part, member) for part in answers.all for member in part.members]
    own = (pair for pair in made if any(each.identity == finding.identity for each in pair[1].findings))
    named = (pair for pair in made if pair[1].answer.label in finding.found_by)
    part, member = next(own, None) or next(named, made[0])
    return part, member.answer


def _code_and_example(finding: Finding, file: str, runner: CheckRunner) -> Context:
    """The finding's file as the disk has it, and the start of the test that is nearest to it. This blocks."""
    target = runner.target
    code = gather([str(target.root / file)], target.access, "found")
    if code.excerpts and code.excerpts[0].tokens > CODE_TOKENS // 2:
        line = finding.line or 1
        code = code.narrowed_to(code.excerpts[0].part(line - _LINES_AROUND, line + _LINES_AROUND))
    in_package = (name for name in target.tracked if PurePosixPath(name).is_relative_to(target.folder.as_posix()))
    tests = [name for name in in_package if role_of(name) is FileRole.TEST and family_of(name) == family_of(file)]
    if not tests:
        return code

    def nearness(test: str) -> tuple[bool, int, bool]:
        shared_folders = commonprefix([test, file]).count("/")  # noqa: RUF071 - whole folders are counted
        return subject_of(test) == module_of(file), shared_folders, subject_of(test) != module_of(test)

    example = gather([str(target.root / max(tests, key=nearness))], target.access, "found")
    return code + example.narrowed_to(example.excerpts[0].part(1, _EXAMPLE_LINES)) if example.excerpts else code


def _within_room(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    """As many as fit, each line once, and the earlier version where two differ."""
    kept: list[Excerpt] = []
    room = CODE_TOKENS
    for excerpt in excerpts:
        if (excerpt.tokens <= room or not kept) and not any(map(excerpt.overlaps, kept)):
            kept.append(excerpt)
            room -= excerpt.tokens
    return kept
