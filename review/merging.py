"""One list of findings from several reviewers'."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from review.finding import SEVERITIES, Finding, OtherTitle
from review.similarity import FindingFeatures, similarity


def merge(findings: Sequence[Finding]) -> list[Finding]:
    """Join the reports of one fault, the most alike first. What one reviewer lists apart stays apart."""
    distinct = _without_repeats(findings)
    features = [FindingFeatures(finding) for finding in distinct]
    pairs = [
        (similarity(features[first], features[second]), first, second)
        for first, second in combinations(range(len(distinct)), 2)
        if distinct[first].found_by != distinct[second].found_by
    ]
    groups = [[index] for index in range(len(distinct))]  # each report's group; members of one share the list
    for score, first, second in sorted(pairs, key=lambda pair: -pair[0]):
        joined = groups[first] + groups[second]
        reviewers = {distinct[index].found_by[0] for index in joined}
        if score and len(reviewers) == len(joined):
            for index in joined:
                groups[index] = joined
    each_once = (group for index, group in enumerate(groups) if min(group) == index)
    merged = [_joined([distinct[index] for index in sorted(group)]) for group in each_once]
    return sorted(merged, key=lambda finding: finding.rank)


def _without_repeats(findings: Sequence[Finding]) -> list[Finding]:
    """Keep one of the findings that a reviewer gave twice: the more severe."""
    repeats: dict[tuple[object, ...], list[Finding]] = {}
    for each in findings:
        repeats.setdefault((*each.found_by, each.file, each.line, each.title, each.detail, each.fix), []).append(each)
    return [min(same, key=lambda each: SEVERITIES.index(each.severity)) for same in repeats.values()]


def _joined(reports: Sequence[Finding]) -> Finding:
    """Let the best-cited, fullest report speak for the rest, at the highest severity that any gave."""
    best = min(reports, key=lambda f: (f.citation == "missing", f.citation == "moved", -len(f.detail + f.fix)))
    return replace(
        best,
        severity=min((report.severity for report in reports), key=SEVERITIES.index),
        fix=best.fix or next((report.fix for report in reports if report.fix), ""),
        found_by=[report.found_by[0] for report in reports],
        also=[OtherTitle(each.found_by[0], each.title) for each in reports if each.title.lower() != best.title.lower()],
    )
