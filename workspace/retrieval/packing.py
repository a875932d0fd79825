"""From ranked units to excerpts that fit a budget."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from conf.text import estimate_tokens
from workspace.excerpt import Excerpt
from workspace.retrieval.ranking import Hit
from workspace.retrieval.terms import WORD, terms_of

_BREADTH = 10  # files; a ranking is often wrong about the first, and seldom about all ten
_GLIMPSE = 40  # each of them is sure of this fraction of the budget
_RELEVANT = 0.25  # of the best score
_SMALLEST = 60  # tokens
_MOST_HITS = 600


class Packed(NamedTuple):
    excerpts: list[Excerpt]
    runners_up: list[Excerpt]  # matches too weak to send, from further files


def pack(
    hits: Sequence[Hit],
    read: Callable[[str], Excerpt | None],
    tokens: int,
    terms: Mapping[int, float],
    shown: Sequence[Excerpt],
) -> Packed:
    """Whole units, best first, apart from what is `shown` already. One too long for its share is cut to its core."""
    packed = Packed([], [])
    floor = _RELEVANT * max((hit.score for hit in hits), default=0)
    taken: dict[str, list[Excerpt]] = {}
    for excerpt in shown:
        taken.setdefault(excerpt.path, []).append(excerpt)
    owed = set(list(dict.fromkeys(hit.path for hit in hits))[:_BREADTH])
    glimpse, room = max(_SMALLEST * 2, tokens // _GLIMPSE), tokens
    for position, hit in enumerate(hits):
        weak, first = hit.score < floor and not hit.pinned, hit.path in owed
        if room < _SMALLEST // 2 or ((weak or position > _MOST_HITS) and not first):
            continue
        owed.discard(hit.path)
        urgent = hit.pinned or not packed.excerpts
        allowed = room if urgent else room - min(glimpse * len(owed), tokens // 2)
        allowed = max(allowed, min(glimpse, room)) if first else allowed
        if allowed < min(_SMALLEST, room) or not (file := read(hit.path)) or hit.unit.start > file.end:
            continue
        piece = _unseen(file.part(hit.unit.start, hit.unit.end), taken.get(file.path, ()), hit.line)
        if piece is None:
            continue
        # No one unit may take a large budget's whole room.
        limit = min(allowed, max(tokens // 2, 2000))
        if piece.tokens > limit:
            piece = _core(piece, limit // 2 if limit > 1000 else limit, hit.line, terms) if urgent or first else None
            hit = replace(hit, reason=f"{hit.reason} (in part)")
        if piece:
            (packed.runners_up if weak else packed.excerpts).append(replace(piece, reason=hit.reason))
            taken.setdefault(file.path, []).append(piece)
            room -= piece.tokens
    return packed


def _unseen(piece: Excerpt, taken: Sequence[Excerpt], line: int) -> Excerpt | None:
    for other in taken:
        if other.start <= piece.start and piece.end <= other.end:
            return None
        if other.start <= piece.end and piece.start <= other.end:
            before = piece.start < other.start and (line <= other.end or piece.end <= other.end)
            piece = piece.part(piece.start, other.start - 1) if before else piece.part(other.end + 1, piece.end)
    return piece


def _core(piece: Excerpt, tokens: int, line: int, terms: Mapping[int, float]) -> Excerpt | None:
    """The lines around `line`, or else around the best match, that fit."""
    if not piece.start <= line <= piece.end:
        found = ({term for word in WORD.findall(text) for term in terms_of(word)} for text in piece.lines)
        worth = [sum(terms.get(term, 0) for term in held) for held in found]
        line = piece.start + worth.index(max(worth))
    nearest = sorted(range(piece.start, piece.end + 1), key=lambda number: abs(number - line))
    costs = (estimate_tokens(f"{number}| {piece.lines[number - piece.start]}\n") for number in nearest)
    wrapping = estimate_tokens(piece.path) + 16
    kept = [number for number, cost in zip(nearest, accumulate(costs), strict=True) if cost + wrapping <= tokens]
    core = piece.part(min(kept), max(kept)) if kept else None
    return core if core and core.tokens <= tokens else None
