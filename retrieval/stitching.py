"""Making picked functions readable: a method gets its class's line, and near neighbours get the lines between them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from foundation.text import estimate_tokens
from retrieval.packing import Pick
from workspace.excerpt import Excerpt, joined

_SMALL_GAP = 60  # tokens: a short method, and little more than a second block's tags would take
_TYPE_WORDS = "class|impl|interface|trait|struct|enum|record|module|object|protocol|extension|actor"


def stitch(picks: Sequence[Pick], shown: Sequence[Excerpt], tokens: int) -> list[Excerpt]:
    """The pieces in their order, grown so that neighbours touch, then the classes' lines; all within `tokens`.

    They stay apart, so that a small window can still take the best alone. Joined, they cost no more than `tokens`.
    """
    pieces = [pick.piece for pick in picks]
    files = {pick.file.path: pick.file for pick in picks}
    _close_gaps(pieces, files, shown, tokens)
    room = tokens - _cost(pieces)
    for head in filter(None, map(_class_line, picks)):
        if head.tokens <= room and not any(map(head.overlaps, (*shown, *pieces))):
            pieces.append(head)
            room -= head.tokens
    _close_gaps(pieces, files, shown, tokens)
    return pieces


def _cost(pieces: Sequence[Excerpt]) -> int:
    return sum(excerpt.tokens for excerpt in joined(pieces))


def _class_line(pick: Pick) -> Excerpt | None:
    opening = re.compile(rf"\b(?:{_TYPE_WORDS})\b[^=(\"']*\b{re.escape(pick.owner)}\b")
    for number in range(pick.piece.start, 0, -1) if pick.owner else ():
        line = pick.file.lines[number - 1]
        if pick.owner in line and opening.search(line[:200]):
            return replace(pick.file.part(number, number), reason=f"opens {pick.owner}")
    return None


def _close_gaps(pieces: list[Excerpt], files: dict[str, Excerpt], shown: Sequence[Excerpt], tokens: int) -> None:
    room = tokens - _cost(pieces)
    in_order = sorted(range(len(pieces)), key=lambda at: (pieces[at].path, pieces[at].start))
    for at, following in pairwise(in_order):
        above = pieces[at]
        below = pieces[following]
        if above.path != below.path or not 1 < below.start - above.end <= _SMALL_GAP:
            continue
        gap = files[above.path].part(above.end + 1, below.start - 1)
        grown = replace(files[above.path].part(above.start, gap.end), reason=above.reason)
        extra = _cost([grown, below]) - above.tokens - below.tokens + 1  # each estimate is rounded
        if estimate_tokens(gap.text) <= _SMALL_GAP and extra <= room and not any(map(gap.overlaps, shown)):
            pieces[at] = grown
            room = room - extra
