"""Cutting a file or its diff into short sections, and making excerpts of some of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from foundation.text import estimate_tokens
from workspace.diffs.parser import DiffLine, Hunk, file_diffs
from workspace.excerpt import Excerpt

_SHORTEST_LINES = 20
_LONGEST_LINES = 60
_NUMBER_TOKENS = 3  # of a line's number, as a model is shown it


@dataclass(frozen=True)
class Section:
    """A run of a file's lines, or of one hunk's. A diff's lines keep their marks."""

    lines: Sequence[str]
    start: int  # the number of its first line in the file
    changed: Sequence[str]  # the lines that are added or removed; all of them, outside a diff
    header: Sequence[str] = ()  # of the diff that it is from
    ranges: str = ""  # the `@@` line that goes before it

    @property
    def end(self) -> int:
        """The number of its last line in the file; in a diff, a little more if lines were removed."""
        return self.start + len(self.lines) - 1

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.ranges + self.text) + _NUMBER_TOKENS * len(self.lines)


def sections_of(excerpt: Excerpt) -> list[Section]:
    """Cut an excerpt, where possible before a line that starts something new. Empty if it has no lines to cut."""
    if excerpt.start:
        lines = excerpt.lines
        return [Section(lines[a:b], excerpt.start + a, lines[a:b]) for a, b in _spans(lines)]
    return [
        replace(section, header=diff.header)
        for diff in file_diffs(excerpt.text)
        for hunk in diff.hunks
        for section in _hunk_sections(hunk)
    ]


def excerpts_of(excerpt: Excerpt, sections: Sequence[Section]) -> list[Excerpt]:
    """Some of an excerpt's sections, in order, as excerpts: one for a diff, and one for each run of a file's lines."""
    if not excerpt.start:
        lines: list[str] = []
        header: Sequence[str] = ()
        for section in sections:
            if section.header != header:
                header = section.header
                lines += header
            lines += [section.ranges, *section.lines]
        return [replace(excerpt, text="\n".join(lines) + "\n")] if lines else []
    runs: list[tuple[int, int]] = []
    for section in sections:
        if runs and runs[-1][1] + 1 == section.start:
            runs[-1] = (runs[-1][0], section.end)
        else:
            runs.append((section.start, section.end))
    return [excerpt.part(start, end) for start, end in runs]


def _spans(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the bounds of each section. One ends after a blank line if the next is not indented, or when it is full."""
    start = 0
    for position in range(1, len(lines)):
        starts_anew = not lines[position - 1].strip() and lines[position][:1].strip()
        if position - start >= (_SHORTEST_LINES if starts_anew else _LONGEST_LINES):
            yield start, position
            start = position
    yield start, len(lines)


def _hunk_sections(hunk: Hunk) -> Iterator[Section]:
    if len(hunk.lines) <= _LONGEST_LINES:
        yield _section(hunk.lines, hunk.ranges + hunk.heading)
        return
    columns = len(hunk.ranges.partition(" ")[0]) - 1
    old_start = int(hunk.ranges.split()[1][1:].partition(",")[0])
    for first, last in _spans([line.text for line in hunk.lines]):
        lines = hunk.lines[first:last]
        old_count = sum(line.kind in ("context", "removed") for line in lines)
        new_count = sum(line.kind not in ("removed", "note") for line in lines)
        new_start = lines[0].number - (new_count == 0)  # an empty range names the line before it
        ats = "@" * (columns + 1)
        old_ranges = " ".join([f"-{old_start},{old_count}"] * columns)
        yield _section(lines, f"{ats} {old_ranges} +{max(new_start, 0)},{new_count} {ats}")
        old_start += old_count


def _section(lines: Sequence[DiffLine], ranges: str) -> Section:
    changed = [line.text for line in lines if line.kind not in ("context", "note")]
    start = lines[0].number if lines else 0
    return Section([line.mark + line.text for line in lines], start, changed, ranges=ranges)
