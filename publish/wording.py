"""The words about a review that every format shares."""

from collections.abc import Callable

from foundation.text import counted
from review.coverage import Coverage
from review.finding import Finding

_CITATIONS = {"exact": "citation checked", "moved": "citation checked, line corrected", "missing": "quote not found"}
_UNREVIEWED_LISTED = 20


def provenance(finding: Finding) -> list[str]:
    """Short phrases on who made a finding, and how far it was checked."""
    facts = [f"found by {', '.join(finding.found_by)}"] if finding.found_by else []
    facts.append(_CITATIONS[finding.citation])
    return [*facts, finding.since_last.replace("_", " ")] if finding.since_last else facts


def second_opinions(finding: Finding) -> list[str]:
    """Sentences on what other reviewers called a finding, and what a cross-check made of it."""
    sentences = [f"{other.model} calls it: {other.title}" for other in finding.also]
    check = finding.cross_check
    return [*sentences, f"Cross-check by {check.model}: {check.verdict}. {check.reason}"] if check else sentences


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
