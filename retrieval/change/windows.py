"""From the lines that may have to follow a change to short windows that fit a budget."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from retrieval.change.ripples import Ripple, Sign
from retrieval.packing import Pick, unseen
from workspace.excerpt import Excerpt

_BEFORE = 3  # lines
_AFTER = 4
_SHORT_UNIT = 10  # lines; such a function comes whole
_WANTED_UNIT = 25  # the same for a helper, a caller or a test
_LONGEST = 600  # tokens of a window, beyond which it is only its own line
_WORTHWHILE = 0.3
_SAME_KEY = 0.9  # each further window for the same name or line counts for this much of the one before
_SAME_FILE = 0.95
_FURTHER_SIGN = 0.5
_CONSIDERED = 2000


def choose_windows(
    ripples: Sequence[Ripple], shown: Sequence[Excerpt], in_diffs: Mapping[str, set[int]], tokens: int
) -> list[Pick]:
    """The best windows first, spread over names and files. `in_diffs` has the lines that need none, by path."""
    taken = defaultdict(list)
    for excerpt in shown:
        taken[excerpt.path].append(excerpt)
    keys = Counter[str]()
    files = Counter[str]()

    def signs_of(ripple: Ripple) -> list[Sign]:
        return sorted((s._replace(weight=s.weight * _SAME_KEY ** keys[s.key]) for s in ripple.signs), reverse=True)

    def worth(ripple: Ripple) -> float:
        total = sum(sign.weight * _FURTHER_SIGN**nth for nth, sign in enumerate(signs_of(ripple)))
        return total * _SAME_FILE ** files[ripple.file.path]

    wanted = (at for at, ripple in enumerate(ripples) if ripple.line not in in_diffs.get(ripple.file.path, ()))
    queue = heapq.nsmallest(_CONSIDERED, ((-worth(ripples[at]), at) for at in wanted))
    picks = []
    while queue and -queue[0][0] >= _WORTHWHILE:
        queued, at = heapq.heappop(queue)
        ripple = ripples[at]
        path = ripple.file.path
        if any(other.start <= ripple.line <= other.end for other in taken[path]):
            continue
        if worth(ripple) < -queued:  # windows chosen since have lowered it
            heapq.heappush(queue, (-worth(ripple), at))
            continue
        sign = max(ripple.signs, key=lambda sign: (sign.is_broken, sign.weight))
        window = unseen(_window(ripple, sign), taken[path], ripple.line)
        if window and window.tokens <= tokens:
            tokens -= window.tokens
            picks.append(Pick(ripple.file, window, ""))
            taken[path].append(window)
            keys.update(each.key for each in ripple.signs)
            files[path] += 1
    return picks


def _window(ripple: Ripple, sign: Sign) -> Excerpt:
    unit = ripple.unit
    first = unit.start
    last = unit.end
    if not (unit.name or ripple.wants_unit) or last - first >= (_WANTED_UNIT if ripple.wants_unit else _SHORT_UNIT):
        first = max(first, ripple.line - _BEFORE)
        last = min(last, ripple.line + _AFTER)
    window = ripple.file.part(first, last)
    if window.tokens > _LONGEST:
        window = ripple.file.part(ripple.line, ripple.line)
    return replace(window, reason=sign.reason if ripple.wants_unit else f"{unit.title} {sign.reason}".lstrip())
