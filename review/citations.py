"""Checking a finding's quote against the code as the reviewer was shown it."""

import os
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from conversation.history import Seen
from review.finding import Finding
from review.quotes import DISTINCTIVE_CHARS, Reading, SearchableCode, Span, plain_forms, readings, squeezed
from workspace.diffs.parser import FileDiff, LineKind, file_diffs
from workspace.excerpt import DIFF_SUFFIX, Excerpt

_NEARBY = 10  # lines


class _Place(NamedTuple):
    """Where a quote occurs."""

    path: str
    first: int
    last: int

    def distance(self, line: int | None) -> tuple[int, int]:
        """The key by which the place nearest to a line is the least, and of those that hold it the shortest."""
        return max(self.first - (line or 0), (line or 0) - self.last, 0), self.last - self.first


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
    def present(self) -> SearchableCode:
        """The code as it is now."""
        return SearchableCode(sorted(self.lines.items()))

    @cached_property
    def _sides(self) -> list[SearchableCode]:
        """The present code; then both sides of the latest diff, since a finding may be about a line that is gone."""
        latest = next((excerpt for excerpt in reversed(self._excerpts) if not excerpt.start), None)
        sides = [self.present]
        for diff in file_diffs(latest.text) if latest else []:
            sides += [SearchableCode(_side(diff, without="added")), SearchableCode(_side(diff, without="removed"))]
        return sides

    def occurrences(self, reading: Reading) -> list[Span]:
        """Each place where a quote occurs, on the first side that has any."""
        return next(filter(None, (side.find(reading) for side in self._sides)), [])


def _side(diff: FileDiff, without: LineKind) -> list[tuple[int, str]]:
    """One side of a diff, by line number in the new file."""
    return [(max(line.number, 1), line.text) for line in diff.lines if line.kind not in (without, "note")]


class CitationChecker:
    """Checks quotes against the files that one reviewer saw."""

    def __init__(self, seen: Seen) -> None:
        grouped: dict[str, list[Excerpt]] = {}
        for excerpt in seen.excerpts:
            if excerpt.start or excerpt.origin == "diff":
                grouped.setdefault(excerpt.file, []).append(excerpt)
        self._seen = seen
        self._files = {path: _File(excerpts) for path, excerpts in grouped.items()}

    def __contains__(self, path: str) -> bool:
        return path in self._files

    def lines_of(self, path: str) -> dict[int, str]:
        """The lines of a file that were shown, by number."""
        return self._files[path].lines if path in self._files else {}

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
        return {n: squeezed(lines[first + n]) for n in range(-_NEARBY, _NEARBY + 1) if first + n in lines}

    def check(self, finding: Finding) -> Finding:
        """The finding with its citation checked, and its file and line corrected."""
        named = self._named(finding.file)
        unshown = self._unshown_file(finding.file)
        if len(named) == 1:
            finding = replace(finding, file=named[0])
        places = self._search(finding.quote, named)
        if not places and len(squeezed(finding.quote)) >= DISTINCTIVE_CHARS:
            elsewhere = self._search(finding.quote, [path for path in self._files if path not in named])
            places = elsewhere if len({path for path, _, _ in elsewhere}) == 1 else []
        if not places:
            return replace(finding, file=unshown) if unshown else finding
        line = finding.line or 0
        path, first, last = min(places, key=lambda place: place.distance(line))
        if path in named and first <= line <= last:
            return replace(finding, file=path, citation="exact")
        return replace(finding, file=path, line=first, citation="moved")

    def present_lines(self, finding: Finding) -> dict[int, str]:
        """The lines, by number, that a checked quote spans. Empty if it is of code that the change removes."""
        file = self._files.get(finding.file)
        if file is None or finding.citation == "missing":
            return {}
        spans = (span for reading in readings(finding.quote) for span in file.present.find(reading))
        cited = next((span for span in spans if span.first <= (finding.line or 0) <= span.last), None)
        numbers = range(cited.first, cited.last + 1) if cited else ()
        return {number: file.lines[number] for number in numbers if number in file.lines}

    def whole_lines(self, finding: Finding) -> dict[int, str]:
        """The same lines, but only if the quote is all of them, with none left out, and cannot mean others."""
        lines = self.present_lines(finding)
        if not lines or len(lines) != max(lines) - min(lines) + 1:
            return {}
        code = squeezed("".join(lines.values()))
        # A quote loses the backticks around it, which may also be the code's own.
        if code.strip('"') not in (squeezed(form).strip('"') for form in plain_forms(finding.quote)):
            return {}
        is_guess = finding.citation == "moved" and len(self._search(finding.quote, [finding.file])) > 1
        return {} if is_guess else lines

    def _search(self, quote: str, paths: list[str]) -> list[_Place]:
        for reading in readings(quote):
            places = [_Place(path, *span) for path in paths for span in self._files[path].occurrences(reading)]
            if places:
                return places
        return []

    def _unshown_file(self, name: str) -> str | None:
        """The full path of a project's file that was cited by its relative one, but never shown."""
        meant = self._seen.paths_named(name)
        if ".." in name or name.startswith("~") or any(path in self._files for path in meant):
            return None
        return next((path for path in meant if path != name and os.path.isfile(path)), None)  # noqa: PTH113 - never raises

    def _named(self, name: str) -> list[str]:
        """The files that a name may mean: the one that was shown under it, else those that share the longest tail."""
        name = name.strip("`'\" ").removesuffix(DIFF_SUFFIX)
        meant = self._seen.paths_named(name)
        shown = [path for path in meant if path in self._files]
        if shown:
            return shown
        parts = name.replace("\\", "/").strip("/").split("/")
        for start in range(max(0, len(parts) - 20), len(parts)):
            tail = "/" + "/".join(parts[start:])
            if found := [path for path in self._files if ("/" + path.replace("\\", "/")).endswith(tail)]:
                return found
        return []
