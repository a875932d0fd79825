"""The lines elsewhere that a change may have to reach: copies of what it alters, and users of what it touches."""

import heapq
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from retrieval.change.clues import BREAKING, Bearing, dropped_strings, words_in
from retrieval.change.edits import code_of
from retrieval.change.files import Reader
from retrieval.change.neighbourhood import Neighbourhood
from retrieval.syntax import Unit
from retrieval.terms import WORD, defined, spelled
from workspace.excerpt import Excerpt
from workspace.languages import language_of

_COPY = 2.0  # the worth of an exact copy of a telling line that was removed
_COPY_OF_ADDED = 0.4  # of that
_COPY_OF_NEIGHBOUR = 0.3
_LEAST_LIKENESS = 0.55
_SAME_WORDING = 0.7  # the least likeness for a comment or a sentence
_TELLING = 0.8  # the rarity of a line's words, in all, at which a copy of it is no accident
_COMMON_WORD = 0.03
_STRING = 1.5
_COMMENT = 0.3  # the worth of a name in a comment
_DEFINES = 1.3
_MOST_FILES = 40
_MOST_UNITS = 250
_MOST_ORIGINALS = 400
_LINE_CHARS = 500
_IMPORTS = ("import ", "from ", "use ", "using ", "#include", "require ", "require_relative ")


class Sign(NamedTuple):
    """One reason to show a line."""

    weight: float
    key: str  # the name, string or line that it shares with the change
    reason: str
    is_broken: bool = False  # it relies on a definition that changed, which says more than any likeness


@dataclass(frozen=True)
class Ripple:
    """A line that may have to follow a change."""

    file: Excerpt
    unit: Unit
    line: int
    signs: list[Sign]
    wants_unit: bool = False  # whether all of its function matters, as a helper's or a test's does


class _Original(NamedTuple):
    """A line of the change that may have copies."""

    text: str
    words: frozenset[str]
    rarity: float  # of its words, in all
    weight: float
    reason: str
    telltales: frozenset[str]  # if there are any, a copy must hold one


def find_ripples(near: Neighbourhood, read: Reader) -> list[Ripple]:
    """Every line with a sign, in the units that share most with the change."""
    reader = _LineReader(near)
    ripples = []
    for path, numbers in _likely_units(near, reader.weights).items():
        file = read(path)
        nearness = near.nearness(path)
        for number in numbers if file else ():
            assert file
            unit = near.outlines[path].units[number]
            lines = file.lines[unit.start - 1 : unit.end]
            for line, signs in enumerate(reader.signs_in(path, number, lines), unit.start):
                if signs:
                    weighed = [sign._replace(weight=sign.weight * nearness) for sign in signs]
                    ripples.append(Ripple(file, unit, line, weighed))
    return ripples


def _likely_units(near: Neighbourhood, weights: Mapping[str, float]) -> dict[str, list[int]]:
    """The numbers of the units that are worth reading, by file."""
    by_term = {spelled(word): weight for word, weight in weights.items()}
    scores: dict[tuple[str, int], float] = {}
    for path, outline in near.outlines.items():
        shared = defaultdict(list)
        for term in by_term.keys() & outline.terms:
            for number, _ in outline.places(term):
                shared[number].append(by_term[term])
        nearness = near.nearness(path) if shared else 0
        # A long function shares many names by chance, and no line holds more than a few.
        scores |= {(path, number): nearness * sum(heapq.nlargest(3, found)) for number, found in shared.items()}
    units: dict[str, list[int]] = {}
    for path, number in heapq.nlargest(_MOST_UNITS, scores, key=lambda place: (scores[place], place)):
        if path in units or len(units) < _MOST_FILES:
            units.setdefault(path, []).append(number)
    return units


class _LineReader:
    """Tells what single lines share with a change."""

    def __init__(self, near: Neighbourhood) -> None:
        self._near = near
        self._strings = dropped_strings(near.files)
        self._originals: defaultdict[str, list[_Original]] = defaultdict(list)  # by their rarest words
        self.weights = {name: near.weight(name) for name in near.clues if near.weight(name)}  # of all that it seeks
        for original in heapq.nlargest(_MOST_ORIGINALS, dict.fromkeys(self._lines()), key=lambda each: each.weight):
            for word in heapq.nlargest(3, sorted(original.telltales or original.words), key=self._rarity):
                self._originals[word].append(original)
                self.weights[word] = max(self.weights.get(word, 0), original.weight * self._rarity(word) / _COPY)
        for word in (word for string in self._strings for word in WORD.findall(string)):
            self.weights[word] = max(self.weights.get(word, 0), self._rarity(word))

    def signs_in(self, path: str, number: int, lines: Sequence[str]) -> Iterator[list[Sign]]:
        """The signs of each line of the unit with this number."""
        language = language_of(path)
        outline = self._near.outlines[path]
        seen: set[str] = set()
        for line in (line[:_LINE_CHARS] for line in lines):
            words = words_in(line)
            if words.isdisjoint(self.weights):
                yield []
                continue
            in_code = words_in(code_of(line, language))
            signs = [*self._copy(words), *self._string(line)]
            for name in sorted(self._near.clues.keys() & words):
                is_first = name in in_code and name not in seen
                defines = is_first and any(unit == number for unit, _ in outline.places(defined(name)))
                signs.append(self._definition(name) if defines else self._use(name, in_code=name in in_code))
            seen |= in_code
            if line.lstrip().startswith(_IMPORTS):  # it has to follow only if what it names is gone
                signs = [sign for sign in signs if self._near.is_gone(sign.key)]
            yield signs

    def _use(self, name: str, *, in_code: bool) -> Sign:
        bearing = self._near.clues[name].bearing
        verb = "uses" if in_code else "mentions"
        still = "still " if bearing is Bearing.UNDEFINED else ""
        weight = self._near.weight(name) * (1 if in_code else _COMMENT)
        return Sign(weight, name, f"{still}{verb} {name}, {bearing.value}", in_code and bearing in BREAKING)

    def _definition(self, name: str) -> Sign:
        clue = self._near.clues[name]
        source = posixpath.basename(clue.path)
        weight = self._near.weight(name) * _DEFINES
        if clue.bearing in (Bearing.REDEFINED, Bearing.ALTERED):  # an override, an implementation or an overload
            return Sign(
                weight, name, f"defines {name}, of which a definition changed in {source}", clue.bearing in BREAKING
            )
        return Sign(weight, name, f"defines {name}, used in {source}")

    def _string(self, line: str) -> Iterator[Sign]:
        for string, source in self._strings.items():
            if string in line and (" " in string or any(f"{quote}{string}{quote}" in line for quote in "\"'`")):
                weight = _STRING * min(1, sum(map(self._rarity, sorted(words_in(string)))) / _TELLING)
                yield Sign(weight, string, f"has a string that changed in {posixpath.basename(source)}")

    def _copy(self, words: set[str]) -> list[Sign]:
        """The sign for the line of the change that these words are most like, if they are like any."""
        signs = []
        for original in {each for word in words for each in self._originals.get(word, ())}:
            shared = words & original.words
            likeness = (
                sum(map(self._rarity, sorted(shared))) / original.rarity + len(shared) / len(words | original.words)
            ) / 2
            least = _SAME_WORDING if original.telltales else _LEAST_LIKENESS
            if len(shared) > 1 and likeness >= least:
                signs.append(Sign(original.weight * likeness**2, original.text, original.reason))
        return heapq.nlargest(1, signs)

    def _lines(self) -> Iterator[_Original]:
        for file in self._near.files:
            for edit in file.edits:
                added = words_in("\n".join(edit.added))
                kinds = [(edit.removed, 1.0, f"is like a line that the change replaces in {file.name}")]
                if not edit.is_wording:
                    kinds.append((edit.added, _COPY_OF_ADDED, f"is like a line that the change adds to {file.name}"))
                    kinds.append((edit.beside, _COPY_OF_NEIGHBOUR, f"is like a line beside the change in {file.name}"))
                for lines, share, reason in kinds:
                    for text in lines:
                        words = frozenset(words_in(text if edit.is_wording else file.code([text])))
                        rarity = sum(map(self._rarity, sorted(words)))
                        # A copy of a sentence matters only if it has the word that was corrected.
                        telltales = words - added if edit.is_wording else frozenset()
                        if len(words) > 1 and (telltales or not edit.is_wording):
                            weight = _COPY * share * min(1, rarity / _TELLING)
                            yield _Original(text.strip(), words, rarity, weight, reason, telltales)

    def _rarity(self, word: str) -> float:
        return max(self._near.rarity.get(word, 0), _COMMON_WORD)
