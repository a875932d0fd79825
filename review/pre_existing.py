"""Telling the faults that a change brought from those that are older than it."""

from collections.abc import Sequence
from dataclasses import replace

from review.finding import Finding
from review.quotes import plain_forms, squeezed
from workspace.context import Subject
from workspace.diffs.parser import FileDiff, file_diffs
from workspace.excerpt import Excerpt


def label_pre_existing(findings: Sequence[Finding], subject: Subject) -> list[Finding]:
    """Label each finding whose line the change did not touch. `subject` is the whole change, not one part of it.

    Where that cannot be known there is no label: in a review of plain files, for a quote that was not found, and in a
    file whose diff is missing.
    """
    changes: dict[str, list[Excerpt]] = {}
    for excerpt in subject.excerpts:
        if excerpt.origin == "diff":
            changes.setdefault(excerpt.file, []).append(excerpt)
    if not changes:
        return list(findings)
    unknown = {omission.path for omission in subject.omitted}

    def is_older(finding: Finding) -> bool:
        if finding.citation == "missing" or finding.file in unknown:
            return False
        return not any(_may_touch(excerpt, finding) for excerpt in changes.get(finding.file, ()))

    return [replace(finding, pre_existing=is_older(finding)) for finding in findings]


def _may_touch(change: Excerpt, finding: Finding) -> bool:
    if change.start:  # a new file, which is shown whole
        return True
    diffs = file_diffs(change.text)
    # Several commits number a file's lines differently, and a word diff does not say which lines are new.
    if len(diffs) != 1 or any(line.kind == "unmarked" for line in diffs[0].lines):
        return True
    return _touches(diffs[0], finding)


def _touches(diff: FileDiff, finding: Finding) -> bool:
    """Whether the cited line was added or lies beside a removal, or the quote reaches into a changed line."""
    cited = finding.line or 0
    if any(first <= cited <= last for first, last in diff.changed):
        return True
    quoted = {squeezed(line) for form in plain_forms(finding.quote) for line in form.split("\n")} - {""}
    reach = finding.quote.count("\n")
    for line in diff.lines:
        if line.kind == "removed" and line.number == cited:
            return True
        if line.kind in ("added", "removed") and abs(line.number - cited) <= reach and squeezed(line.text) in quoted:
            return True
    return False
