"""The JSON inside a model's answer, which may be fenced, wrapped in prose, slightly wrong or cut off."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json

from conf import limits

_REASONING = r"think|thinking|thoughts?|reasoning|reflection|scratchpad|analysis|draft|seed:think"
_LANDMARK = re.compile(
    rf"""(?P<json>\{{\s*["']|\[\s*\{{)|(?<!`)(?:<|[\[◁](?=/?think))(?P<closes>/)?(?P<tag>{_REASONING})[>\]▷]""",
    re.IGNORECASE,
)
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_STRUCTURE = re.compile(rf"{_STRING}|[\[\]{{}}]", re.DOTALL)
_WORD = re.compile(r"\\u[0-9a-fA-F]{4}|\\.|([A-Za-z0-9]+)")  # escapes are matched only to be passed over
_MOST_FAULTY = 50  # each costs a pass over the rest of the text
_MOST_VALUES = 1000


class Embedded(NamedTuple):
    """Something in an answer that starts as JSON does."""

    value: Any  # None if it could not be read
    start: int
    end: int
    complete: bool  # if not, it was cut off or too damaged, and `value` is what could be salvaged


def embedded_values(text: str) -> list[Embedded]:
    """The JSON values in an answer, in order, without the drafts in a model's reasoning. Never raises."""
    values: list[Embedded] = []
    position = faulty = 0
    reasoning_from = None  # how many values came before the reasoning that is open
    while landmark := _LANDMARK.search(text, position):
        if faulty == _MOST_FAULTY or len(values) == _MOST_VALUES:
            return [value._replace(complete=False) for value in values]
        position = landmark.end()
        if landmark["json"]:
            found = _value_at(text, landmark.start())
            values.append(found)
            if found.complete and found.value is not None:
                position = found.end  # a tag inside one of its strings is no tag
            else:
                faulty += 1
        elif landmark["closes"]:
            # Some servers drop an opening <think>. Any other closing tag alone is a slip.
            if reasoning_from is not None or "think" in landmark["tag"].lower():
                del values[reasoning_from or 0 :]
            reasoning_from = None
        elif reasoning_from is None:
            reasoning_from = len(values)
    opening = _LANDMARK.match(text.lstrip())
    never_answered = reasoning_from == 0 and opening and not opening["json"]
    return [value._replace(complete=False) for value in values] if never_answered else values


def find_json(text: str, wanted: Callable[[Any], bool]) -> Embedded | None:
    """The first JSON value of an answer that is `wanted`."""
    return next((found for found in embedded_values(text) if wanted(found.value)), None)


def _value_at(text: str, start: int) -> Embedded:
    depth = 0
    for token in _STRUCTURE.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth == 0:
            return _parsed(text, start, token.end())
        if depth > limits.NESTING:
            return Embedded(None, start, token.end(), complete=False)
    return Embedded(_salvaged(text[start:]), start, len(text), complete=False)


def _parsed(text: str, start: int, end: int) -> Embedded:
    """Read a value whose brackets match, mending the slips that models make."""
    source = text[start:end]
    with suppress(ValueError):
        return Embedded(json.loads(source, strict=False, object_pairs_hook=_with_repeats_joined), start, end, True)
    from json_repair import loads  # not at start-up, since most answers need no repair

    try:
        value = loads(source, skip_json_loads=True)
    except (ValueError, RecursionError):
        return Embedded(None, start, end, complete=True)
    # A repair is a guess. One that drops words may have dropped a finding.
    kept = json.dumps(value, ensure_ascii=False)
    return Embedded(value or None, start, end, complete=all(word in kept for word in set(_WORD.findall(source))))


def _with_repeats_joined(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object in which a list or a text that is given twice keeps both, as when two findings run together."""
    given: dict[str, list[Any]] = {}
    for key, value in pairs:
        given.setdefault(key, []).append(value)
    return {key: _joined(values) for key, values in given.items()}


def _joined(values: list[Any]) -> Any:
    if all(isinstance(value, list) for value in values):
        return [item for value in values for item in value]
    return " / ".join(values) if all(isinstance(value, str) for value in values) else values[-1]


def _salvaged(source: str) -> Any:
    try:
        return from_json(source.encode("utf-8", "replace"), allow_partial=True)
    except ValueError:
        return None
