"""From ranked units to excerpts that fit a budget."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from html import escape
from itertools import accumulate
from typing import NamedTuple

from foundation.text import estimate_tokens
from retrieval.ranking import Hit
from retrieval.terms import LINE_CHARS, WORD, terms_of
from workspace.excerpt import Excerpt

_BREADTH = 10  # files; a ranking is often wrong about the first, and seldom about all ten
_FILE_SHARE = 40  # each of them is sure of this fraction of the budget
_RELEVANT = 0.3  # of the best score
_SMALLEST = 100  # tokens of a file's least share
_LONG = 2000  # tokens of a unit that may be cut although it fits
_MOST_HITS = 600


class Pick(NamedTuple):
    """A piece of a file that was chosen to be sent."""

    file: Excerpt
    piece: Excerpt
    owner: str  # the type around it


class Packed(NamedTuple):
    """What fits the budget, and what would have come next."""

    picks: list[Pick]
    runners_up: list[Excerpt]  # matches too weak to send, from further files


def pack(
    hits: Sequence[Hit],
    read: Callable[[str], Excerpt | None],
    tokens: int,
    terms: Mapping[int, float],
    shown: Sequence[Excerpt],
) -> Packed:
    """Choose whole units within a budget, best first, apart from what is `shown` already.

    A unit that is too long for its share is cut to its best lines.
    """
    floor = _RELEVANT * max((hit.score for hit in hits), default=0)
    diffs = {excerpt.file: excerpt for excerpt in shown if excerpt.is_diff}
    taken: dict[str, list[Excerpt]] = {}
    for excerpt in shown:
        if excerpt.start:
            taken.setdefault(excerpt.path, []).append(excerpt)
    awaiting_share = set(list(dict.fromkeys(hit.path for hit in hits))[:_BREADTH])
    least_share = max(_SMALLEST, tokens // _FILE_SHARE)
    room = tokens
    chosen: dict[int, Pick] = {}
    weak = {position for position, hit in enumerate(hits) if hit.score < floor and not hit.pinned}
    for position, hit in sorted(enumerate(hits), key=lambda ranked: not ranked[1].pinned):
        first = hit.path in awaiting_share
        awaiting_share.discard(hit.path)
        allowed = room - min(least_share * len(awaiting_share), tokens * 2 // 3)
        if not (first or hit.pinned) and (position in weak or position > _MOST_HITS or allowed < _SMALLEST // 2):
            continue
        file = read(hit.path) if room >= _SMALLEST // 4 else None
        if not file or hit.unit.start > file.end:
            continue
        whole = replace(file.part(hit.unit.start, hit.unit.end), reason=hit.reason)
        piece = unseen(whole, taken.get(file.path, ()), hit.line)
        if not piece or _is_all_in(piece, diffs.get(file.path)):
            continue
        allowed = min(max(allowed, least_share if first else 0), room)
        # The best unit is worth sending whole from a small budget; none may take more than half of a large one.
        if piece.tokens > min(allowed if chosen else room, max(tokens // 2, _LONG)):
            share = least_share if chosen and not hit.pinned else max(tokens // 4, _LONG // 2)
            piece = replace(piece, reason=f"{hit.reason} (in part)")
            piece = _best_lines(piece, min(allowed, share), hit.line, terms) if first or hit.pinned else None
        if piece:
            chosen[position] = Pick(file, piece, hit.unit.owner)
            taken.setdefault(file.path, []).append(piece)
            room -= piece.tokens
    ranked = sorted(chosen)
    return Packed([chosen[n] for n in ranked if n not in weak], [chosen[n].piece for n in ranked if n in weak])


def unseen(piece: Excerpt, taken: Sequence[Excerpt], line: int) -> Excerpt | None:
    """The part of a piece that is not taken yet; of two such parts, the one nearer to `line`."""
    for other in taken:
        if other.start <= piece.start and piece.end <= other.end:
            return None
        if other.start <= piece.end and piece.start <= other.end:
            before = piece.start < other.start and (line <= other.end or piece.end <= other.end)
            piece = piece.part(piece.start, other.start - 1) if before else piece.part(other.end + 1, piece.end)
    return piece


def _is_all_in(piece: Excerpt, diff: Excerpt | None) -> bool:
    return diff is not None and len(piece.lines_in(diff)) == len(piece.lines)


def _best_lines(piece: Excerpt, tokens: int, line: int, terms: Mapping[int, float]) -> Excerpt | None:
    """The lines around `line`, or else around the best match, that fit."""
    if not piece.start <= line <= piece.end:
        found = ({term for word in WORD.findall(text[:LINE_CHARS]) for term in terms_of(word)} for text in piece.lines)
        worth = [sum(terms.get(term, 0) for term in held) for held in found]
        line = piece.start + worth.index(max(worth))
    nearest = sorted(range(piece.start, piece.end + 1), key=lambda number: abs(number - line))
    costs = (estimate_tokens(f"{number}| {piece.lines[number - piece.start]}\n") for number in nearest)
    wrapping = estimate_tokens(piece.path + escape(piece.reason)) + 20
    kept = [number for number, cost in zip(nearest, accumulate(costs), strict=True) if cost + wrapping <= tokens]
    core = piece.part(min(kept), max(kept)) if kept else None
    return core if core and core.tokens <= tokens else None
