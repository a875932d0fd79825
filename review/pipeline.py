"""The review stage: from a `PanelResult` to a `Review`. A new step of reviewing goes into `review_answers`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from consultation.consultant import Consultant
from consultation.panel import panel_of, panel_to_json
from consultation.question import Invitation, Question
from consultation.result import PanelResult
from conversation.history import Seen
from conversation.turn_data import TurnData
from conversation.turns import Turn
from review.attribution import keep_attribution
from review.citations import CitationChecker
from review.coverage import Coverage, Reader, measure_coverage
from review.cross_check import cross_check
from review.finding import Finding, Severity
from review.follow_up import compare_reviews
from review.members import MemberReview, read_answer
from review.memory.figures import record_outcomes
from review.memory.notes import DismissalNotes
from review.memory.recall import Recalled, recall
from review.merging import merge
from review.parsing import requested_code
from review.pre_existing import label_pre_existing
from review.review import Review, stored_review
from review.schemas import REVIEW_SCHEMA
from workspace.context import Subject

REVIEW_PROMPTS = ("_ground_rules", "_findings", "_requests")  # the system prompt's parts after the tool's own


@dataclass(frozen=True)
class ReviewOptions:
    """What the caller wants done with the findings."""

    least_severity: Severity = "low"  # lesser ones are hidden, and counted
    cross_check: bool = False
    show_dismissed: bool = False


class _Assessment(NamedTuple):
    review: Review
    carried: list[Finding] | None  # earlier findings to remember beside this review's; None if nobody judged


def as_review_question(question: Question, prompt: str) -> Question:
    """Make a question ask for findings. `prompt` names the system prompt that says what to look for."""
    if not (question.model or question.panel):
        question = replace(question, panel=_last_panel(question))
    prompts = (prompt, *REVIEW_PROMPTS)
    notes = DismissalNotes()
    return replace(question, prompts=prompts, schema=REVIEW_SCHEMA, read_requests=requested_code, find_notes=notes)


def _last_panel(question: Question) -> list[Invitation]:
    """The panel of the thread's last review. A follow-up keeps it, or one model's silence would read as a fix."""
    last = next((turn for turn in reversed(question.asker.thread.turns) if stored_review(turn)), None)
    return panel_of(last) if last else []


async def review_answers(result: PanelResult, options: ReviewOptions, consultant: Consultant) -> Review:
    """Turn a panel's answers into one review, and record it on the thread. Raises if nobody answered."""
    log = consultant.log
    error = result.error
    if error:
        error.details |= Review(incomplete=True, coverage=_coverage(result, [])).to_json()
        raise error
    question = result.prepared.question
    previous = _previous_review(question)
    members, merged = await consultant.resources.off_loop(_read_and_merge, result)
    earlier = [Finding.from_json(finding) for finding in previous.data.findings or ()] if previous else []
    seen = [*Seen.of(question.asker.thread.turns).excerpts, *result.context.excerpts]
    recalled = await recall(merged, earlier, question, result.context.subject, seen, consultant)
    review, carried = await consultant.resources.off_loop(_assess, result, members, recalled, previous)
    for warning in _warnings(members, review):
        log.warn(warning)
    try:
        if options.cross_check:
            log.begin_stage("cross-checking")
            checked = await cross_check(review.findings, options.least_severity, result, consultant)
            review = replace(review, findings=checked)
    finally:  # the review is paid for, even if a later step is cancelled
        findings = None if carried is None else [finding.to_remembered() for finding in (*review.findings, *carried)]
        review = review.with_refuted_set_aside()
        panel = panel_to_json(result.prepared.panel)
        await consultant.record(result, TurnData(review=review.to_json(), findings=findings, panel=panel))
    await record_outcomes(review, result.answers, consultant)
    if not options.show_dismissed:
        review = replace(review, dismissed_findings=())
    return review.down_to(options.least_severity)


def _previous_review(question: Question) -> Turn | None:
    """The turn of this tool's last review on the thread in which someone gave a judgement."""
    turns = reversed(question.asker.thread.turns)
    return next((turn for turn in turns if turn.tool == question.asker.tool and turn.data.findings is not None), None)


def _read_and_merge(result: PanelResult) -> tuple[list[MemberReview], list[Finding]]:
    """Read and check each answer, and merge their findings. This blocks."""
    members = [read_answer(answer) for answer in result.answers]
    findings = merge([finding for member in members for finding in member.findings])
    findings = keep_attribution(findings, result.prepared.question.asker.thread.turns)
    return members, label_pre_existing(findings, _subject(result))


def _assess(
    result: PanelResult, members: Sequence[MemberReview], recalled: Recalled, previous: Turn | None
) -> _Assessment:
    """Measure the answers' coverage, and compare their findings with the last review's. This blocks."""
    judges = [member for member in members if not member.shortcoming]
    findings = recalled.findings
    coverage = _coverage(result, members)
    # An answer that could not be read may hold a finding that a gate would never see.
    unparsed = not all(member.parsed.parsed for member in members)
    incomplete = bool(coverage.unreviewed) or not judges or unparsed
    is_clean = not (findings or recalled.dismissed or incomplete)
    summary = _summary(result, members) or ("Nothing was found." if is_clean else "")
    review = Review(summary, findings, incomplete, coverage, unparsed=unparsed)
    review = replace(review, dismissed=len(recalled.dismissed), dismissed_findings=recalled.dismissed)
    if not judges:
        return _Assessment(review, None)
    if previous is None:
        return _Assessment(review, [])
    earlier = recalled.earlier
    seen_then = Seen.of(turn for turn in result.prepared.question.asker.thread.turns if turn.id < previous.id)
    comparison = compare_reviews(findings, earlier, [judge.code for judge in judges], CitationChecker(seen_then))
    review = replace(review, findings=comparison.findings, since_last=comparison.since_last)
    return _Assessment(review, comparison.still_open)


def _summary(result: PanelResult, members: Sequence[MemberReview]) -> str:
    said = [(member.answer.label, member.parsed.text) for member in members if member.parsed.text]
    return "\n\n".join(f"{label}: {text}" if result.is_panel else text for label, text in said)


def _coverage(result: PanelResult, members: Sequence[MemberReview]) -> Coverage:
    readers = [Reader(member.answer.label, member.answer.seen, member.shortcoming) for member in members]
    for label, draft in result.sent.items():
        if label in result.failures:
            readers.append(Reader(label, Seen.of(draft.fitted.turns), "failed"))
    return measure_coverage(_subject(result), readers)


def _subject(result: PanelResult) -> Subject:
    subject = result.context.subject
    return subject if subject.excerpts else _inherited_subject(result)


def _inherited_subject(result: PanelResult) -> Subject:
    """The subject of a follow-up that names no code: what the thread was given, and what it has lacked so far."""
    turns = result.prepared.question.asker.thread.turns
    code = Seen([*Seen.of(turns).excerpts, *result.context.excerpts]).current()
    excerpts = [excerpt for excerpt in code if excerpt.origin in ("named", "inline", "diff")]
    at_hand = {excerpt.file for excerpt in code if excerpt.whole} | {excerpt.file for excerpt in excerpts}
    last = next(filter(None, map(stored_review, reversed(turns))), Review())
    lacking = [omission for omission in last.coverage.unreviewed if omission.path not in at_hand]
    return Subject(excerpts, [*result.context.subject.omitted, *lacking])


def _warnings(members: Sequence[MemberReview], review: Review) -> list[str]:
    warnings = [member.warning for member in members if member.warning]
    if review.incomplete:
        warnings.append("The review is incomplete, so it does not show that the code is sound.")
    return warnings
