"""A Jupyter notebook as its source cells, each line under the number that it has in the file.

The JSON is read line by line, so that the hunks of a diff can be read as well as a whole file. Only a line that is
known not to be source is dropped; one in an unusual layout stays as it is.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from typing import NamedTuple

from workspace.diffs.parser import DiffLine, FileDiff, Hunk
from workspace.excerpt import NOTEBOOK_SUFFIX, Cause, Excerpt, Omission

_SOURCE_KEYS = ("source", "input")  # the second is that of format 3
_OUTPUT_KEY = '"output_type"'
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_SCALAR = r"-?\d[\d.eE+-]*|true|false|null|NaN|\[\]|\{\}"
_ITEM = re.compile(rf"({_STRING}),?")
_MEMBER = re.compile(rf"({_STRING})\s*:\s*(\[|\{{|{_STRING}|{_SCALAR}),?")
_PUNCTUATION = re.compile(rf"(?:[\]{{}}]|{_SCALAR}),?")
_SOURCE_DEPTH = 4  # the notebook, its cells, a cell, its source


class SourceCells(NamedTuple):
    """A notebook's text with every line emptied that is not source."""

    text: str
    has_outputs: bool


def is_notebook(name: str) -> bool:
    """Whether a file is named as a notebook is."""
    return name.lower().endswith(NOTEBOOK_SUFFIX)


def is_raw_notebook(excerpt: Excerpt) -> bool:
    """Whether an excerpt shows a notebook as the JSON that it is, and not as its source cells."""
    return is_notebook(excerpt.path) and any(_MEMBER.fullmatch(line.strip()) for line in excerpt.lines[:2])


def outputs_omission(path: str) -> Omission:
    """Say that a notebook was sent as its source cells."""
    return Omission(f"{path} (outputs)", "a notebook's outputs and metadata; its source is reviewed", Cause.GENERATED)


def source_cells(text: str) -> SourceCells:
    """Read a whole notebook."""
    lines = text.removesuffix("\n").split("\n")
    shown = _read_lines(lines, in_source=True)
    cells = "\n".join(line or "" for line in shown).rstrip("\n")
    return SourceCells(f"{cells}\n", has_outputs=_OUTPUT_KEY in text)


def source_diff(diff: FileDiff, file_text: str) -> FileDiff:
    """A notebook's diff with only the hunks, or parts of hunks, that change source. `file_text` is on the disk."""
    file_lines = file_text.split("\n")
    return replace(diff, hunks=[part for hunk in diff.hunks for part in _source_hunks(hunk, file_lines)])


def changes_outputs(diff: FileDiff, source: FileDiff) -> bool:
    """Whether a notebook's diff changes more than its `source_diff` shows."""
    changed = [line.text for line in diff.lines if line.kind in ("added", "removed")]
    shown = sum(line.kind in ("added", "removed") for line in source.lines)
    return shown < len(changed) or any(_OUTPUT_KEY in text for text in changed)


def _read_lines(lines: Sequence[str], *, in_source: bool) -> list[str | None]:
    """Each line as a reviewer is shown it, or None. `in_source` says whether a list that is already open is source."""
    shown: list[str | None] = []
    for line in lines:
        bare = line.strip()
        item = _ITEM.fullmatch(bare)
        member = _MEMBER.fullmatch(bare)
        if item:
            shown.append(_source_line(item[1]) if in_source else None)
        elif member:
            key = _decoded(member[1])
            in_source = key in _SOURCE_KEYS or member[2] != "["
            shown.append(_member_line(key, member[2]))
        elif bare in ("", "["):
            shown.append(None)
        else:
            in_source = True
            shown.append(None if _PUNCTUATION.fullmatch(bare) else _without_outputs(line))
    return shown


def _member_line(key: str, value: str) -> str | None:
    if key == "cell_type":
        return f"# %% [{_source_line(value)}]"
    return _source_line(value) if key in _SOURCE_KEYS and value.startswith('"') else None


def _decoded(literal: str) -> str:
    try:
        return str(json.loads(literal, strict=False))
    except ValueError:
        return literal


def _source_line(literal: str) -> str:
    """A string's text. A line break inside it stays an escape, or later lines would lose their numbers."""
    return _decoded(literal).rstrip("\r\n").replace("\r", "\\r").replace("\n", "\\n")


def _without_outputs(line: str) -> str:
    """A line that holds a whole notebook, with only its cells' source. Any other line is returned as it is."""
    try:
        cells = json.loads(line)["cells"]
        return "\\n".join(_source_line(json.dumps(f"# %% [{c['cell_type']}]\n{''.join(c['source'])}")) for c in cells)
    except (ValueError, KeyError, TypeError, RecursionError):
        return line


def _source_hunks(hunk: Hunk, file_lines: Sequence[str]) -> list[Hunk]:
    if not hunk.ranges.startswith("@@ ") or any(line.kind == "unmarked" for line in hunk.lines):
        return [hunk]  # a merge's diff or a word diff has no two plain sides
    lines = [line for line in hunk.lines if line.kind != "note"]
    in_source = _starts_in_source(lines, file_lines)
    shown: dict[int, str] = {}  # by position; a line of context is source if it is so on either side
    for other_side in ("added", "removed"):
        side = {at: line.text for at, line in enumerate(lines) if line.kind != other_side}
        texts = _read_lines(list(side.values()), in_source=in_source)
        shown |= {at: text for at, text in zip(side, texts, strict=True) if text is not None}
    if len(lines) == 2 and lines[0].number == 1 and shown.get(0) == shown.get(1):
        return []  # the notebook is one line, and its source is the same
    old_number = int(hunk.ranges.split()[1][1:].partition(",")[0])
    hunks = []
    for is_shown, run in groupby(enumerate(lines), key=lambda pair: pair[0] in shown):
        part = [line._replace(text=shown.get(at, "")) for at, line in run]
        if is_shown and any(line.kind != "context" for line in part):
            hunks.append(_hunk_of(part, old_number))
        old_number += sum(line.kind != "added" for line in part)
    return hunks


def _hunk_of(lines: Sequence[DiffLine], old_start: int) -> Hunk:
    old_count = sum(line.kind != "added" for line in lines)
    new_count = sum(line.kind != "removed" for line in lines)
    new_start = lines[0].number - (new_count == 0)  # an empty range names the line before it
    return Hunk(f"@@ -{old_start},{old_count} +{max(new_start, 0)},{new_count} @@", "", lines)


def _starts_in_source(lines: Sequence[DiffLine], file_lines: Sequence[str]) -> bool:
    """Whether the strings that a hunk opens with are source: by the file if it agrees, else by their indentation."""
    new_side = [line for line in lines if line.kind != "removed"]
    if new_side and all(file_lines[line.number - 1 : line.number] == [line.text] for line in new_side):
        above = (file_lines[at].strip() for at in range(new_side[0].number - 2, -1, -1))
        opener = _MEMBER.fullmatch(next((line for line in above if not _ITEM.fullmatch(line)), ""))
        return not opener or opener[2] != "[" or _decoded(opener[1]) in _SOURCE_KEYS
    indents = [len(line.text) - len(line.text.lstrip()) for line in lines]
    step = next((step for step in (4, 2) if all(indent % step == 0 for indent in indents)), 1)
    strings = len(list(takewhile(lambda line: _ITEM.fullmatch(line.text.strip()), lines)))
    return min(indents[:strings], default=0) <= _SOURCE_DEPTH * step
