"""The words about a review that every format shares."""

import re
from collections.abc import Callable

from foundation.text import counted
from review.coverage import Coverage
from review.finding import Finding, OtherReport, Proof

_CITATIONS = {"exact": "citation checked", "moved": "citation checked, line corrected", "missing": "quote not found"}
_UNREVIEWED_LISTED = 20


def provenance(finding: Finding) -> list[str]:
    """Short phrases on who made a finding, and how far it was checked."""
    facts = [f"id {finding.id}"] if finding.id else []
    if finding.found_by:
        facts.append(f"found by {', '.join(finding.found_by)}")
    facts.append(_CITATIONS[finding.citation])
    if finding.pre_existing:
        facts.append("probably older than the change")
    return [*facts, finding.since_last.replace("_", " ")] if finding.since_last else facts


def second_opinions(finding: Finding, show_path: Callable[[str], str] = str) -> list[str]:
    """Paragraphs of Markdown on what other reviewers said of a finding, and what a cross-check made of it."""
    paragraphs = [paragraph for other in finding.also for paragraph in describe_other_report(other)]
    if finding.dismissed:
        paragraphs.append(f"Dismissed by {finding.dismissed.by}: {finding.dismissed.reason}")
    check = finding.cross_check
    if check:
        paragraphs.append(f"Cross-check by {check.model}: {check.verdict}. {check.reason}")
    if check and check.quote:
        paragraphs.append(f"Prevented by `{show_path(check.file)}:{check.line}`:\n{fenced(check.quote)}")
    return paragraphs


def describe_other_report(other: OtherReport) -> list[str]:
    """Paragraphs of Markdown on a report that was merged into a finding."""
    place = f" (line {other.line})" if other.line else ""
    paragraphs = [
        f"{other.model} calls it: {other.title}{place}",
        other.detail,
        other.fix and f"Fix by {other.model}:\n{other.fix}",
        describe_suggestion(other),
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def describe_suggestion(report: Finding | OtherReport) -> str:
    """A report's replacement for its lines, as Markdown; empty if it has none."""
    if not report.suggestion:
        return ""
    lines = f"line {report.line}" if report.end_line == report.line else f"lines {report.line}-{report.end_line}"
    return f"Replace {lines} with:\n{fenced(report.suggestion)}"


def describe_proof(proof: Proof) -> tuple[str, str]:
    """What came of a proof: a label, and a sentence."""
    if proof.status == "reproduced":
        return "Reproduced", f"{proof.test_file} fails on the code as it is, and passes with the fix."
    label = "Not reproduced" if proof.status == "not_reproduced" else "Proof not attempted"
    return label, " ".join(proof.reason.split())


def fenced(code: str, language: str = "") -> str:
    """Code as a Markdown block, in a fence that nothing in the code can close."""
    longest_run = max(map(len, re.findall("`+", code)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def describe_incomplete(coverage: Coverage, show_path: Callable[[str], str] = str) -> list[str]:
    """Lines that say why a review is incomplete: a headline, then the files that it lacks."""
    if not coverage.unreviewed:
        return ["The review is incomplete: an answer could not be read as a judgement."]
    count = len(coverage.unreviewed) + coverage.unlisted
    lines = [f"The review is incomplete: {counted(coverage.reviewed, 'file')} reviewed, {count} not."]
    lines += [f"{show_path(each.path)}: {each.reason}" for each in coverage.unreviewed[:_UNREVIEWED_LISTED]]
    if count > _UNREVIEWED_LISTED:
        lines.append(f"and {count - _UNREVIEWED_LISTED} more, which --json lists")
    return lines
