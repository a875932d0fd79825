"""Adding one item to JSON text, or taking one out, so that comments and layout stay as they are."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from cli.install.json_edit import line_end
from conf.files import without_comments, without_trailing_commas

JsonPath = Sequence[str | int]

_NEXT_TOKEN = re.compile(r"[^\s,:]")
_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)


class _Item(NamedTuple):
    """An element of a list or a member of an object, by its offsets in the text."""

    key: str | int
    start: int  # of a member's key
    value_start: int
    end: int


class _Container(NamedTuple):
    opening: int
    items: list[_Item]
    closing: int


def add_item(text: str, path: JsonPath, value: Any, key: str | None = None) -> str:
    """The text with a value added at the end of the list at `path`, or with `key` of the object there."""
    opening, items, closing = _container(text, path)
    label = "" if key is None else f"{json.dumps(key)}: "
    if items and "\n" not in text[opening:closing]:
        return f"{text[: items[-1].end]}, {label}{json.dumps(value)}{text[items[-1].end :]}"
    first_indent = _INDENT.search(without_comments(text))
    unit = first_indent[0] if first_indent else "  "
    outer = line_end(text) + _indent_at(text, opening)
    newline = line_end(text) + _indent_at(text, items[-1].start) if items else outer + unit
    added = newline + label + json.dumps(value, indent=unit).replace("\n", newline)
    at = len(text[:closing].rstrip())  # after the last item, and any comment that follows it
    if not items:
        return text[:at] + added + (text[at:] if "\n" in text[at:closing] else outer + text[closing:])
    last = items[-1].end
    if "," in without_comments(text)[last:closing]:
        return f"{text[:at]}{added},{text[at:]}"
    return f"{text[:last]},{text[last:at]}{added}{text[at:]}"


def remove_item(text: str, path: JsonPath) -> str:
    """The text without the element or member at `path`, and without one of the commas beside it."""
    opening, items, closing = _container(text, path[:-1])
    position = max(at for at, item in enumerate(items) if item.key == path[-1])
    item = items[position]
    if len(items) == 1 and not (text[opening + 1 : item.start] + text[item.end : closing]).strip(", \t\r\n"):
        return text[: opening + 1] + text[closing:]
    commented = without_comments(text)
    following = items[position + 1].start if item is not items[-1] else closing
    comma = commented.find(",", item.end, following)
    if comma < 0 and position:
        comma = commented.find(",", items[position - 1].end, item.start)
    start = len(text[: item.start].rstrip())
    follows_comment = commented[start - 1] != text[start - 1]
    if follows_comment and not re.match(r"[ \t,]*\r?\n", text[item.end :]):
        start = item.start  # or the rest of this line would become part of that comment
    cuts = [(start, item.end), (comma, comma + 1)] if comma >= 0 else [(start, item.end)]
    for first, last in sorted(cuts, reverse=True):
        text = text[:first] + text[last:]
    return text


def _container(text: str, path: JsonPath) -> _Container:
    bare = without_trailing_commas(without_comments(text))
    container = _scan(bare, _next_token(bare, 0))
    for step in path:
        starts = {item.key: item.value_start for item in container.items}  # of two with one key the last counts
        container = _scan(bare, starts[step])
    return container


def _scan(bare: str, opening: int) -> _Container:
    decoder = json.JSONDecoder()
    items: list[_Item] = []
    start = _next_token(bare, opening + 1)
    while bare[start] not in "]}":
        key, key_end = decoder.raw_decode(bare, start) if bare[opening] == "{" else (len(items), start)
        value_start = _next_token(bare, key_end)
        _, end = decoder.raw_decode(bare, value_start)
        items.append(_Item(key, start, value_start, end))
        start = _next_token(bare, end)
    return _Container(opening, items, start)


def _next_token(bare: str, at: int) -> int:
    return next(_NEXT_TOKEN.finditer(bare, at)).start()


def _indent_at(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line.removesuffix(line.lstrip(" \t"))
