"""Model names as people type them."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

_BETWEEN_DIGITS = re.compile(r"(?<=\d)[-_.](?=\d)")
_SEPARATOR = re.compile(r"[-_ ]|:latest$")
_ALIKE = 0.75  # one slip in a name of four letters
_SHORTEST = 3  # fewer letters begin too many names
_VERSIONED = re.compile(r"(?:gemini|claude|gpt)-(?:([a-z]+)-)?(\d+(?:[-.]\d)?)(?:-([a-z-]+?))?(?:-preview)?")


def loose(name: str) -> str:
    """One spelling for `GPT5.2` and `gpt-5-2`. `1.5b` and `15b` stay apart."""
    return _SEPARATOR.sub("", _BETWEEN_DIGITS.sub(".", name.lower()))


def unprefixed(name: str) -> str:
    """The loose spelling of `model` in `vendor/model`."""
    return loose(name.rpartition("/")[2])


def shorthand(name: str) -> list[str]:
    """`flash3.8` and `3.8flash` for `gemini-3.8-flash`; `opus4.6` for `claude-opus-4-6`."""
    if not (parts := _VERSIONED.fullmatch(name)):
        return []
    line, version = parts[1] or parts[3] or "", parts[2]
    return [line + version, version + line]


def near_misses(name: str, known: Iterable[str]) -> list[str]:
    """The known names that this one could be a slip or a short form of, the likeliest first. Makers are ignored."""
    typed = unprefixed(name)
    likeness = {other: SequenceMatcher(None, typed, unprefixed(other)).ratio() for other in known}

    def is_near(other: str) -> bool:
        meant = unprefixed(other)
        untagged = meant.partition(":")[0]
        is_shortened = len(typed) >= _SHORTEST and meant.startswith(typed)
        return likeness[other] >= _ALIKE or is_shortened or typed.partition(":")[0] == untagged

    return sorted(filter(is_near, likeness), key=lambda other: -likeness[other])


def suggestion(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name.lower(), list(dict.fromkeys(known)), n=3)
    return f" Did you mean {' or '.join(close)}?" if close else ""
