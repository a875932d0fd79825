"""Comparing a review with the thread's previous one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from review.citations import CitationChecker
from review.finding import Finding, Severity
from review.similarity import FindingFeatures, similarity


@dataclass(frozen=True, kw_only=True)
class GoneFinding:
    """An earlier finding that was not reported again. Silence is no proof of a fix, hence `code`."""

    id: str = ""
    file: str = ""
    line: int | None = None
    severity: Severity
    title: str
    code: Literal["changed", "unchanged"] | None = None  # around its quote; None if it never had a checked one


@dataclass(frozen=True)
class SinceLast:
    """How a review differs from the previous one."""

    new: int
    still_there: int
    gone: Sequence[GoneFinding]
    not_reviewed: int = 0  # earlier findings in files that this review did not see

    def without(self, findings: Sequence[Finding]) -> Self:
        """The counts without these findings."""
        marks = [finding.since_last for finding in findings]
        return replace(
            self, new=self.new - marks.count("new"), still_there=self.still_there - marks.count("still_there")
        )

    def to_json(self) -> dict[str, Any]:
        gone = [{name: value for name, value in vars(each).items() if value} for each in self.gone]
        counts = {"new": self.new, "still_there": self.still_there, "gone": gone}
        return counts | {"not_reviewed": self.not_reviewed} if self.not_reviewed else counts

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        gone = [GoneFinding(**each) for each in value["gone"]]
        return cls(value["new"], value["still_there"], gone, value.get("not_reviewed", 0))


class Comparison(NamedTuple):
    """A review's findings set against the previous review's."""

    findings: list[Finding]  # the present ones, each marked as new or still there
    since_last: SinceLast
    still_open: list[Finding]  # the earlier ones to remember: in files that this review did not see, or set aside


def compare_reviews(
    findings: Sequence[Finding],
    earlier: Sequence[Finding],
    seen_now: Sequence[CitationChecker],
    seen_then: CitationChecker,
    unread: Collection[str],
) -> Comparison:
    """Match a review's findings with the previous review's.

    `seen_now` is the code of each member that judged, and `unread` the files of which some was left unjudged.
    """
    matches = match_findings(findings, earlier)
    marked = [
        _repeated(finding, earlier[matches[position]], seen_now, seen_then)
        if position in matches
        else replace(finding, since_last="new")
        for position, finding in enumerate(findings)
    ]
    gone = []
    unseen = []
    set_aside = []
    for position, finding in enumerate(earlier):
        if position in matches.values():
            continue
        is_shown = finding.citation == "missing" or any(finding.file in seen for seen in seen_now)
        if finding.is_refuted:  # it was not open, so it cannot be gone
            set_aside.append(finding)
        elif finding.file in unread or not is_shown:
            unseen.append(finding)
        else:
            gone.append(_gone(finding, seen_now, seen_then))
    still_there = sum(finding.since_last == "still_there" for finding in marked)
    since_last = SinceLast(len(findings) - len(matches), still_there, gone, len(unseen))
    return Comparison(marked, since_last, [*unseen, *set_aside])


def _repeated(
    finding: Finding, earlier: Finding, seen_now: Sequence[CitationChecker], seen_then: CitationChecker
) -> Finding:
    """Mark a finding that the previous review had. One that was set aside stays so while the refutation holds."""
    check = earlier.cross_check
    still_there = replace(finding, since_last="still_there")
    is_same_claim = FindingFeatures(finding).shares_code(FindingFeatures(earlier)) and earlier.reaches(finding.severity)
    if not (check and earlier.is_refuted and is_same_claim):
        return still_there
    guard = Finding("", file=check.file, line=check.line, quote=check.quote)
    for seen in seen_now:
        if seen.still_has(earlier, seen_then) and seen.still_has(guard, seen_then):
            return replace(finding, cross_check=check._replace(line=seen.check(guard).line))
    return still_there


def with_carried(findings: Sequence[Finding], carried: Sequence[Finding]) -> list[Finding]:
    """Add the earlier findings in code that was not read again. One that was also made anew is there once."""
    remade = {
        old for new, old in match_findings(findings, carried).items() if findings[new].reaches(carried[old].severity)
    }
    standing = [finding for position, finding in enumerate(carried) if position not in remade]
    return sorted([*findings, *standing], key=lambda finding: finding.rank)


def match_findings(findings: Sequence[Finding], earlier: Sequence[Finding]) -> dict[int, int]:
    """Pair positions in `findings` with positions in `earlier`, by id, and then the most alike first."""
    then = [FindingFeatures(finding) for finding in earlier]
    now = [FindingFeatures(finding) for finding in findings]
    pairs = [
        (-similarity(then[old], now[new], across_edits=True), old, new)
        for old in range(len(then))
        for new in range(len(now))
    ]
    by_id = {finding.id: old for old, finding in enumerate(earlier) if finding.id}
    matches = {new: by_id[finding.id] for new, finding in enumerate(findings) if finding.id in by_id}
    for score, old, new in sorted(pairs):
        if score and new not in matches and old not in matches.values():
            matches[new] = old
    return matches


def _gone(finding: Finding, seen_now: Sequence[CitationChecker], seen_then: CitationChecker) -> GoneFinding:
    gone = GoneFinding(
        id=finding.id, file=finding.file, line=finding.line, severity=finding.severity, title=finding.title
    )
    if finding.citation == "missing":
        return gone
    is_unchanged = any(seen.still_has(finding, seen_then) for seen in seen_now)
    return replace(gone, code="unchanged" if is_unchanged else "changed")
