"""The report of every reviewing tool."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from conversation.history import Seen
from conversation.turns import Turn
from tools.arguments import Mark
from tools.base import Reply
from tools.consultation.inquiry import Answer
from tools.consultation.panel import Consultation
from tools.findings.citations import Sources
from tools.findings.cross_check import cross_check
from tools.findings.finding import REVIEW_SCHEMA, SEVERITIES, Finding
from tools.findings.merging import compare, describe_gone, merge, remember
from tools.findings.parsing import Review, parse_review
from tools.steps import StepRequest
from tools.workflow import Report

_MOST_FINDINGS = 200  # from one reviewer; beyond that it is looping


class ReviewRequest(StepRequest):
    severity_filter: Annotated[Literal["critical", "high", "medium", "low", "all"], Mark.KEPT] = "all"
    cross_check: bool = Field(False, description="Refute lone findings")
    blind: bool = Field(False, description="Withhold your notes")


@dataclass(frozen=True)
class _Reading:
    reviews: list[tuple[str, Review]]
    sources: list[Sources]
    findings: list[Finding]


def _read(answers: list[Answer]) -> _Reading:
    reviews, sources = [], []
    for answer in answers:
        review = parse_review(answer.text, answer.label)
        if len(review.findings) > _MOST_FINDINGS:
            review = Review(answer.text, review.findings[:_MOST_FINDINGS])
        sources.append(Sources(answer.seen))
        for finding in review.findings:
            sources[-1].check(finding)
        reviews.append((answer.label, review))
    return _Reading(reviews, sources, merge([finding for _, review in reviews for finding in review.findings]))


async def _finish(consultation: Consultation) -> Reply:
    call, request = consultation.call, consultation.request
    assert isinstance(request, ReviewRequest)
    unmet = consultation.unmet_reply()
    if unmet:
        await consultation.keep()
        return {"content": "\n\n".join(answer.text for answer in consultation.answers)} | unmet
    reading = await call.services.off_loop(_read, [answer for answer in consultation.answers if not answer.unmet])
    unparsed = [label for label, review in reading.reviews if not review.parsed]
    for label in unparsed:
        call.warn(f"{label} did not give a whole list of findings in the form asked for; its answer is in `content`.")
    understood = len(unparsed) < len(reading.reviews)
    last = next((t for t in reversed(call.thread.turns) if t.tool == call.tool and "findings" in t.data), None)
    follow_up, still_open = Reply(), list[Finding]()
    if last:
        _note_lost_panel(consultation, last)
    if last and understood:
        seen_then = Seen.of(turn for turn in call.thread.turns if turn.id < last.id)
        follow_up, still_open = await call.services.off_loop(_follow_up, reading, last.data["findings"], seen_then)
    # Saved before the cross-check, which may be slow or cancelled.
    await consultation.keep(data={"findings": remember([*reading.findings, *still_open])} if understood else {})
    least = len(SEVERITIES) if request.severity_filter == "all" else SEVERITIES.index(request.severity_filter)
    shown = [finding for finding in reading.findings if SEVERITIES.index(finding.severity) <= least]
    if request.cross_check:
        call.progress.stage = "cross-checking"
        await cross_check(consultation, shown)
    texts = [f"{label}: {r.text}" if len(consultation.seats) > 1 else r.text for label, r in reading.reviews if r.text]
    reply = {
        "content": "\n\n".join(texts) or ("" if reading.findings else "Nothing was found."),
        "findings": [finding.to_json() for finding in shown],
        "filtered_out": len(reading.findings) - len(shown),
        "since_last": follow_up,
        "unparsed": bool(unparsed),
    }
    return {key: value for key, value in reply.items() if value}


def _note_lost_panel(consultation: Consultation, last: Turn) -> None:
    """One reviewer's silence about another's finding would otherwise read as a fix."""
    call, request = consultation.call, consultation.request
    if "model" not in last.data and not (request.model or request.models):
        call.warn(
            f"The last review was by a panel ({last.sender}), and this one by {consultation.answers[0].label} alone."
            " To ask a panel again, name it in `models`, or with -m."
        )


def _follow_up(reading: _Reading, earlier: list[dict[str, Any]], seen_then: Seen) -> tuple[Reply, list[Finding]]:
    """The comparison with the previous review, and its findings in files that this one did not see."""
    absent = compare(reading.findings, earlier)
    unseen = [f for f in absent if f.citation != "missing" and not any(f.file in seen for seen in reading.sources)]
    counts = Counter(finding.since_last for finding in reading.findings)
    then = Sources(seen_then)
    gone = [describe_gone(finding, reading.sources, then) for finding in absent if finding not in unseen]
    summary = {"new": counts["new"], "still_there": counts["still_there"], "gone": gone}
    return summary | ({"not_reviewed": len(unseen)} if unseen else {}), unseen


FINDINGS = Report(("_findings", "_requests"), REVIEW_SCHEMA, _finish)
