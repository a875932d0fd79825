"""Telling the faults that a change brought from those that are older than it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from consultation.code_requests import read_requested
from consultation.history_answers import confined_access
from consultation.question import Question
from retrieval.change.clues import BREAKING, clues_of, dropped_strings, words_in
from retrieval.change.edits import edits_of
from retrieval.change.files import ChangedFile, hunks_of
from review.finding import Finding
from review.kinds import FORGOTTEN_EDIT
from review.quotes import plain_forms, squeezed
from workspace.context import Subject
from workspace.diffs.parser import FileDiff, file_diffs
from workspace.excerpt import Excerpt

_FEWEST_NAMES = 2  # in a removed line, for another like it to count as a copy


def label_pre_existing(findings: Sequence[Finding], subject: Subject, question: Question) -> list[Finding]:
    """Label each finding whose line the change neither touched nor had to. This blocks.

    `subject` is the whole change, not one part of it. Where the age cannot be known there is no label: in a review of
    plain files, for a quote that was not found, and in a file whose diff is missing.
    """
    changes: dict[str, list[Excerpt]] = {}
    for excerpt in subject.excerpts:
        if excerpt.origin == "diff":
            changes.setdefault(excerpt.file, []).append(excerpt)
    if not changes:
        return list(findings)
    unknown = {omission.path for omission in subject.omitted}

    @cache
    def left_behind() -> _LeftBehind:
        return _LeftBehind(_changed_files(changes, question))

    def is_older(finding: Finding) -> bool:
        if finding.citation == "missing" or finding.file in unknown or finding.kind == FORGOTTEN_EDIT:
            return False
        if any(_may_touch(excerpt, finding) for excerpt in changes.get(finding.file, ())):
            return False
        return not left_behind().is_in(finding.quote)

    return [replace(finding, pre_existing=is_older(finding)) for finding in findings]


class _LeftBehind:
    """The signs that a line had to follow a change."""

    def __init__(self, files: Sequence[ChangedFile]) -> None:
        removed = (line for file in files for edit in file.code_edits for line in edit.removed)
        self._names = {name for name, clue in clues_of(files).items() if clue.bearing in BREAKING}
        self._strings = dropped_strings(files)
        self._lines = {squeezed(line) for line in removed if len(words_in(line)) >= _FEWEST_NAMES}

    def is_in(self, quote: str) -> bool:
        """Whether some code uses a definition that changed, or holds a string or a line that was replaced."""
        if not self._names.isdisjoint(words_in(quote)):
            return True
        has_string = any(f"{mark}{string}{mark}" in quote for string in self._strings for mark in "\"'`")
        return has_string or any(squeezed(line) in self._lines for line in quote.split("\n"))


def _changed_files(changes: Mapping[str, Sequence[Excerpt]], question: Question) -> list[ChangedFile]:
    """Each file's edits, placed in the file as it is now."""
    on_disk: dict[str, Sequence[str]] = {}
    if question.project.repository:
        read = read_requested(list(changes), confined_access(question), strips_outputs=True)
        on_disk = {file.path: file.lines for file in read.excerpts}
    files = []
    for path, excerpts in changes.items():
        hunks = [hunk for excerpt in excerpts for hunk in hunks_of(excerpt)]
        lines = on_disk.get(path, [])
        files.append(ChangedFile(path, edits_of(path, hunks, lines), lines))
    return files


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
