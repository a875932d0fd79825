"""The code that helps to judge a change: what it uses, what calls and tests it, and what usually changes with it."""

import posixpath
from collections.abc import Iterator, Sequence

from retrieval.change.files import Reader
from retrieval.change.neighbourhood import Neighbourhood
from retrieval.change.ripples import Ripple, Sign
from retrieval.relations import Seed, related, siblings
from retrieval.terms import WORD
from workspace.excerpt import Excerpt

_MOST_SEEDS = 40
_MOST_HITS = 60
_HABIT = 0.5  # the share of a file's commits that another must be in, to be shown for that alone
_MOST_COMPANIONS = 3


def supporting_code(near: Neighbourhood, read: Reader) -> Iterator[Ripple]:
    """The types and helpers that the changed lines use, and the callers, tests and siblings of changed functions."""
    seeds: list[Seed] = []
    for file in near.files:
        if file.outline and file.code_edits and len(seeds) < _MOST_SEEDS:
            units = dict.fromkeys(unit for edit in file.code_edits for unit in file.units_of(edit))
            lines = [line for edit in file.code_edits for line in (*edit.removed, *edit.added)]
            seeds.append(Seed(file.path, file.outline, list(units), file.code(lines)))
    for hit in [*related(near.outlines, seeds)[:_MOST_HITS], *siblings(seeds)]:
        source = read(hit.path)
        if source and hit.unit.end <= source.end:
            lines = source.lines[hit.unit.start - 1 : hit.unit.end]
            offset = next((at for at, line in enumerate(lines) if hit.symbol in WORD.findall(line)), 0)
            sign = Sign(hit.score, hit.symbol, hit.reason)
            yield Ripple(source, hit.unit, hit.unit.start + offset, [sign], wants_unit=True)


def companions(near: Neighbourhood, read: Reader, shown: Sequence[Excerpt]) -> Iterator[Ripple]:
    """The opening of each file that nearly always changes with a changed one, if none of it is shown yet."""
    paths = {excerpt.path for excerpt in shown}
    habitual = [path for path, each in near.companions.items() if each.share >= _HABIT and path in near.outlines]
    for path in sorted(habitual, key=lambda path: -near.companions[path].share)[:_MOST_COMPANIONS]:
        file = read(path)
        other, together, out_of = near.companions[path]
        reason = f"changed with {posixpath.basename(other)} in {together} of its last {out_of} commits"
        for unit in near.outlines[path].units[:1] if file and file.path not in paths else ():
            assert file
            yield Ripple(file, unit, unit.start, [Sign(1, path, reason)], wants_unit=True)
