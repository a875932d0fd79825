"""The one reader of diffs: git's, in every form that it prints, and those of `diff`.

It is Confer's own because `unidiff` refuses word diffs and those that are cut short, and silently finds no lines in
combined, graph, coloured, indented and quoted ones.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from foundation.decoding import Decoded, decode

# `unmarked` is a line that is not in the unified form: one of a word diff, or prose after a hunk that was cut short.
LineKind = Literal["context", "added", "removed", "note", "unmarked"]

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# The margin is whatever stands before each line: `git log --graph`, `--line-prefix`, or Markdown's quoting.
_GIT_HEADER = re.compile(r"(?P<margin>.{0,40}?)diff --(?P<form>git|cc|combined) (?P<names>.+)")
_PLAIN_HEADER = re.compile(r"(?P<margin>[ \t>|]{0,40})--- .+")
# The older forms of `diff` are only split by file. Their lines are left unmarked.
_NORMAL_HUNK = re.compile(r"\d+(?:,\d+)?[acd]\d+(?:,\d+)?")
_CONTEXT_HUNK = "*" * 15
_OLDER_LINE = re.compile(rf"[<>!+\- \\].*|\*{{15}}.*|\*\*\* [\d,]+ \*\*\*\*|{_NORMAL_HUNK.pattern}")
_UNMERGED = "* Unmerged path "
_HEADER_LINES = (
    *("old mode ", "new mode ", "mode ", "new file mode ", "deleted file mode ", "index ", "--- ", "+++ "),
    *("similarity index ", "dissimilarity index ", "rename from ", "rename to ", "copy from ", "copy to "),
    *("Binary files ", "GIT binary patch", "remerge "),
)
_HUNK_HEADER = re.compile(r"(?P<ats>@@+)(?P<ranges>(?: [-+]\d{1,9}(?:,\d{1,9})?){2,}) (?P=ats)")
_BINARY_DATA = re.compile(r"(?:literal|delta) \d+|[A-Za-z][!-~]{5,}|")
_NEXT_COMMIT = re.compile(r"(?:commit|From) [0-9a-f]{7,}\b|```")
_OBJECT_IDS = re.compile(r"index ([0-9a-f]+)\.\.([0-9a-f]+)")
_NEXT_FILE = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_GRAPH = " |*/\\_"
_NO_FILE = "/dev/null"


class DiffLine(NamedTuple):
    """One line of a hunk."""

    kind: LineKind
    mark: str  # as printed: one column for each parent
    text: str
    number: int  # in the new file; a removed line has the number of the line that follows it


@dataclass(frozen=True)
class Hunk:
    """One run of changed lines, with their context."""

    ranges: str  # as printed: `@@ -1,3 +1,4 @@`
    heading: str  # the line of the file that git prints after the ranges
    lines: Sequence[DiffLine]
    is_cut_short: bool = False  # the text ends before the length that it states


@dataclass(frozen=True)
class FileDiff:
    """One file's part of a diff."""

    path: str  # the new name, or the only one
    old_paths: Sequence[str]  # the other names that it had: before a rename or a copy, or in a merge's parents
    header: Sequence[str]
    hunks: Sequence[Hunk] = ()
    binary_data: Sequence[str] = ()  # what `git diff --binary` prints in place of hunks
    margin: str = ""
    guessed_encoding: str | None = None  # of its lines, if they were not UTF-8

    @property
    def printed(self) -> list[str]:
        """Its lines without the margin: one for each line that was parsed."""
        lines = [*self.header, *self.binary_data]
        for hunk in self.hunks:
            lines.append(hunk.ranges + hunk.heading)
            lines += [line.mark + line.text for line in hunk.lines]
        return lines

    @property
    def text(self) -> str:
        return "\n".join(self.printed) + "\n"

    @property
    def lines(self) -> list[DiffLine]:
        return [line for hunk in self.hunks for line in hunk.lines]

    @property
    def unmerged(self) -> bool:
        return self.header[0].startswith(_UNMERGED)

    @property
    def binary(self) -> bool:
        """Whether git withheld the lines, which it also does for text that is very large or marked `-diff`."""
        return any(line.startswith(("Binary files ", "GIT binary patch")) for line in self.header)

    @property
    def is_cut_short(self) -> bool:
        """Whether git printed more of it than there is here, as after `| head`."""
        return any(self.object_ids) and any(hunk.is_cut_short for hunk in self.hunks)

    @property
    def object_ids(self) -> tuple[str | None, str | None]:
        """The ids of the old and the new content; None for a side where the file does not exist."""
        found = next(filter(None, map(_OBJECT_IDS.match, self.header)), None)
        if not found:
            return None, None
        old, new = (object_id if object_id.strip("0") else None for object_id in found.groups())
        return old, new

    @property
    def submodule_commits(self) -> tuple[str | None, str | None]:
        """The old and the new commit, if this is a submodule that moved."""
        is_submodule = any(line.startswith("index ") and line.endswith(" 160000") for line in self.header)
        return self.object_ids if is_submodule else (None, None)

    @property
    def changed(self) -> list[tuple[int, int]]:
        """The runs of lines in the new file that changed. A removal counts as the line before it."""
        runs: list[tuple[int, int]] = []
        for number in self._changed_numbers():
            if runs and number <= runs[-1][1] + 1:
                runs[-1] = (runs[-1][0], max(number, runs[-1][1]))
            else:
                runs.append((number, number))
        return runs

    def _changed_numbers(self) -> Iterator[int]:
        for hunk in self.hunks:
            added = {line.number for line in hunk.lines if line.kind == "added"}
            for line in hunk.lines:
                if line.kind == "added":
                    yield line.number
                elif line.kind == "removed" and line.number not in added:
                    yield max(line.number - 1, 1)


def parse_diff(text: str) -> list[FileDiff | str]:
    """The files' diffs in a text, and between them each run of other lines, such as a commit's message. Never raises.

    Joined by newlines, the parts have as many lines as the text.
    """
    if not any(sign in text for sign in ("@@ -", "diff -", _CONTEXT_HUNK, _UNMERGED)):
        return [text]
    return list(_Parser(_COLOUR.sub("", text).split("\n")).parts())


def decode_diff(raw: bytes) -> Decoded | None:
    """Like `decode`, for text that may be a diff, in which each file has its own encoding."""
    pieces = []
    for piece in _NEXT_FILE.split(raw):
        decoded = decode(piece)
        if decoded is None:
            return None
        pieces.append(decoded)
    guesses = ", ".join(dict.fromkeys(piece.encoding for piece in pieces if piece.is_guess))
    return Decoded("".join(piece.text for piece in pieces), guesses or pieces[0].encoding, is_guess=bool(guesses))


def file_diffs(text: str) -> list[FileDiff]:
    """The files' diffs in a text, without what lies between them."""
    return [part for part in parse_diff(text) if isinstance(part, FileDiff)]


class _Parser:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._position = 0
        self._margin = ""  # of the file that is being read

    def parts(self) -> Iterator[FileDiff | str]:
        prose: list[str] = []
        while self._position < len(self._lines):
            file = self._file() or self._file_in_older_form()
            if file is None:
                prose.append(self._lines[self._position])
                self._position += 1
                continue
            if prose:
                yield "\n".join(prose)
            prose = []
            yield file
        if prose:
            yield "\n".join(prose)

    def _peek(self, ahead: int = 0) -> str | None:
        """A coming line without its margin; None at the end of the text, or of the lines that have this margin."""
        position = self._position + ahead
        if position >= len(self._lines) - (self._lines[-1] == ""):
            return None
        line = self._lines[position].removesuffix("\r")
        width = len(self._margin)
        is_graph = "|" in self._margin and not line[:width].strip(_GRAPH)
        return line[width:] if is_graph or line[:width].rstrip() == self._margin.rstrip() else None

    def _take(self) -> str:
        line = self._peek() or ""
        self._position += 1
        return line

    def _file(self) -> FileDiff | None:
        """Read the file's diff that starts here, if one does."""
        first = self._lines[self._position].removesuffix("\r")
        if first.startswith(_UNMERGED):
            self._position += 1
            return FileDiff(first.removeprefix(_UNMERGED), (), [first])
        opening = (_GIT_HEADER.fullmatch(first) if "diff --" in first else None) or _PLAIN_HEADER.fullmatch(first)
        if not opening:
            return None
        self._margin = opening["margin"]
        if not self._at_header():
            return None
        header = [self._take()]
        while (self._peek() or "").startswith(_HEADER_LINES) and not header[-1].startswith("+++ "):
            header.append(self._take())
        binary_data = []
        while header[-1] == "GIT binary patch" and self._at(_BINARY_DATA):
            binary_data.append(self._take())
        hunks = []
        while self._at_hunk():
            hunks.append(self._hunk())
        path, *old_paths = dict.fromkeys(_paths(header))
        return FileDiff(path, old_paths, header, hunks, binary_data, self._margin)

    def _file_in_older_form(self) -> FileDiff | None:
        """Read the output of `diff -r` or `diff -c` for one file, if it starts here."""
        if not self._lines[self._position].startswith(("diff ", "*** ")):
            return None
        self._margin = ""
        first, second, third = (self._peek(ahead) or "" for ahead in range(3))
        if first.startswith("diff ") and _NORMAL_HUNK.fullmatch(second):
            header = [self._take()]
            names = list(_split_names(re.sub(r"^diff(?: '?-\S+)* ", "", first)))
        elif second.startswith("--- ") and third.startswith(_CONTEXT_HUNK):
            header = [self._take(), self._take()]
            names = _values(header, "*** ", "--- ")
        else:
            return None
        ranges = self._take()
        lines = []
        while self._at(_OLDER_LINE):
            line = self._take()
            lines.append(DiffLine("unmarked", line[:2], line[2:], 1))
        path, *old_paths = _without_prefixes(names[0], names[-1])
        return FileDiff(path, old_paths, header, [Hunk(ranges, "", lines)])

    def _at(self, pattern: re.Pattern[str]) -> bool:
        line = self._peek()
        return line is not None and bool(pattern.fullmatch(line))

    def _at_header(self) -> bool:
        first, second, third = (self._peek(ahead) or "" for ahead in range(3))
        if first.startswith(("diff --git ", "diff --cc ", "diff --combined ")):
            return second.startswith((*_HEADER_LINES, "@@"))
        return first.startswith("--- ") and second.startswith("+++ ") and bool(_HUNK_HEADER.match(third))

    def _at_hunk(self) -> bool:
        return bool(_HUNK_HEADER.match(self._peek() or ""))

    def _hunk(self) -> Hunk:
        """Read a hunk. Its stated length is only a guide, since people and models edit and shorten diffs."""
        first = self._take()
        ranges = _HUNK_HEADER.match(first)
        assert ranges
        columns = len(ranges["ats"]) - 1
        start, _, length = ranges["ranges"].rpartition(" ")[2][1:].partition(",")
        expected = int(length or 1)
        number = int(start) + (expected == 0)  # an empty range names the line before it
        end = number + expected
        lines: list[DiffLine] = []
        in_form = True
        while True:
            line = self._peek()
            if line is None or self._at_hunk() or self._at_header():
                break
            kind = _kind_of(line, columns)
            if line.startswith(_UNMERGED) or _NEXT_COMMIT.match(line):
                break
            # A word diff's length cannot be counted, so it runs until the next header.
            is_word_diff = kind == "unmarked" and (number < end or not lines)
            in_form = in_form and not is_word_diff
            if in_form and number >= end and (kind == "unmarked" or line in ("", "-- ")):
                break  # `-- ` opens the signature of a mailed patch
            width = 0 if kind in ("unmarked", "note") else columns
            lines.append(DiffLine(kind, line[:width], line[width:], number))
            number += kind not in ("removed", "note")
            self._position += 1
        return Hunk(ranges[0], first[ranges.end() :], lines, is_cut_short=line is None and in_form and number < end)


def _kind_of(line: str, columns: int) -> LineKind:
    mark = line[:columns]
    if line.startswith("\\"):
        return "note"
    if mark.strip(" +-"):
        return "unmarked"
    if "-" in mark:
        return "removed"
    return "added" if "+" in mark else "context"


def _paths(header: Sequence[str]) -> list[str]:
    """The names that a file's header gives it, the new one first."""
    moved = _values(header, "rename to ", "copy to ") + _values(header, "rename from ", "copy from ")
    if moved:
        return moved
    old_names = [name for name in _values(header, "--- ") if name != _NO_FILE]
    new_names = [name for name in _values(header, "+++ ") if name != _NO_FILE]
    opening = _GIT_HEADER.fullmatch(header[0])
    if opening and opening["form"] != "git":
        return [_unquote(opening["names"]), *map(_without_prefix, old_names)]
    if old_names and new_names:
        return _without_prefixes(old_names[0], new_names[0])
    if opening:
        return _without_prefixes(*_split_names(opening["names"]))
    return [_without_prefix(name) for name in (*new_names, *old_names)] or [_NO_FILE]


def _values(header: Sequence[str], *labels: str) -> list[str]:
    """The names after these labels. `diff -u` adds a tab and a date."""
    names = [line.removeprefix(label) for line in header for label in labels if line.startswith(label)]
    return [_unquote(name.partition("\t")[0]) for name in names]


def _split_names(both: str) -> tuple[str, str]:
    """The two names of a `diff --git` line. Either may hold spaces, so the split that makes them agree is best."""
    spaces = [at for at, character in enumerate(both[:5000]) if character == " "]
    pairs = [(_unquote(both[:at]), _unquote(both[at + 1 :])) for at in spaces] or [(both, both)]
    return next((pair for pair in pairs if len(_without_prefixes(*pair)) == 1), pairs[len(pairs) // 2])


def _without_prefixes(old: str, new: str) -> list[str]:
    """The new name and, if it differs, the old one, without `a/` and `b/` or whatever git was told to use instead."""
    if old == new:
        return [new]
    rest = new.partition("/")[2]
    if rest and rest == old.partition("/")[2]:
        return [rest]
    return [_without_prefix(new), _without_prefix(old)]


def _without_prefix(name: str) -> str:
    return re.sub(r"^[abciow12]/", "", name)


def _unquote(name: str) -> str:
    """Undo git's C-style quoting of a name with unusual characters."""
    if len(name) > 1 and name[0] == name[-1] == '"':
        with suppress(UnicodeError):
            return os.fsdecode(os.fsencode(name[1:-1]).decode("unicode_escape").encode("latin-1"))
    return name
