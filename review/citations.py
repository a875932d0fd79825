"""Checking a finding's quote against the code as the reviewer was shown it."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from conversation.history import Seen
from review.finding import Finding
from workspace.diffs.parser import FileDiff, LineKind, file_diffs
from workspace.excerpt import DIFF_SUFFIX, Excerpt

_NUMBER_PREFIX = re.compile(r"^\s*\d+\s?[|│]")
_ELLIPSIS = re.compile(r"\.\.\.|…")
_QUOTE_MARKS = str.maketrans("'`\u201c\u201d\u2018\u2019", '""""""')
_NEARBY = 10  # lines
_GAP_LINES = 30  # what an ellipsis may skip
_DISTINCTIVE_CHARS = 12  # a shorter quote, such as `return`, could be anywhere


def _squeezed(code: str) -> str:
    """Code without white space, and with one kind of quotation mark."""
    return "".join(code.split()).translate(_QUOTE_MARKS)


class _File:
    """All that was shown of one file, as text or as diffs."""

    def __init__(self, excerpts: list[Excerpt]) -> None:
        self._excerpts = excerpts

    @cached_property
    def lines(self) -> dict[int, str]:
        """By true number. A newer excerpt's lines replace an older one's, and a whole file replaces them all."""
        lines: dict[int, str] = {}
        for excerpt in self._excerpts:
            if excerpt.start and excerpt.whole:
                lines.clear()
            if excerpt.start:
                lines.update(enumerate(excerpt.lines, excerpt.start))
            for diff in [] if excerpt.start else file_diffs(excerpt.text):
                lines.update(_side(diff, without="removed"))
        return lines

    @cached_property
    def _sides(self) -> list["_Code"]:
        """The present code; then both sides of the latest diff, since a finding may be about a line that is gone."""
        latest = next((excerpt for excerpt in reversed(self._excerpts) if not excerpt.start), None)
        sides = [sorted(self.lines.items())]
        for diff in file_diffs(latest.text) if latest else []:
            sides += [_side(diff, without="added"), _side(diff, without="removed")]
        return [_Code(side) for side in sides]

    def occurrences(self, pieces: list[str]) -> list[tuple[int, int]]:
        """The first and last line of each place where the pieces occur in order."""
        return next(filter(None, (list(side.matches(pieces)) for side in self._sides)), [])


def _side(diff: FileDiff, without: LineKind) -> list[tuple[int, str]]:
    """One side of a diff, by line number in the new file."""
    return [(max(line.number, 1), line.text) for line in diff.lines if line.kind not in (without, "note")]


class _Code:
    """Lines without their white space, so that a search also finds a quote that was re-wrapped or re-indented."""

    def __init__(self, lines: list[tuple[int, str]]) -> None:
        rows = [(number, _squeezed(line)) for number, line in lines if line.strip()]
        self._numbers = [number for number, _ in rows]
        self._text = "".join(code for _, code in rows)
        self._ends = list(accumulate(len(code) for _, code in rows))

    def matches(self, pieces: list[str]) -> Iterator[tuple[int, int]]:
        """Yield the first and last line of each place where the pieces occur in order."""
        text = self._text
        ends = self._ends
        start = text.find(pieces[0])
        while start >= 0:
            end = start + len(pieces[0])
            first = bisect_right(ends, start)
            for piece in pieces[1:]:
                horizon = ends[min(bisect_right(ends, end) + _GAP_LINES, len(ends) - 1)]
                found = text.find(piece, end, horizon)
                if found < 0:
                    break
                end = found + len(piece)
            else:
                yield self._numbers[first], self._numbers[bisect_right(ends, end - 1)]
            start = text.find(pieces[0], ends[first])


def _readings(quote: str) -> Iterator[list[str]]:
    """The quote as it stands; then without the fences, numbers, diff marks and ellipses that models add."""
    lines = [line for line in quote.strip().split("\n") if not line.lstrip().startswith("```")]
    bare = [_NUMBER_PREFIX.sub("", line) for line in lines]
    unmarked = [line[1:] if line.startswith(("+", "-")) else line for line in bare]
    new_side = [line.removeprefix("+") for line in bare if not line.startswith("-")]
    for candidate in dict.fromkeys("\n".join(form).strip("` ") for form in (lines, bare, unmarked, new_side)):
        for pieces in ([candidate], _ELLIPSIS.split(candidate)):
            squeezed = [_squeezed(piece) for piece in pieces if piece.strip()]
            if squeezed:
                yield squeezed


class CitationChecker:
    """Checks quotes against the files that one reviewer saw."""

    def __init__(self, seen: Seen) -> None:
        grouped: dict[str, list[Excerpt]] = {}
        for excerpt in seen.excerpts:
            if excerpt.start or excerpt.origin == "diff":
                grouped.setdefault(excerpt.file, []).append(excerpt)
        self._files = {path: _File(excerpts) for path, excerpts in grouped.items()}

    def __contains__(self, path: str) -> bool:
        return path in self._files

    def still_has(self, finding: Finding, earlier: "CitationChecker") -> bool:
        """Whether the quote is there amid the same lines. A fix often lies beside the line that was cited."""
        now = self._surroundings(finding)
        then = earlier._surroundings(finding)
        return bool(now) and all(now[offset] == then[offset] for offset in now.keys() & then.keys())

    def _surroundings(self, finding: Finding) -> dict[int, str]:
        """The lines that are known, by their distance from the quote."""
        places = self._search(finding.quote, [finding.file]) if finding.file in self._files else []
        if not places:
            return {}
        first = min((start for _, start, _ in places), key=lambda start: abs(start - (finding.line or 0)))
        lines = self._files[finding.file].lines
        return {n: _squeezed(lines[first + n]) for n in range(-_NEARBY, _NEARBY + 1) if first + n in lines}

    def check(self, finding: Finding) -> Finding:
        """The finding with its citation checked, and its file and line corrected."""
        named = self._named(finding.file)
        if len(named) == 1:
            finding = replace(finding, file=named[0])
        places = self._search(finding.quote, named)
        if not places and len(_squeezed(finding.quote)) >= _DISTINCTIVE_CHARS:
            elsewhere = self._search(finding.quote, [path for path in self._files if path not in named])
            places = elsewhere if len({path for path, _, _ in elsewhere}) == 1 else []
        if not places:
            return finding
        line = finding.line or 0
        path, first, last = min(places, key=lambda place: max(place[1] - line, line - place[2], 0))
        if path in named and first <= line <= last:
            return replace(finding, file=path, citation="exact")
        return replace(finding, file=path, line=first, citation="moved")

    def _search(self, quote: str, paths: list[str]) -> list[tuple[str, int, int]]:
        for pieces in _readings(quote):
            if places := [(path, *span) for path in paths for span in self._files[path].occurrences(pieces)]:
                return places
        return []

    def _named(self, name: str) -> list[str]:
        """The files that a name may mean: those that share the longest tail with it."""
        name = name.strip("`'\" ").removesuffix(DIFF_SUFFIX)
        if name in self._files:
            return [name]
        parts = name.replace("\\", "/").strip("/").split("/")
        for start in range(max(0, len(parts) - 20), len(parts)):
            tail = "/" + "/".join(parts[start:])
            if found := [path for path in self._files if ("/" + path.replace("\\", "/")).endswith(tail)]:
                return found
        return []
