"""The lines of a change as its forge shows them, which are the only ones that a comment can be attached to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from workspace.diffs.parser import FileDiff, LineKind, file_diffs


class Line(NamedTuple):
    """One line of a hunk, with its number on each side. On a side that lacks it, that is the next line's number."""

    kind: LineKind
    text: str
    old: int
    new: int
    hunk: int


class Position(NamedTuple):
    """The lines that a comment is attached to. They lie in one hunk."""

    path: str
    old_path: str
    first: Line
    last: Line


@dataclass(frozen=True)
class ChangedFile:
    """One file of the change. A binary or huge one has no lines."""

    path: str
    old_path: str
    lines: Sequence[Line]

    @classmethod
    def of_diff(cls, diff: FileDiff) -> Self:
        return cls(diff.path, next(iter(diff.old_paths), diff.path), _lines(diff))

    @classmethod
    def of_patch(cls, path: str, old_path: str, patch: str) -> Self:
        """From hunks without a header, as GitHub and GitLab give them."""
        diffs = file_diffs(f"diff --git a/f b/f\n--- a/f\n+++ b/f\n{patch}")
        return cls(path, old_path, _lines(diffs[0]))

    def span(self, first: int, last: int) -> Position | None:
        """The position of these lines of the new file, if one hunk has them all."""
        lines = [line for line in self.lines if line.kind != "removed" and first <= line.new <= last]
        if len(lines) != last - first + 1 or lines[0].hunk != lines[-1].hunk:
            return None
        return Position(self.path, self.old_path, lines[0], lines[-1])

    def removal(self, quote: str, near: int) -> Position | None:
        """The position of the removed line that a quote begins with, nearest to a line of the new file."""
        wanted = "".join(quote.strip().partition("\n")[0].split())
        lines = [line for line in self.lines if line.kind == "removed" and wanted in "".join(line.text.split())]
        nearest = min(lines, key=lambda line: abs(line.new - near), default=None)
        return Position(self.path, self.old_path, nearest, nearest) if wanted and nearest else None


def _lines(diff: FileDiff) -> list[Line]:
    lines = []
    for position, hunk in enumerate(diff.hunks):
        old = int(hunk.ranges.split()[1][1:].partition(",")[0])
        for line in hunk.lines:
            if line.kind in ("context", "added", "removed"):
                lines.append(Line(line.kind, line.text, old, line.number, position))
                old += line.kind != "added"
    return lines
