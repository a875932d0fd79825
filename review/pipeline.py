"""The report of every reviewing tool."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from consultation.consultant import Consultation
from consultation.question import Answer
from consultation.subject import Subject
from conversation.history import Seen
from conversation.turns import Turn
from foundation.errors import ConferError
from review.citations import CitationChecker
from review.coverage import Coverage, Reader, measure_coverage
from review.cross_check import cross_check
from review.finding import REVIEW_SCHEMA, SEVERITIES, Finding
from review.merging import compare, describe_gone, merge, remember
from review.parsing import ParsedAnswer, parse_review, requested_code
from review.review import Review, stored_review
from tools.arguments import Mark
from tools.base import Reply
from tools.steps import StepRequest
from tools.workflow import Report

_MOST_FINDINGS = 200  # from one reviewer; beyond that it is looping


class ReviewRequest(StepRequest):
    severity_filter: Annotated[Literal["critical", "high", "medium", "low", "all"], Mark.KEPT] = "all"
    cross_check: bool = Field(False, description="Refute lone findings")
    blind: bool = Field(False, description="Withhold your notes")


@dataclass(frozen=True)
class _MemberReview:
    """One member's answer, with its citations checked."""

    answer: Answer
    parsed: ParsedAnswer
    sources: CitationChecker

    @property
    def shortcoming(self) -> str | None:
        """Why this answer is no judgement of the code, if it is not."""
        if self.answer.unmet:
            return "asked for code that it did not get"
        if not self.parsed.parsed:
            return "gave an answer that could not be read as a whole list of findings"
        return None if self.parsed.judged else "did not judge the code"


def _read(answer: Answer) -> _MemberReview:
    parsed = parse_review(answer.text, answer.label)
    if answer.completion.cut_off or len(parsed.findings) > _MOST_FINDINGS:
        worst_first = sorted(parsed.findings, key=lambda finding: SEVERITIES.index(finding.severity))
        parsed = ParsedAnswer(answer.text, worst_first[:_MOST_FINDINGS])
    if not (parsed.findings or (parsed.judged and not answer.unmet)):
        # What it found before it asked for more code stands until it gives a last word.
        earlier = (
            parse_review(round_.request, answer.label).findings for round_ in answer.fitted.question.rounds[::-1]
        )
        parsed = replace(parsed, findings=next(filter(None, earlier), [])[:_MOST_FINDINGS])
    sources = CitationChecker(answer.seen)
    for finding in parsed.findings:
        sources.check(finding)
    return _MemberReview(answer, parsed, sources)


def _assess(consultation: Consultation) -> tuple[list[_MemberReview], Review]:
    """Read, check and merge the panel's answers. This blocks."""
    members = [_read(answer) for answer in consultation.answers]
    findings = merge([finding for member in members for finding in member.parsed.findings])
    coverage = _coverage(consultation, members)
    nobody_judged = all(member.shortcoming for member in members)
    # An answer that could not be read may hold a finding that a gate would never see.
    incomplete = bool(coverage.unreviewed) or nobody_judged or not all(member.parsed.parsed for member in members)
    is_panel = len(consultation.seats) > 1
    texts = [f"{m.answer.label}: {m.parsed.text}" if is_panel else m.parsed.text for m in members if m.parsed.text]
    summary = "\n\n".join(texts) or ("" if findings or incomplete else "Nothing was found.")
    return members, Review(summary, findings, incomplete, coverage)


def _coverage(consultation: Consultation, members: Sequence[_MemberReview]) -> Coverage:
    readers = [Reader(member.answer.label, member.answer.seen, member.shortcoming) for member in members]
    failed = {label: fitted for label, fitted in consultation.prompts.items() if label in consultation.failures}
    readers += [Reader(label, Seen.of(fitted.turns), "failed") for label, fitted in failed.items()]
    subject = consultation.material.subject
    return measure_coverage(subject if subject.excerpts else _inherited_subject(consultation), readers)


def _inherited_subject(consultation: Consultation) -> Subject:
    """The subject of a follow-up that names no code: what the thread was given, and what it has lacked so far."""
    turns = consultation.call.thread.turns
    code = Seen([*Seen.of(turns).excerpts, *consultation.material.excerpts]).current()
    excerpts = [excerpt for excerpt in code if excerpt.origin in ("named", "inline", "diff")]
    at_hand = {excerpt.file for excerpt in code if excerpt.whole} | {excerpt.file for excerpt in excerpts}
    last = next(filter(None, map(stored_review, reversed(turns))), None)
    lacking = [omission for omission in last.coverage.unreviewed if omission.path not in at_hand] if last else []
    return Subject(excerpts, [*consultation.material.subject.omitted, *lacking])


async def _review(consultation: Consultation) -> Reply:
    call, request = consultation.call, consultation.request
    assert isinstance(request, ReviewRequest)
    try:
        await consultation.ask_all()
    except ConferError as error:
        if consultation.failures and not request.dry_run:
            error.details |= Review("", (), True, _coverage(consultation, [])).to_json()
        raise
    members, review = await call.services.off_loop(_assess, consultation)
    _warn_of_shortcomings(consultation, members, review)
    judges = [member.sources for member in members if not member.shortcoming]
    last = next((t for t in reversed(call.thread.turns) if t.tool == call.tool and "findings" in t.data), None)
    follow_up, still_open = Reply(), list[Finding]()
    if last:
        _note_lost_panel(consultation, last)
    if last and judges:
        seen_then = Seen.of(turn for turn in call.thread.turns if turn.id < last.id)
        follow_up, still_open = await call.services.off_loop(
            _follow_up, review.findings, judges, last.data["findings"], seen_then
        )
    least = len(SEVERITIES) if request.severity_filter == "all" else SEVERITIES.index(request.severity_filter)
    shown = [finding for finding in review.findings if SEVERITIES.index(finding.severity) <= least]
    try:
        if request.cross_check:
            call.progress.stage = "cross-checking"
            await cross_check(consultation, shown)
    finally:  # the review is paid for, even if the cross-check is cancelled
        remembered = {"findings": remember([*review.findings, *still_open])} if judges else {}
        await consultation.keep(data={"review": review.to_json()} | remembered)
    reply = replace(review, findings=shown).to_json() | {
        "filtered_out": len(review.findings) - len(shown),
        "since_last": follow_up,
        "unparsed": not all(member.parsed.parsed for member in members),
    }
    return {key: value for key, value in (reply | _unmet_keys(consultation, review)).items() if value}


def _unmet_keys(consultation: Consultation, review: Review) -> Reply:
    """The keys that say that every member wanted more code. A review with findings is more than that request."""
    if not all(answer.unmet for answer in consultation.answers):
        return {}
    unmet = consultation.unmet_reply()
    if review.findings:
        return unmet | {"status": "complete"}
    return {"content": "\n\n".join(answer.text for answer in consultation.answers)} | unmet


def _warn_of_shortcomings(consultation: Consultation, members: Sequence[_MemberReview], review: Review) -> None:
    call = consultation.call
    for member in members:
        label = member.answer.label
        if member.answer.unmet:
            call.warn(f"{label} did not finish; it asked for {', '.join(member.answer.unmet)}.")
        elif not member.parsed.parsed:
            call.warn(
                f"{label} did not give a whole list of findings in the form asked for; its answer is in `content`."
            )
        elif not member.parsed.judged:
            call.warn(f"{label} did not judge the code.")
    if review.incomplete:
        call.warn("The review is incomplete, so it does not show that the code is sound.")


def _note_lost_panel(consultation: Consultation, last: Turn) -> None:
    """One reviewer's silence about another's finding would otherwise read as a fix."""
    call, request = consultation.call, consultation.request
    if "model" not in last.data and not (request.model or request.models):
        call.warn(
            f"The last review was by a panel ({last.sender}), and this one by {consultation.answers[0].label} alone."
            " To ask a panel again, name it in `models`, or with -m."
        )


def _follow_up(
    findings: Sequence[Finding], judges: Sequence[CitationChecker], earlier: list[dict[str, Any]], seen_then: Seen
) -> tuple[Reply, list[Finding]]:
    """The comparison with the previous review, and its findings in files that this one did not see."""
    absent = compare(findings, earlier)
    unseen = [f for f in absent if f.citation != "missing" and not any(f.file in seen for seen in judges)]
    counts = Counter(finding.since_last for finding in findings)
    then = CitationChecker(seen_then)
    gone = [describe_gone(finding, judges, then) for finding in absent if finding not in unseen]
    summary = {"new": counts["new"], "still_there": counts["still_there"], "gone": gone}
    return summary | ({"not_reviewed": len(unseen)} if unseen else {}), unseen


FINDINGS = Report(("_findings", "_requests"), REVIEW_SCHEMA, _review, requested_code)
