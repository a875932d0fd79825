"""A diff as edits: what each run of lines replaced, where it lies on the disk, and whether it alters only wording."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import groupby

from workspace.diffs.parser import DiffLine, Hunk
from workspace.languages import Language, language_of

_LINE_CHARS = 500  # that are compared; a longer line is data
_DOCSTRING = re.compile(r'^[ \t]*[rR]?"""(?s:.*?)"""|"""(?s:.*?)"""', re.MULTILINE)
_SENTENCE = re.compile(r"""(["'])([^"'\n ]*(?: [^"'\n ]*){2,})\1""")
_RESPELLED = 0.75  # the likeness of a word to its correction


@dataclass(frozen=True)
class Edit:
    """One run of removed and added lines."""

    removed: Sequence[str]
    added: Sequence[str]
    beside: Sequence[str] = ()  # the unchanged line on each side
    start: int = 0  # its line on the disk; 0 if the disk has neither version
    is_applied: bool = True  # False if the disk still has the old lines, as it may for a piped diff
    is_wording: bool = False  # it alters only comments, documents or the spelling of a message

    @property
    def on_disk(self) -> Sequence[str]:
        return self.added if self.is_applied else self.removed

    @property
    def lines(self) -> tuple[int, int]:
        """Its first and last line on the disk. If it has none there, that is the line before it."""
        return (self.start, self.start + len(self.on_disk) - 1) if self.on_disk else (max(self.start - 1, 1),) * 2


def edits_of(path: str, hunks: Iterable[Hunk], on_disk: Sequence[str]) -> list[Edit]:
    """The edits in a file's hunks. `on_disk` is the file's lines, which need not be those that the diff was made of."""
    language = language_of(path)
    docstrings = _docstring_lines(on_disk) if language and language.family == "py" else set()
    edits = []
    for hunk in hunks:
        lines = [line for line in hunk.lines if line.kind in ("context", "added", "removed")]
        start, is_applied = _place(lines, on_disk)
        for position, run in _runs(lines):
            removed = [line.text[:_LINE_CHARS] for line in run if line.kind == "removed"]
            added = [line.text[:_LINE_CHARS] for line in run if line.kind == "added"]
            sides = (*lines[:position][-1:], *lines[position + len(run) :][:1])
            absent = "removed" if is_applied else "added"
            first = start and start + sum(line.kind != absent for line in lines[:position])
            edit = Edit(removed, added, [line.text[:_LINE_CHARS] for line in sides], first, is_applied)
            is_wording = _is_within(edit, docstrings) or _is_wording(removed, added, language)
            edits.append(replace(edit, is_wording=is_wording))
    return edits


def code_of(line: str, language: Language | None) -> str:
    """A line without its comment."""
    stripped = line.strip()
    for mark in language.comments.split() if language else ():
        if mark == "*":  # inside a block comment, unless it is a pointer
            if stripped == "*" or stripped.startswith(("* ", "*/", "*\t")):
                return ""
        elif stripped.startswith(mark) and not (mark == "/*" and stripped.partition("*/")[2]):
            return ""
        else:
            code, found, _ = line.partition(f" {mark} ")
            if found and code.count('"') % 2 == code.count("'") % 2 == 0:
                line = code
    return line.rstrip()


def _runs(lines: Sequence[DiffLine]) -> Iterator[tuple[int, list[DiffLine]]]:
    """Each run of changed lines, with its position."""
    position = 0
    for is_context, group in groupby(lines, key=lambda line: line.kind == "context"):
        run = list(group)
        if not is_context:
            yield position, run
        position += len(run)


def _place(lines: Sequence[DiffLine], on_disk: Sequence[str]) -> tuple[int, bool]:
    """The line of the disk at which a hunk starts, or 0, and whether the disk has its new side rather than its old."""
    new = [line.text for line in lines if line.kind != "removed"]
    old = [line.text for line in lines if line.kind != "added"]
    stated = lines[0].number if lines else 1
    # A hunk that only adds at its end has an old side which the new file holds too, so the longer side goes first.
    for side in sorted(filter(None, (new, old)), key=len, reverse=True):
        for at in _starts(side[0], on_disk, stated - 1):
            if on_disk[at : at + len(side)] == side:
                return at + 1, side is new
    # Masking, or a later edit, may have altered a few of the lines.
    alike = sum(ours == theirs for ours, theirs in zip(new, on_disk[stated - 1 :], strict=False))
    return (max(stated, 1) if 2 * alike > len(new) or not new else 0), True


def _starts(line: str, on_disk: Sequence[str], likely: int) -> Iterator[int]:
    """The positions at which a line may be, the likeliest first."""
    yield max(likely, 0)
    yield from sorted((at for at, other in enumerate(on_disk) if other == line), key=lambda at: abs(at - likely))


def _docstring_lines(lines: Sequence[str]) -> set[int]:
    """The numbers of the lines in strings that stand alone, below a definition or at the top of a file."""
    text = "\n".join(lines)
    numbers: set[int] = set()
    number = 1
    counted = 0
    for string in _DOCSTRING.finditer(text):
        number += text.count("\n", counted, string.start())
        counted = string.start()
        stands_alone = lines[number - 1].lstrip(" \trR").startswith('"""')
        if stands_alone and (number == 1 or not lines[number - 2].rstrip().endswith(("(", ",", "[", "\\"))):
            numbers.update(range(number, number + string[0].count("\n") + 1))
    return numbers


def _is_within(edit: Edit, numbers: set[int]) -> bool:
    """Whether all of an edit is among these lines. A gap is, if the lines on both sides of it are."""
    first, last = edit.lines
    return bool(edit.start) and numbers.issuperset(range(first, last + (1 if edit.on_disk else 2)))


def _is_wording(removed: Sequence[str], added: Sequence[str], language: Language | None) -> bool:
    if language is None:
        return True
    old = [code for line in removed if (code := code_of(line, language))]
    new = [code for line in added if (code := code_of(line, language))]
    return len(old) == len(new) and all(map(_is_respelled, old, new))


def _is_respelled(old: str, new: str) -> bool:
    """Whether two lines of code differ at most in how the words of a message are spelled."""
    if _SENTENCE.sub("", old) != _SENTENCE.sub("", new):
        return False
    before = " ".join(sentence for _, sentence in _SENTENCE.findall(old)).split()
    after = " ".join(sentence for _, sentence in _SENTENCE.findall(new)).split()
    if len(before) != len(after):
        return False
    pairs = [(one, other) for one, other in zip(before, after, strict=True) if one != other]
    return all(
        (one + other).replace(".", "").replace(",", "").isalpha()
        and SequenceMatcher(a=one, b=other).ratio() >= _RESPELLED
        for one, other in pairs
    )
