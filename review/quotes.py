"""Finding a model's quote in numbered lines of code, whatever it re-wrapped, marked up or left out."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Final, NamedTuple

DISTINCTIVE_CHARS: Final = 12  # a shorter quote, such as `return`, could be anywhere
NUMBER_PREFIX: Final = re.compile(r"^\s*\d+\s?[|│] ?")
MARKED_PREFIX: Final = re.compile(r"\s*\d+\s?[|│][+-]")  # of a line that a diff adds or removes
_NUMBER = re.compile(r"^\s*\d+\s?[|│]")

_DOTS = r"(?:\.\.\.+|…|⋯|⋮|\.\ \.\ \.)"
_COMMENT_OPENING = r"(?://+|\#+|--|;+|%+|\{?/\*+|<!--|\(\*|\{\#)"
_OMISSION_WORD = r"(?:snip|omitted|elided|truncated|unchanged|skipped)"
# What stands for code that was left out of a line, or from its end.
_ELLIPSIS = re.compile(rf"/\* ?{_DOTS} ?\*/|<!-- ?{_DOTS} ?-->|(?://|\#|--) ?{_DOTS}|\[ ?{_DOTS} ?\]|{_DOTS}")
# A whole line that stands for lines that were left out. `...rest` is JavaScript, and no such line.
_ELISION = re.compile(
    rf"""
    {_DOTS}[,;]? | {_DOTS}\ [\w (\[].* | [\[(<]\ ?{_DOTS}.*[\])>]    # ...   ... 12 lines ...   [...]
    | {_COMMENT_OPENING}\ ?[\[(]?{_DOTS}.* | {_COMMENT_OPENING}.*{_DOTS}\W*    # // ... the rest   # more ...
    | (?:{_COMMENT_OPENING}|[\[(<])\W*(?:\w+\ ){{0,3}}{_OMISSION_WORD}\W*    # [snip]   // 3 lines omitted
    | @@.*    # the start of the next hunk
    """,
    re.VERBOSE,
)
_QUOTE_MARKS = str.maketrans("'`\u201c\u201d\u2018\u2019", '""""""')
_GAP_LINES = 30  # what may lie between two pieces that are less than whole lines
_MOST_STARTS = 200  # of a quote with gaps, whose first line may be as common as `}`


class Span(NamedTuple):
    """The first and last line of a place where a quote occurs."""

    first: int
    last: int


@dataclass(frozen=True)
class Reading:
    """One way to understand a quote: pieces of code, without white space, that occur in this order."""

    pieces: Sequence[str]
    whole_lines: bool = False  # the one piece is made of whole lines, between which any number may be left out


def squeezed(code: str) -> str:
    """Code without white space, and with one kind of quotation mark."""
    return "".join(code.split()).translate(_QUOTE_MARKS)


def longest_piece(quote: str) -> str:
    """The longest stretch of a quote between its ellipses."""
    return max(_ELLIPSIS.split(quote), key=lambda piece: len(squeezed(piece)))


def plain_forms(quote: str) -> list[str]:
    """The quote as it stands; then without the fences, line numbers and diff marks that models add."""
    lines = [line for line in quote.strip().split("\n") if not line.lstrip().startswith("```")]
    bare = [NUMBER_PREFIX.sub("", line) for line in lines]
    unmarked = [line[1:] if line.startswith(("+", "-")) else line for line in bare]
    new_side = [line.removeprefix("+") for line in bare if not line.startswith("-")]
    forms = ("\n".join(form).strip("` ") for form in (lines, bare, unmarked, new_side, *_diff_sides(lines)))
    return [form for form in dict.fromkeys(forms) if form.strip()]


def _diff_sides(lines: Sequence[str]) -> Iterator[list[str]]:
    """The new and the old side of lines that were copied from a numbered diff, which for a merge has two marks."""
    if not any(map(_NUMBER.match, lines)):
        return
    marked = [_NUMBER.sub("", line) for line in lines]
    for columns in (1, 2):
        if not any(line[:columns].strip(" +-") for line in marked):
            yield [line[columns:] for line in marked if "-" not in line[:columns]]
            yield [line[columns:] for line in marked if "+" not in line[:columns]]


def readings(quote: str) -> Iterator[Reading]:
    """The ways to understand a quote, the most literal first."""
    forms = plain_forms(quote)
    for form in forms:
        yield Reading([squeezed(form)])
    for form in forms:
        yield from _readings_with_gaps(form)


def _readings_with_gaps(form: str) -> Iterator[Reading]:
    lines = ["..." if _ELISION.fullmatch(line.strip()) else line for line in form.split("\n")]
    elided = _pieces(_ELLIPSIS.split("\n".join(lines)))
    if not elided:
        return
    yield Reading(elided)
    if len("".join(elided)) >= DISTINCTIVE_CHARS:
        yield Reading(["".join(elided)], whole_lines=True)
    # Parts of lines may also be joined across a gap, but short ones could be pieced together from anywhere.
    is_distinctive = all(len(squeezed(line)) >= DISTINCTIVE_CHARS for line in lines if line.strip(" \t.)]};"))
    if len(lines) > 1 and is_distinctive:
        yield Reading(_pieces([piece for line in lines for piece in _ELLIPSIS.split(line)]))


def _pieces(texts: Sequence[str]) -> list[str]:
    return [squeezed(text) for text in texts if text.strip()]


class SearchableCode:
    """Lines without their white space, so that a search also finds a quote that was re-wrapped or re-indented."""

    def __init__(self, lines: Sequence[tuple[int, str]]) -> None:
        self._rows = [(number, squeezed(line)) for number, line in lines if line.strip()]
        self._text = "".join(code for _, code in self._rows)
        self._ends = list(accumulate(len(code) for _, code in self._rows))

    def find(self, reading: Reading) -> list[Span]:
        """Each place where a quote occurs, if it is read in that way."""
        if reading.whole_lines:
            return list(self._find_lines(reading.pieces[0]))
        return list(self._find_pieces(reading.pieces))

    def _find_pieces(self, pieces: Sequence[str]) -> Iterator[Span]:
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
                yield Span(self._rows[first][0], self._rows[bisect_right(ends, end - 1)][0])
            start = text.find(pieces[0], ends[first])

    def _find_lines(self, quote: str) -> Iterator[Span]:
        """The places where some whole lines, in their order, make up the quote."""
        rows = [(number, code) for number, code in self._rows if code in quote]
        starts = [position for position, (_, code) in enumerate(rows) if quote.startswith(code)]
        for start in starts[:_MOST_STARTS]:
            first, opening = rows[start]
            covered = {len(opening)}  # each length of the quote that the lines so far can make up
            for number, code in rows[start + 1 :]:
                covered |= {length + len(code) for length in covered if quote.startswith(code, length)}
                if len(quote) in covered:
                    yield Span(first, number)
                    break
