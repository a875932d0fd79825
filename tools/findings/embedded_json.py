"""The JSON inside a model's answer, which may be fenced, wrapped in prose, slightly wrong or cut off."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic_core import from_json

from conf import limits

_OPENING = re.compile(r'\{\s*"|\[\s*\{')
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_STRUCTURE = re.compile(rf"{_STRING}|[\[\]{{}}]", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])", re.DOTALL)
_ESCAPE = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})|\\')
_ATTEMPTS = 20


class Embedded(NamedTuple):
    value: Any
    before: str
    after: str
    complete: bool  # if not, `value` is what could be salvaged, and `after` holds the JSON's whole text too


def find_json(text: str, wanted: Callable[[Any], bool]) -> Embedded | None:
    """The first JSON value that is `wanted`, looking past a reasoning model's drafts. Never raises."""
    position = text.rfind("</think>") + 1
    for _ in range(_ATTEMPTS):
        if not (opening := _OPENING.search(text, position)):
            break
        start, end = opening.start(), _end_of(text, opening.start())
        value = _salvaged(text[start:]) if end is None else _parsed(text[start:end]) if end else None
        if wanted(value):
            before = re.sub(r"```\w{0,10}$", "", text[:start].strip()).strip()
            after = text[start:] if end is None else text[end:].strip().removeprefix("```")
            return Embedded(value, before, after.strip(), end is not None)
        position = opening.end()
    return None


def _end_of(text: str, start: int) -> int | None:
    """Where the value ends; None if it never does, and 0 if it is nested too deeply to be an answer."""
    depth = 0
    for token in _STRUCTURE.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth == 0:
            return token.end()
        if depth > limits.NESTING:
            return 0
    return None


def _parsed(source: str) -> Any:
    try:
        return json.loads(source, strict=False)
    except ValueError:
        # The two slips that models make: a trailing comma, and a regex or Windows path with bare backslashes.
        mended = _TRAILING_COMMA.sub(lambda match: match[1] or "", source)
        mended = _ESCAPE.sub(lambda match: match[0] if match[1] else "\\\\", mended)
    try:
        return json.loads(mended, strict=False)
    except ValueError:
        return None


def _salvaged(source: str) -> Any:
    try:
        return from_json(source.encode("utf-8", "replace"), allow_partial=True)
    except ValueError:
        return None
