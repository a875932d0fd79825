"""Who found a fault first.

On a follow-up every member reads the others' earlier findings, and is asked to list again those that still hold. To
repeat a finding is not to find it, so only the review that first had it says how many reviewers agree.
"""

from collections.abc import Sequence
from dataclasses import replace

from conversation.panels import answers_of
from conversation.turns import Turn
from review.finding import Finding
from review.follow_up import match_findings
from review.parsing import parse_review
from review.similarity import FindingFeatures, similarity


def keep_attribution(findings: Sequence[Finding], turns: Sequence[Turn]) -> list[Finding]:
    """Give each finding that the thread already holds its original `found_by`, and rank them all again.

    Every earlier review counts, by any tool: a finding may come back after a review that did not have it.
    """
    original: dict[int, Sequence[str]] = {}  # by position in `findings`
    settled: set[int] = set()
    for turn in reversed(turns):
        earlier = [Finding.from_json(finding) for finding in turn.data.findings or ()]
        for position, repeated in _repeats(findings, earlier).items():
            if position in settled:
                continue
            if repeated.found_by:
                settled.add(position)
            # An older thread did not store it, so there the oldest answers that hold the finding decide.
            original[position] = repeated.found_by or _reporters(repeated, turn) or findings[position].found_by[:1]
    attributed = [replace(each, found_by=original.get(at, each.found_by)) for at, each in enumerate(findings)]
    return sorted(attributed, key=lambda finding: finding.rank)


def _repeats(findings: Sequence[Finding], earlier: Sequence[Finding]) -> dict[int, Finding]:
    """The earlier finding that each finding repeats, by position. Two repeats of one may have failed to merge."""
    repeats = {new: earlier[old] for new, old in match_findings(findings, earlier).items()}
    then = [FindingFeatures(finding) for finding in earlier]
    for position, finding in enumerate(findings):
        if position not in repeats:
            now = FindingFeatures(finding)
            alike = (old for old in then if old.shares_code(now) and similarity(old, now, across_edits=True))
            repeated = next(alike, None)
            if repeated:
                repeats[position] = repeated.finding
    return repeats


def _reporters(finding: Finding, turn: Turn) -> list[str]:
    """The members whose own answers in a turn hold a finding."""
    reporters = []
    for label, text in answers_of(turn):
        reports = parse_review(text, label).findings
        in_file = [replace(report, file=finding.file) for report in reports if finding.file.endswith(report.file)]
        if match_findings(in_file, [finding]):
            reporters.append(label or turn.sender)
    return reporters
