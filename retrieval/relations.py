"""From the code under review to its callers, its tests and the definitions that it uses.

Names are matched, not resolved. So that `get` or `run` does not link everything, two files count as related only if
one mentions the other's module or type, or the name is unmistakable.
"""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from retrieval.outline import Outline
from retrieval.ranking import Corpus, Hit
from retrieval.syntax import Unit
from retrieval.terms import WORD, called, defined, is_compound, spelled
from workspace.languages import language_of
from workspace.roles import FileRole, family_of, module_of, role_of

_CALLER = 1.0
_TEST = 0.9
_USED = 0.95
_SIBLING = 0.9
_SMALL_CLASS = 120  # lines
_FALL_OFF = 0.7  # each further caller, test or definition of the same name counts for this much of the one before
_MOST_EACH = 6
_MOST_NAMES = 1500


class Seed(NamedTuple):
    """Code under review."""

    path: str
    outline: Outline
    units: Sequence[Unit]
    text: str  # of those units


def related(outlines: Mapping[str, Outline], seeds: Sequence[Seed]) -> list[Hit]:
    """The callers and tests of the seeds, and the definitions that they use: best first, with scores up to 1."""
    share = _MOST_NAMES // max(1, len(seeds))
    offered = [[unit for unit in seed.units if unit.name][:share] for seed in seeds]
    used = [dict(Counter(WORD.findall(seed.text)).most_common(share)) for seed in seeds]
    own = {_called_as(seed.path, unit) for seed, units in zip(seeds, offered, strict=True) for unit in units}
    corpus = Corpus(outlines, [*map(_use, own), *map(defined, own.union(*used))])
    hits: list[Hit] = []
    for seed, units, names in zip(seeds, offered, used, strict=True):
        for unit in units:
            hits += _users(corpus, seed, unit)
        for name, count in names.items():
            hits += _definitions(corpus, seed, name, count)
    return sorted(hits, key=lambda hit: (-hit.score, hit.path, hit.unit.start))


def under_test(outlines: Mapping[str, Outline], tests: Sequence[Seed]) -> list[Hit]:
    """What failing tests call. A wrong value fails an assertion after that code has returned, so no frame shows it."""
    used = [dict(Counter(WORD.findall(test.text)).most_common(_MOST_NAMES // len(tests))) for test in tests]
    corpus = Corpus(outlines, map(defined, chain(*used)))
    hits = [
        hit
        for test, names in zip(tests, used, strict=True)
        for name, count in names.items()
        if f"{name}(" in test.text
        for hit in _definitions(corpus, test, name, count)
    ]
    return sorted(hits, key=lambda hit: (-hit.score, hit.path, hit.unit.start))


def siblings(seeds: Iterable[Seed]) -> Iterator[Hit]:
    """The other methods of a small class that has changed, since they share its state."""
    for seed in seeds:
        for owner in dict.fromkeys(unit.owner for unit in seed.units if unit.owner):
            methods = [unit for unit in seed.outline.units if unit.owner == owner]
            if sum(unit.end - unit.start for unit in methods) <= _SMALL_CLASS:
                for unit in methods:
                    yield Hit(seed.path, unit, _SIBLING, f"{unit.title} is in a class that changed", symbol=owner)


def _called_as(path: str, unit: Unit) -> str:
    language = language_of(path)
    return unit.owner if unit.owner and language and unit.name in language.constructors.split() else unit.name


def _use(name: str) -> int:
    """The term that marks a use of a name. A name that is also an ordinary word counts only where it is called."""
    return called(name) if name.islower() and not is_compound(name) else spelled(name)


def _closeness(corpus: Corpus, user: tuple[str, Outline], home: str, unit: Unit, name: str) -> float:
    """How sure it is that `name` in the user's file means this unit of the file `home`."""
    path, outline = user
    if path == home:
        return 1
    language = language_of(path)
    if not language or language.family != family_of(home):
        return 0
    alone = len(corpus.files_with[defined(name)]) <= 1
    if outline.count(defined(name)) and not unit.owner:
        return 0  # it has one of its own
    if unit.owner and outline.count(spelled(unit.owner)):
        return 1
    neighbours = language.shares_folder and posixpath.dirname(path) == posixpath.dirname(home)
    if neighbours or all(outline.count(spelled(word)) for word in WORD.findall(module_of(home))):
        return 0.9 if not unit.owner or unit.name != name else 0.6 * (alone or is_compound(name))
    through_package = not unit.owner and outline.count(spelled(posixpath.basename(posixpath.dirname(home))))
    return 0.7 if alone and (is_compound(name) or through_package) else 0


def _users(corpus: Corpus, seed: Seed, unit: Unit) -> Iterator[Hit]:
    """The units that call or test a unit."""
    name = _called_as(seed.path, unit)
    found: dict[bool, list[Hit]] = {False: [], True: []}
    for path in corpus.files_with[_use(name)]:
        outline = corpus.outlines[path]
        closeness = _closeness(corpus, (path, outline), seed.path, unit, name)
        if not closeness:
            continue
        places = [(outline.units[number], number) for number, _ in outline.places(_use(name))]
        # The first paragraph of a file that uses the name elsewhere only imports it.
        places = [(user, n) for user, n in places if (user.name or n or len(places) == 1) and user.name != name]
        for nth, (user, _) in enumerate(sorted(places, key=lambda place: not place[0].name)[:_MOST_EACH]):
            is_test = role_of(path) is FileRole.TEST or user.name.lower().startswith("test")
            score = (_TEST if is_test else _CALLER) * closeness * (1 if user.name else 0.6) * 0.9**nth
            score *= 0.5 if role_of(path) is FileRole.ASIDE else 1
            reason = f"{user.title} {'tests' if is_test else 'uses'} {unit.title}".lstrip()
            if path != seed.path or user not in seed.units:
                found[is_test].append(Hit(path, user, score, reason, symbol=name))
    for hits in found.values():
        yield from _with_falling_scores(hits)


def _definitions(corpus: Corpus, seed: Seed, name: str, uses: int) -> Iterator[Hit]:
    """The units that define a name which the seed uses."""
    hits = []
    for path in corpus.files_with[defined(name)]:
        if role_of(path) is not FileRole.SOURCE and role_of(path) is not role_of(seed.path):
            continue
        outline = corpus.outlines[path]
        for number, _ in outline.places(defined(name)):
            unit = outline.units[number]
            if (path == seed.path and unit in seed.units) or name.startswith("__"):
                continue
            if closeness := _closeness(corpus, (seed.path, seed.outline), path, unit, name):
                score = _USED * closeness * (1 - 0.1 / uses) * (1 if seed.outline.count(_use(name)) else 0.3)
                if not unit.owner and _is_only_a_member(name, seed.text, path):
                    score /= 4
                reason = f"defines {name}, used in {posixpath.basename(seed.path)}"
                hits.append(Hit(path, unit, score, reason, symbol=name))
    yield from _with_falling_scores(hits)


def _is_only_a_member(name: str, text: str, home: str) -> bool:
    """Whether a text uses a name only as some object's attribute.

    `file.read_bytes()` is not the function `read_bytes`, though `files.read_bytes()` may be.
    """
    owners = (module_of(home), *home.split("/"))
    return text.count(f".{name}") == text.count(name) and not any(f"{o}.{name}" in text for o in owners)


def _with_falling_scores(hits: list[Hit]) -> Iterator[Hit]:
    """The best few hits, each counting for less than the one before."""
    for nth, hit in enumerate(sorted(hits, key=lambda hit: (-hit.score, not hit.unit.name, hit.path))[:_MOST_EACH]):
        hit.score *= _FALL_OFF**nth
        yield hit
