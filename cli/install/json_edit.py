"""Setting values in JSON text by splicing, so that comments and layout stay as they are."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from conf.files import without_comments, without_trailing_commas

_GAP = re.compile(r"[\s,:]*")
_INDENT = re.compile(r'^([ \t]+)"', re.MULTILINE)


class _JsonMember(NamedTuple):
    """A member of an object: the offsets of its key and of its value, and the value."""

    key_at: int
    start: int
    end: int
    value: Any


def merge_json(text: str, changes: Mapping[str, Any], within: Sequence[str] = ()) -> str:
    """The text with the changes made: objects are merged, and other values replaced. It must parse as an object."""
    for key, value in changes.items():
        commented = without_comments(text)
        bare = without_trailing_commas(commented)
        opening = bare.index("{")
        members, closing = _members(bare, opening)
        for outer in within:
            opening = members[outer].start
            members, closing = _members(bare, opening)
        first_indent = _INDENT.search(bare)
        unit = first_indent[1] if first_indent else "  "
        member = members.get(key)
        if member is None:
            text = _appended(text, commented, members, (opening, closing), unit, key, value)
        elif isinstance(value, dict) and isinstance(member.value, dict):
            text = merge_json(text, value, (*within, key))
        elif member.value != value:
            written = _as_json(text, value, _indent_at(text, member.key_at), unit)
            text = text[: member.start] + written + text[member.end :]
    return text


def line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _members(bare: str, opening: int) -> tuple[dict[str, _JsonMember], int]:
    """An object's members, and the offset of its closing brace. Of two with one key the last counts, as in clients."""
    decoder = json.JSONDecoder()
    members = {}
    at = _past_gap(bare, opening + 1)
    while bare[at] != "}":
        key, key_end = decoder.raw_decode(bare, at)
        start = _past_gap(bare, key_end)
        value, end = decoder.raw_decode(bare, start)
        members[key] = _JsonMember(at, start, end, value)
        at = _past_gap(bare, end)
    return members, at


def _appended(
    text: str,
    commented: str,
    members: Mapping[str, _JsonMember],
    braces: tuple[int, int],
    unit: str,
    key: str,
    value: Any,
) -> str:
    """The text with a member added at the end of the object between `braces`."""
    (opening, closing) = braces
    newline = line_end(text)
    outer = _indent_at(text, opening)
    last = max(members.values(), default=None)
    indent = _indent_at(text, last.key_at) if last and "\n" in text[opening : last.key_at] else outer + unit
    # After the last thing inside the braces, which may be a comment, and after that line's trailing spaces.
    at = len(text[:closing].rstrip())
    breaks = re.search(r"[\r\n]", text[at:closing])
    at += breaks.start() if breaks else 0
    trailing_comma = last is not None and "," in commented[last.end : closing]
    added = f"{newline}{indent}{json.dumps(key)}: {_as_json(text, value, indent, unit)}{',' * trailing_comma}"
    text = text[:at] + added + ("" if breaks else newline + outer) + text[at:]
    return text[: last.end] + "," + text[last.end :] if last and not trailing_comma else text


def _as_json(text: str, value: Any, indent: str, unit: str) -> str:
    return json.dumps(value, indent=unit).replace("\n", line_end(text) + indent)


def _indent_at(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _past_gap(bare: str, at: int) -> int:
    gap = _GAP.match(bare, at)
    return gap.end() if gap else at
