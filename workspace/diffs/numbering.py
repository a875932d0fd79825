"""A diff with the numbers that its lines have in the new file."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workspace.diffs.parser import FileDiff, Hunk, parse_diff

_CHANGED_WORDS = re.compile(r"-\]|\+\}")


class NewSide(NamedTuple):
    """The added and the unchanged lines of one hunk."""

    start: int
    lines: Sequence[str]


class NumberedDiff(NamedTuple):
    """A diff as a model reads it, and the lines of the new file that it shows."""

    text: str
    hunks: Sequence[NewSide]


def number_diff(diff: str) -> NumberedDiff:
    """Put a number and `|` before each line of a hunk. A removed line gets the number of the line that follows it."""
    printed: list[str] = []
    hunks = []
    for part in parse_diff(diff):
        if isinstance(part, FileDiff):
            printed += _numbered_lines(part)
            hunks += [_new_side(hunk) for hunk in part.hunks if hunk.lines and _can_be_counted(hunk)]
        else:
            printed.append(part)
    return NumberedDiff("\n".join(printed), hunks)


def _numbered_lines(diff: FileDiff) -> Iterator[str]:
    yield from diff.header
    yield from diff.binary_data
    for hunk in diff.hunks:
        yield hunk.ranges + hunk.heading
        is_counted = _can_be_counted(hunk)
        for kind, mark, text, number in hunk.lines:
            yield f"{number}|{mark}{text}" if is_counted and kind != "note" else mark + text


def _can_be_counted(hunk: Hunk) -> bool:
    """Whether its lines' numbers are known. A line of a word diff may belong to either side, or to both."""
    kinds = {line.kind for line in hunk.lines}
    if kinds == {"context"}:  # which is how a word diff of indented code looks
        return not any(_CHANGED_WORDS.search(line.text) for line in hunk.lines)
    return "unmarked" not in kinds


def _new_side(hunk: Hunk) -> NewSide:
    return NewSide(hunk.lines[0].number, [line.text for line in hunk.lines if line.kind in ("context", "added")])
