"""The review stage: from a `ReviewPlan` to a `Review`. A new step of reviewing goes into `_conclude`."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from consultation.consultant import Consultant
from consultation.context_report import ContextReport
from consultation.panel import panel_to_json
from consultation.question import Question
from consultation.result import PanelResult
from conversation.history import Seen
from conversation.turn_data import TurnData
from review.answers import Answers, PartReview
from review.asking import PartsRun, ask_reviewers
from review.assessment import Assessment, assess, coverage_of, merged_findings
from review.cross_check import cross_check
from review.finding import Finding, Severity
from review.last_review import last_panel
from review.memory.figures import record_outcomes
from review.memory.notes import DismissalNotes
from review.memory.recall import recall
from review.parsing import requested_code
from review.planning import ReviewPlan
from review.review import Review
from review.schemas import REVIEW_SCHEMA

if TYPE_CHECKING:  # the sandbox is loaded only for a call that proves
    from review.proofs.stage import Prover

REVIEW_PROMPTS = ("_ground_rules", "_findings", "_requests")  # the system prompt's parts after the tool's own


@dataclass(frozen=True)
class ReviewOptions:
    """What the caller wants done with the findings."""

    least_severity: Severity = "low"  # lesser ones are hidden, and counted
    cross_check: bool = False
    show_dismissed: bool = False
    prover: "Prover | None" = None


class ReviewOutcome(NamedTuple):
    """A review, and all the answers that it was made of."""

    review: Review
    result: PanelResult


def as_review_question(question: Question, prompt: str) -> Question:
    """Make a question ask for findings. `prompt` names the system prompt that says what to look for."""
    if not (question.model or question.panel):
        question = replace(question, panel=last_panel(question))
    prompts = (prompt, *REVIEW_PROMPTS)
    notes = DismissalNotes()
    return replace(question, prompts=prompts, schema=REVIEW_SCHEMA, read_requests=requested_code, find_notes=notes)


async def run_review(plan: ReviewPlan, options: ReviewOptions, consultant: Consultant) -> ReviewOutcome:
    """Ask the panel, make one review of its answers, and record that on the thread. Raises if nobody answered.

    What was paid for is read and recorded even if this is cancelled.
    """
    run = PartsRun(consultant)
    try:
        await ask_reviewers(plan, run, consultant)
    except asyncio.CancelledError:
        if any(result.answers for result in run.results):
            await _conclude(plan, run.results, replace(options, cross_check=False, prover=None), consultant)
        raise
    return await _conclude(plan, run.results, options, consultant)


async def _conclude(
    plan: ReviewPlan, results: Sequence[PanelResult], options: ReviewOptions, consultant: Consultant
) -> ReviewOutcome:
    """The steps from the answers to a recorded review, in their order."""
    log = consultant.log
    off_loop = consultant.resources.off_loop
    answers = await off_loop(Answers.read, plan, results)
    result = answers.as_one_result
    failure = None if result.answers else results[0].error
    if failure:
        failure.details |= Review(incomplete=True, coverage=coverage_of(answers)).to_json()
        raise failure
    findings = await off_loop(merged_findings, answers)
    earlier = plan.last.findings if plan.last else ()
    recalled = await recall(findings, earlier, plan.whole.question, plan.subject, answers.code, consultant)
    assessment = await off_loop(assess, answers, recalled)
    review = assessment.review
    if plan.read_files and plan.briefing:
        log.add_report(ContextReport(read_before=sorted(plan.read_files)))
    for warning in _warnings(answers, review):
        log.warn(warning)
    try:
        if options.cross_check:
            log.begin_stage("cross-checking")
            review = replace(review, findings=await _cross_check(review.findings, options, answers, consultant))
        if options.prover:
            await options.prover.prove(review.findings, answers)
    finally:  # the review is paid for, even if a later step is cancelled
        if options.prover:
            review = replace(review, findings=options.prover.with_proofs(review.findings))
        await _record(answers, assessment._replace(review=review), consultant)
        review = review.with_refuted_set_aside()
        shown = review.down_to(options.least_severity)
        shown = shown if options.show_dismissed else replace(shown, dismissed_findings=())
        log.add_salvage(shown.to_json())
    await record_outcomes(review, result.answers, consultant)
    return ReviewOutcome(shown, result)


async def _cross_check(
    findings: Sequence[Finding], options: ReviewOptions, answers: Answers, consultant: Consultant
) -> list[Finding]:
    """Have each part's lone findings checked against that part's code."""
    checked = list(findings)
    origins = {finding.identity: part for part in reversed(answers.all) for finding in part.findings}
    places = asyncio.Semaphore(consultant.resources.settings.parallel_requests)

    async def check(part: PartReview) -> None:
        positions = [at for at, finding in enumerate(findings) if origins.get(finding.identity) is part]
        async with places:
            own = await cross_check([findings[at] for at in positions], options.least_severity, part.result, consultant)
        for position, finding in zip(positions, own, strict=True):
            checked[position] = finding

    async with asyncio.TaskGroup() as group:
        for part in answers.all:
            group.create_task(check(part))
    return checked


async def _record(answers: Answers, assessment: Assessment, consultant: Consultant) -> None:
    """Append the review to the thread, as one question and one answer however many parts it had."""
    plan = answers.plan
    result = answers.as_one_result
    data = TurnData(review=assessment.review.with_refuted_set_aside().to_json(), panel=panel_to_json(plan.whole.panel))
    if assessment.progress:
        findings = [finding.to_remembered() for finding in (*assessment.review.findings, *assessment.still_open)]
        data = replace(data, findings=findings, progress=assessment.progress.to_json())
    if plan.briefing is None:
        await consultant.record(result, data)
        return
    # The thread gets all of the subject, so that the next review can tell what has changed.
    held = Seen.of(consultant.asker.thread.turns)
    question = replace(plan.whole.turn, excerpts=[each for each in plan.subject.excerpts if each not in held])
    sections = [
        (part.result.prepared.label_for(answer.label), answer.text)
        for part in answers.all
        for answer in part.result.answers
    ]
    await consultant.record(result, data, sections if len(answers.all) > 1 else None, question)


def _warnings(answers: Answers, review: Review) -> list[str]:
    warnings = []
    failed: dict[tuple[str, str], list[str]] = {}  # the parts, by member and cause
    for part in answers.all:
        name = part.result.prepared.part
        said = (member.warning for member in part.members)
        warnings += [f"In {name}, {warning}" if name else warning for warning in said if warning]
        for label, error in part.result.failures.items() if len(answers.all) > 1 else ():
            failed.setdefault((label, str(error)), []).append(name or "the part")
    warnings += [f"{label} failed on {', '.join(names)}: {cause}" for (label, cause), names in failed.items()]
    if review.incomplete:
        warnings.append("The review is incomplete, so it does not show that the code is sound.")
    if review.incomplete and len(answers.all) > 1:
        warnings.append("Continue this thread to ask for only what is missing.")
    return warnings
