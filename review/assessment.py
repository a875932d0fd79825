"""From the answers about every part to one review: merged, measured, and compared with the last."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from review.answers import Answers
from review.attribution import keep_attribution
from review.citations import CitationChecker
from review.coverage import LAST_PASS, Coverage, measure_coverage, why_unread
from review.finding import Finding
from review.follow_up import compare_reviews, with_carried
from review.last_review import ReviewProgress
from review.memory.recall import Recalled
from review.merging import merge
from review.planning import ReviewPlan
from review.pre_existing import label_pre_existing
from review.review import Review
from review.sections import sections_of
from workspace.context import Subject
from workspace.excerpt import Excerpt, Omission


class Assessment(NamedTuple):
    """A review, and what the thread keeps for the next one."""

    review: Review
    still_open: Sequence[Finding] = ()  # earlier findings that are remembered, and not shown
    progress: ReviewProgress | None = None  # None if nobody judged


def merged_findings(answers: Answers) -> list[Finding]:
    """Every fault once, with the last review's findings in code that was not read again. This blocks."""
    plan = answers.plan
    findings = merge([member.findings for member in answers.members])
    findings = keep_attribution(findings, plan.whole.question.asker.thread.turns)
    shown = [member.code for member in answers.members if not member.shortcoming]
    cited = [finding for finding in plan.outside.findings if finding.citation != "missing"]
    unjudged = [finding for finding in cited if not any(finding.file in code for code in shown)]
    findings = label_pre_existing(findings, plan.subject, plan.whole.question)
    return with_carried(findings, [*plan.carried, *unjudged])


def coverage_of(answers: Answers) -> Coverage:
    """What was read, now or by the last review, and what was not. This blocks."""
    plan = answers.plan
    readers = [reader for part in answers.parts for reader in part.readers]
    coverage = measure_coverage(Subject(_pieces(plan), plan.subject.omitted), readers)
    coverage = replace(coverage, reviewed=coverage.reviewed + len(plan.read_files))
    if coverage.unreviewed or not answers.lacks_last_pass:
        return coverage
    readers = answers.last_pass.readers if answers.last_pass else []
    reason = "; ".join(f"{reader.label} {reader.shortcoming}" for reader in readers) or "it was not asked"
    return replace(coverage, unreviewed=[Omission(LAST_PASS, reason)])


def assess(answers: Answers, recalled: Recalled) -> Assessment:
    """Make a review of these findings: measure its coverage, and compare it with the last. This blocks."""
    last = answers.plan.last
    judges = [member for member in answers.members if not member.shortcoming]
    coverage = coverage_of(answers)
    # An answer that could not be read may hold a finding that a gate would never see.
    unparsed = not all(member.parsed.parsed for member in answers.members)
    incomplete = bool(coverage.unreviewed) or not judges or unparsed
    is_clean = not (recalled.findings or recalled.dismissed or incomplete)
    review = Review(
        summary=_summary(answers) or ("Nothing was found." if is_clean else ""),
        findings=recalled.findings,
        incomplete=incomplete,
        coverage=coverage,
        unparsed=unparsed,
        parts=len(answers.parts),
        dismissed=len(recalled.dismissed),
        dismissed_findings=recalled.dismissed,
    )
    if not judges:
        return Assessment(review)
    if last is None:
        return Assessment(review, (), _progress(answers))
    seen_now = [judge.code for judge in judges]
    unread = {omission.path for omission in coverage.unreviewed}
    comparison = compare_reviews(review.findings, recalled.earlier, seen_now, CitationChecker(last.code), unread)
    review = replace(review, findings=comparison.findings, since_last=comparison.since_last)
    return Assessment(review, comparison.still_open, _progress(answers))


def _pieces(plan: ReviewPlan) -> list[Excerpt]:
    """The code that this review set out to read."""
    if plan.briefing:
        return [excerpt for part in plan.plans for excerpt in part.prepared.context.subject.excerpts]
    return [excerpt for excerpt in plan.subject.excerpts if excerpt.file not in plan.read_files]


def _summary(answers: Answers) -> str:
    """The last pass's verdict, else each part's. An answer that could not be read is shown in either case."""
    last_pass = answers.last_pass
    has_verdict = bool(last_pass and last_pass.judges and last_pass.summary)
    shown = [part for part in answers.parts if not has_verdict or len(part.judges) < len(part.members)]
    said = [last_pass.summary] if last_pass else []
    for part in shown:
        label = part.result.prepared.part
        said.append(f"{label.capitalize()}: {part.summary}" if label and part.summary else part.summary)
    return "\n\n".join(filter(None, said))


def _progress(answers: Answers) -> ReviewProgress:
    """Note what was read. A part with an unreadable answer was not, since that answer may hold a finding."""
    plan = answers.plan
    clear = [part for part in answers.parts if all(member.parsed.parsed for member in part.members)]
    readers = [reader for part in clear for reader in part.readers]
    unread = [piece for piece in _pieces(plan) if why_unread(piece, readers)]
    missed: dict[str, list[int]] = {}
    for piece in unread:
        missed.setdefault(piece.file, []).extend(section.start for section in sections_of(piece))
    files = [file for file in dict.fromkeys(excerpt.file for excerpt in plan.subject.excerpts) if file not in missed]
    return replace(plan.terms, files=files, missed=missed, lacks_last_pass=answers.lacks_last_pass)
