"""Sharing a budget among all that bears on a change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from retrieval.change.files import ChangedFile, Reader
from retrieval.change.neighbourhood import Neighbourhood
from retrieval.change.ripples import find_ripples
from retrieval.change.support import companions, supporting_code
from retrieval.change.windows import choose_windows
from retrieval.packing import Pick
from workspace.excerpt import Excerpt

# The most that each kind of code takes of the budget, before the others have had theirs.
_FUNCTIONS = 0.25
_RIPPLES = 0.55
_SUPPORT = 0.15
_WHOLE_FUNCTION = 80  # lines; of a longer one, only those around the edits come
_AROUND = 20


def around_change(
    near: Neighbourhood, read: Reader, shown: Sequence[Excerpt], asked: Sequence[Pick], tokens: int
) -> list[Pick]:
    """The changed functions, what the question `asked` for, the lines that may have to follow, and supporting code."""
    diffs = {excerpt.file: excerpt for excerpt in shown if excerpt.is_diff}
    files = filter(None, (read(file.path) for file in near.files if file.outline))
    in_diffs = {file.path: file.lines_in(diffs[file.path]) for file in files if file.path in diffs}
    functions = [pick for file in near.files for pick in _changed_functions(file, read)]
    functions = [pick for pick in functions if not in_diffs.get(pick.file.path, set()).issuperset(_numbers(pick.piece))]
    picks: list[Pick] = []

    def seen() -> list[Excerpt]:
        return [*(excerpt for excerpt in shown if excerpt.start), *(pick.piece for pick in picks)]

    def room(share: float) -> int:
        return min(int(tokens * share), tokens - sum(pick.piece.tokens for pick in picks))

    picks += _fitting(functions, seen(), room(_FUNCTIONS))
    picks += _fitting(asked, seen(), room(1))
    picks += choose_windows(find_ripples(near, read), seen(), in_diffs, room(_RIPPLES))
    support = [*supporting_code(near, read), *companions(near, read, seen())]
    picks += choose_windows(support, seen(), in_diffs, room(_SUPPORT))
    return [*picks, *_fitting(functions, seen(), room(1))]


def _changed_functions(changed: ChangedFile, read: Reader) -> Iterator[Pick]:
    """The functions whose code a file's edits alter."""
    file = read(changed.path) if changed.outline else None
    if file is None:
        return
    for edit in changed.code_edits:
        first, last = edit.lines
        for unit in changed.units_of(edit):
            is_long = unit.end - unit.start > _WHOLE_FUNCTION or not unit.name
            start = max(unit.start, first - _AROUND) if is_long else unit.start
            end = min(unit.end, last + _AROUND) if is_long else unit.end
            if unit.name or unit.owner:
                yield Pick(file, replace(file.part(start, end), reason=f"{unit.title} has changed lines"), unit.owner)


def _numbers(piece: Excerpt) -> range:
    return range(piece.start, piece.end + 1)


def _fitting(picks: Sequence[Pick], shown: Sequence[Excerpt], tokens: int) -> list[Pick]:
    """What is not shown yet of these pieces, as far as it fits."""
    taken: defaultdict[str, set[int]] = defaultdict(set)
    for excerpt in shown:
        taken[excerpt.path].update(_numbers(excerpt))
    fitting = []
    for pick in picks:
        seen = taken[pick.piece.path]
        runs = [list(run) for is_seen, run in groupby(_numbers(pick.piece), key=seen.__contains__) if not is_seen]
        for piece in (pick.piece.part(run[0], run[-1]) for run in runs):
            if piece.tokens <= tokens:
                tokens -= piece.tokens
                seen.update(_numbers(piece))
                fitting.append(pick._replace(piece=piece))
    return fitting
