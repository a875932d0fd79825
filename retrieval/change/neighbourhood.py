"""The part of a project that may bear on a change: found through the index, and small enough to search closely."""

import heapq
import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from retrieval.change.clues import Bearing, Clue, clues_of, words_in
from retrieval.change.files import ChangedFile
from retrieval.outline import Outline
from retrieval.snapshot import IndexSnapshot
from retrieval.terms import WORD, defined, is_compound, spelled
from workspace.git.together import Companion
from workspace.roles import FileRole, family_of, module_of, role_of

_BEARINGS = {
    Bearing.UNDEFINED: 3.0,
    Bearing.REDEFINED: 1.8,
    Bearing.DROPPED: 1.4,
    Bearing.INTRODUCED: 0.7,
    Bearing.KEPT: 0.6,
    Bearing.ALTERED: 0.8,
}
_ROLES = {FileRole.SOURCE: 1.0, FileRole.TEST: 0.35, FileRole.ASIDE: 0.4, FileRole.TEXT: 0.2, FileRole.NOISE: 0.0}
_RARITY = 0.5  # a name's worth falls with this power of the number of files that hold it
_OTHER_FILES = 0.3  # a test or a document makes a name this much more common, where a source file counts as 1
_PLAIN_WORD = 0.3  # the worth of a name such as `size`
_DEFINED_WORD = 0.7  # the same, if the project defines it
_KNOWS = 0.5  # what is added to a file's nearness if it names a changed module, or is named by one
_SAME_FOLDER = 0.3
_TOGETHER = 1.5  # if it has always changed with a changed file
_OTHER_LANGUAGE = 0.4
_COMMON = 200  # files; a name that is in more points nowhere
_MOST_WORDS = 1500
_MOST_FILES = 300


@dataclass(frozen=True)
class Neighbourhood:
    """The files that share rare names or history with a change, and what each name and file is worth."""

    files: Sequence[ChangedFile]
    outlines: Mapping[str, Outline]
    clues: Mapping[str, Clue]
    rarity: Mapping[str, float]  # from 0 to 1, for the words in and beside the changed lines
    companions: Mapping[str, Companion]  # by path

    @classmethod
    def of(cls, files: Sequence[ChangedFile], index: IndexSnapshot, companions: Mapping[str, Companion]) -> Self:
        """Look a change's names up in the index."""
        clues = clues_of(files)
        lines = (line for file in files for edit in file.edits for line in (*edit.removed, *edit.beside))
        words = list(dict.fromkeys([*clues, *sorted(words_in("\n".join(lines)))]))[:_MOST_WORDS]
        found = index.files_with([*map(spelled, words), *map(defined, clues)], _COMMON)
        holders = {word: found[spelled(word)] for word in words if spelled(word) in found}
        own = {name for name, clue in clues.items() if found.get(defined(name)) or clue.bearing is Bearing.UNDEFINED}
        rarity = {word: _rarity(word, paths, is_defined=word in own) for word, paths in holders.items()}
        changed = {file.path for file in files}
        for name, clue in clues.items():
            has_moved = any(
                file.outline and file.outline.count(defined(name)) for file in files if file.path != clue.path
            )
            has_namesake = defined(name) not in found or not changed.issuperset(found[defined(name)])
            if clue.bearing is Bearing.UNDEFINED and (has_moved or has_namesake):
                clues[name] = clue._replace(bearing=Bearing.REDEFINED)
        scores = defaultdict(float, {path: companion.share for path, companion in companions.items()})
        for word, paths in holders.items():
            weight = rarity[word] * (_BEARINGS[clues[word].bearing] if word in clues else _PLAIN_WORD)
            for path in paths:
                scores[path] += weight
        for name in clues:
            for path in found.get(defined(name), ()):
                scores[path] += 1 / len(found[defined(name)])
        best = heapq.nlargest(_MOST_FILES, scores, key=lambda path: (scores[path] * _ROLES[role_of(path)], path))
        outlines = index.load(path for path in best if path not in changed)
        outlines |= {file.path: file.outline for file in files if file.outline}
        return cls(files, outlines, clues, rarity, companions)

    def weight(self, name: str) -> float:
        """What it says about a line that it holds this name."""
        return _BEARINGS[self.clues[name].bearing] * self.rarity.get(name, 0)

    def is_gone(self, name: str) -> bool:
        """Whether the change removes the last definition of a name."""
        return name in self.clues and self.clues[name].bearing is Bearing.UNDEFINED

    def nearness(self, path: str) -> float:
        """How likely a file is to have to follow the change, whatever its lines say. A stranger's is 1."""
        outline = self.outlines[path]
        kin = [file for file in self.files if family_of(file.path) in (family_of(path), None)]
        nearness = 1.0 if kin or not family_of(path) else _OTHER_LANGUAGE
        if any(_names(outline, file.path) or (file.outline and _names(file.outline, path)) for file in kin):
            nearness += _KNOWS
        if any(posixpath.dirname(file.path) == posixpath.dirname(path) for file in kin):
            nearness += _SAME_FOLDER
        if path in self.companions:
            nearness += _TOGETHER * self.companions[path].share
        is_like_the_change = all(role_of(file.path) is role_of(path) for file in self.files)
        return nearness * (1 if is_like_the_change else _ROLES[role_of(path)])


def _rarity(word: str, holders: Sequence[str], *, is_defined: bool) -> float:
    spread = sum(1 if role_of(path) is FileRole.SOURCE else _OTHER_FILES for path in holders)
    is_plain = not is_compound(word) and not word.isupper()
    worth = (_DEFINED_WORD if is_defined else _PLAIN_WORD) if is_plain else 1
    return float(worth * (2 / max(2, spread)) ** _RARITY)


def _names(outline: Outline, path: str) -> bool:
    """Whether a file holds the name of another's module."""
    words = WORD.findall(module_of(path))
    return bool(words) and all(outline.count(spelled(word)) for word in words)
