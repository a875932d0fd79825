"""What a change gives to search by: the names that it touches, and the lines that may have copies."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from retrieval.change.files import ChangedFile
from retrieval.syntax import split_into_units
from retrieval.terms import WORD, is_compound
from workspace.languages import language_of

_MOST_NAMES = 1000
_SIGNATURE_LINES = 30
_KEYWORDS = frozenset(
    """
    abstract and as async await bool boolean break case catch char class const continue def default defer do double
    elif else elsif end enum err except export extends false False final finally float fn for foreach from fun func
    function if impl implements import in include instanceof int interface internal is let long match module mut
    namespace new nil None not null NULL of or override package pass private protected pub public raise readonly
    require return self Self sizeof static str string struct super switch then this throw throws true True try type
    typeof undefined unless unsigned use using val var void when where while with yield
    """.split()  # noqa: SIM905 - a list would take a line for each
)
_CONFIGURATION = (".yaml", ".yml", ".toml", ".json", ".ini", ".cfg", ".conf", ".properties", ".proto", ".graphql")
_LITERAL = re.compile(r"""(["'`])([^\n]{4,300}?)\1""")


class Bearing(Enum):
    """What a change does with a name, the most telling first. The value is how a reason ends."""

    UNDEFINED = "which the change removes"
    REDEFINED = "whose definition changed"
    DROPPED = "as a removed line did"
    INTRODUCED = "as an added line does"
    KEPT = "as a changed line does"
    ALTERED = "whose body changed"


BREAKING = (Bearing.UNDEFINED, Bearing.REDEFINED)  # code that uses such a name may no longer work


class Clue(NamedTuple):
    """A name to look for."""

    bearing: Bearing
    path: str  # of the changed file


def words_in(text: str) -> set[str]:
    """The names in some code: its words, without those that most languages reserve."""
    return set(WORD.findall(text)) - _KEYWORDS


def clues_of(files: Sequence[ChangedFile]) -> dict[str, Clue]:
    """The names that a change touches, each with its most telling bearing."""
    order = list(Bearing)
    found = [(name, Clue(bearing, file.path)) for file in files for name, bearing in _names(file)]
    clues: dict[str, Clue] = {}
    for name, clue in sorted(found, key=lambda pair: (order.index(pair[1].bearing), not is_compound(pair[0]), pair)):
        if len(clues) < _MOST_NAMES:
            clues.setdefault(name, clue)
    return clues


def dropped_strings(files: Sequence[ChangedFile]) -> dict[str, str]:
    """The string literals that a change removes or alters, each with its file."""
    added = "\n".join(line for file in files for edit in file.edits for line in edit.added)
    kept = {literal for _, literal in _LITERAL.findall(added)}
    return {
        literal: file.path
        for file in files
        if language_of(file.path)
        for edit in file.edits
        for _, literal in _LITERAL.findall(file.code(edit.removed))
        if literal not in kept and WORD.search(literal)
    }


def _names(file: ChangedFile) -> Iterator[tuple[str, Bearing]]:
    is_code = language_of(file.path) is not None
    edits = file.code_edits if is_code else file.edits
    old = words_in(file.code([line for edit in edits for line in edit.removed]))
    new = words_in(file.code([line for edit in edits for line in edit.added]))
    if not is_code:  # a key that is gone from a configuration may still be read
        yield from ((name, Bearing.DROPPED) for name in old - new if is_compound(name))
        if file.path.lower().endswith(_CONFIGURATION):
            yield from ((name, Bearing.KEPT) for name in old & new if is_compound(name))
    elif edits:
        yield from ((name, Bearing.DROPPED) for name in old - new)
        yield from ((name, Bearing.INTRODUCED) for name in new - old)
        yield from ((name, Bearing.KEPT) for name in old & new)
        yield from ((unit.name, Bearing.ALTERED) for edit in edits for unit in file.units_of(edit) if unit.name)
        before = _definitions(file, is_new=False)
        after = _definitions(file, is_new=True)
        yield from ((name, Bearing.UNDEFINED) for name in before.keys() - after.keys() if name in old)
        yield from ((name, Bearing.REDEFINED) for side in (before, after) for name in side if side[name])


def _definitions(file: ChangedFile, *, is_new: bool) -> dict[str, bool]:
    """The names that one version of a file defines, and for each, whether the change touches its signature."""
    lines: list[str] = []
    touched: set[int] = set()
    done = 0
    for edit in sorted((edit for edit in file.edits if edit.start), key=lambda edit: edit.start):
        lines += file.on_disk[done : edit.start - 1]
        own = edit.added if is_new else edit.removed
        touched.update(() if edit.is_wording else range(len(lines), len(lines) + len(own)))
        lines += own
        done = max(done, edit.start - 1 + len(edit.on_disk))
    lines += file.on_disk[done:]
    found: dict[str, bool] = {}
    for name, number in split_into_units(file.path, "\n".join(lines)).definitions:
        found[name] = found.get(name, False) or not touched.isdisjoint(_signature(lines, number - 1, name))
    return found


def _signature(lines: Sequence[str], start: int, name: str) -> range:
    """The positions of a definition's lines up to its name, and on to the bracket that closes its parameters."""
    depth = 0
    is_named = False
    for position, line in enumerate(lines[start : start + _SIGNATURE_LINES], start):
        is_named = is_named or name in line
        depth += line.count("(") - line.count(")")
        if is_named and depth <= 0:
            return range(start, position + 1)
    return range(start, start + 1)
