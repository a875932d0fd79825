"""One list of findings from several reviewers'."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from review.finding import SEVERITIES, Finding, OtherReport
from review.similarity import FindingFeatures, similarity


def merge(answers: Sequence[Sequence[Finding]]) -> list[Finding]:
    """Join the reports of one fault, the most alike first. What one answer lists apart stays apart."""
    sources = {id(finding): position for position, answer in enumerate(answers) for finding in answer}
    distinct = _without_repeats([finding for answer in answers for finding in answer])
    source = [sources[id(finding)] for finding in distinct]
    features = [FindingFeatures(finding) for finding in distinct]
    pairs = [
        (similarity(features[first], features[second]), first, second)
        for first, second in combinations(range(len(distinct)), 2)
        if source[first] != source[second]
    ]
    groups = [[index] for index in range(len(distinct))]  # each report's group; members of one share the list
    for _, first, second in sorted((pair for pair in pairs if pair[0]), key=lambda pair: -pair[0]):
        joined = groups[first] + groups[second]
        if len({source[index] for index in joined}) == len(joined):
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
    best = min(reports, key=_fitness_to_lead)
    others = (_what_it_adds(report, best) for report in reports if report is not best)
    return replace(
        best,
        severity=min((report.severity for report in reports), key=SEVERITIES.index),
        fix=best.fix or next((report.fix for report in reports if report.fix), ""),
        found_by=list(dict.fromkeys(report.found_by[0] for report in reports)),
        also=[other for other in others if other],
    )


def _fitness_to_lead(report: Finding) -> tuple[bool, bool, bool, int]:
    """The key by which the best report is the least."""
    length = len(report.detail + report.fix)
    return report.citation == "missing", not report.suggestion, report.citation == "moved", -length


def _what_it_adds(report: Finding, best: Finding) -> OtherReport | None:
    """A merged report without what the leading one already says; None if that leaves nothing."""
    edit = (report.line, report.end_line, report.suggestion)
    has_own_edit = bool(report.suggestion) and edit != (best.line, best.end_line, best.suggestion)
    other = OtherReport(
        report.found_by[0],
        report.title,
        detail="" if report.detail == best.detail else report.detail,
        fix="" if report.fix == best.fix else report.fix,
        line=report.line if has_own_edit or report.line != best.line else None,
        end_line=report.end_line if has_own_edit else None,
        suggestion=report.suggestion if has_own_edit else "",
    )
    says_more = other.detail or other.fix or other.line or report.title.lower() != best.title.lower()
    return other if says_more else None
