"""The code that a finding quotes, as the reviewers saw it. It may not be so on the disk any more."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from conversation.turns import Turn
from review.finding import Finding
from review.quotes import Reading, SearchableCode, readings
from workspace.diffs.parser import DiffLine, LineKind, file_diffs

_AROUND = 3
_MOST_LINES = 40


class CitedCode(NamedTuple):
    """A finding's lines amid their neighbours: of a diff's hunk if they are in one, and else of the file."""

    lines: Sequence[DiffLine]
    quoted: frozenset[int]  # positions in `lines`

    @property
    def is_removed(self) -> bool:
        """Whether the finding is about code that the change removes."""
        return any(self.lines[position].kind == "removed" for position in self.quoted)


def cited_code(finding: Finding, turns: Sequence[Turn]) -> CitedCode | None:
    """Find a checked quote in the newest turn that has it at that line. This blocks.

    A line's number is not enough: a removed line shares it with the line that follows.
    """
    if finding.citation == "missing":
        return None
    sides: tuple[LineKind, ...] = ("removed", "added")  # to leave out; the present code comes first
    for turn in reversed(turns):
        runs = list(_runs_of_lines(turn, finding.file))
        attempts = ((lines, reading, side) for reading in readings(finding.quote) for side in sides for lines in runs)
        for lines, reading, without in attempts:
            if code := _find(lines, reading, without, finding.line or 0):
                return code
    return None


def _runs_of_lines(turn: Turn, file: str) -> Iterator[Sequence[DiffLine]]:
    """What a turn showed of a file: each hunk of its diff, and then its plain text."""
    excerpts = [excerpt for excerpt in turn.shown if excerpt.file == file]
    for diff in (diff for excerpt in excerpts if excerpt.is_diff for diff in file_diffs(excerpt.text)):
        yield from (hunk.lines for hunk in diff.hunks)
    for excerpt in excerpts:
        if excerpt.start:
            yield [DiffLine("context", "", text, number) for number, text in enumerate(excerpt.lines, excerpt.start)]


def _find(lines: Sequence[DiffLine], reading: Reading, without: LineKind, number: int) -> CitedCode | None:
    if not (lines and lines[0].number <= number <= max(lines[-1].number, 1)):
        return None
    side = {position: line.text for position, line in enumerate(lines) if line.kind not in (without, "note")}
    for first, last in SearchableCode(list(side.items())).find(reading):
        if lines[first].number <= number <= max(lines[last].number, 1):
            start = max(0, first - _AROUND)
            shown = lines[start : min(last + _AROUND + 1, start + _MOST_LINES)]
            quoted = (position - start for position in side if first <= position <= last)
            return CitedCode(shown, frozenset(position for position in quoted if position < len(shown)))
    return None
