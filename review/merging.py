"""One list from several reviewers' findings, and how it compares with the thread's previous review."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from review.citations import CitationChecker
from review.finding import SEVERITIES, Finding
from review.similarity import FindingFeatures, similarity

_REMEMBERED = ("title", "severity", "file", "line", "quote", "detail", "fix", "citation", "kind")


def merge(findings: Sequence[Finding]) -> list[Finding]:
    """Join the most alike first. What one reviewer lists apart stays apart, and a lone finding is kept."""
    repeats: dict[tuple[object, ...], list[Finding]] = {}
    for f in findings:
        repeats.setdefault((*f.found_by, f.file, f.line, f.title, f.detail, f.fix), []).append(f)
    distinct = [min(same, key=lambda f: SEVERITIES.index(f.severity)) for same in repeats.values()]
    profiles = [FindingFeatures(finding) for finding in distinct]
    pairs = [
        (score, i, j)
        for (i, one), (j, other) in combinations(enumerate(profiles), 2)
        if one.finding.found_by != other.finding.found_by and (score := similarity(one, other))
    ]
    groups = [[index] for index in range(len(distinct))]
    for _, i, j in sorted(pairs, key=lambda pair: -pair[0]):
        joined = groups[i] + groups[j]
        if len({distinct[index].found_by[0] for index in joined}) == len(joined):
            for index in joined:
                groups[index] = joined
    merged = [
        _joined([distinct[i] for i in sorted(group)]) for index, group in enumerate(groups) if min(group) == index
    ]
    return sorted(merged, key=lambda finding: finding.rank)


def _joined(reports: list[Finding]) -> Finding:
    """The best-cited, fullest report speaks for the rest, at the highest severity that any gave."""
    best = min(reports, key=lambda f: (f.citation == "missing", f.citation == "moved", -len(f.detail + f.fix)))
    return replace(
        best,
        severity=min((report.severity for report in reports), key=SEVERITIES.index),
        fix=best.fix or next((report.fix for report in reports if report.fix), ""),
        found_by=[report.found_by[0] for report in reports],
        also=[report for report in reports if report is not best],
    )


def remember(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    return [{name: getattr(finding, name) for name in _REMEMBERED} for finding in findings]


def compare(findings: Sequence[Finding], remembered: Sequence[dict[str, Any]]) -> list[Finding]:
    """Mark each finding as new or still there, and return the earlier ones that were not reported again."""
    earlier = [FindingFeatures(Finding(**fields)) for fields in remembered]
    now = [FindingFeatures(finding) for finding in findings]
    pairs = [
        (similarity(old, new, across_edits=True), -i, -j) for i, old in enumerate(earlier) for j, new in enumerate(now)
    ]
    unmatched = dict(enumerate(earlier))
    for finding in findings:
        finding.since_last = "new"
    for score, i, j in sorted(pairs, reverse=True):
        if score and -i in unmatched and findings[-j].since_last == "new":
            findings[-j].since_last = "still_there"
            del unmatched[-i]
    return [profile.finding for profile in unmatched.values()]


def describe_gone(finding: Finding, sources: Sequence[CitationChecker], earlier: CitationChecker) -> dict[str, Any]:
    """A model's silence is no proof of a fix, so this also says whether the code at the quote has changed."""
    described = {"file": finding.file, "line": finding.line, "severity": finding.severity, "title": finding.title}
    if finding.citation != "missing":
        described["code"] = "unchanged" if any(seen.still_has(finding, earlier) for seen in sources) else "changed"
    return {name: value for name, value in described.items() if value}
