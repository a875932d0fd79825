"""Model names as people type them."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_BETWEEN_DIGITS = re.compile(r"(?<=\d)[-_.](?=\d)")
_SEPARATOR = re.compile(r"[-_ ]|:latest$")


def loose(name: str) -> str:
    """One spelling for `GPT5.2` and `gpt-5-2`. `1.5b` and `15b` stay apart."""
    return _SEPARATOR.sub("", _BETWEEN_DIGITS.sub(".", name.lower()))


def unprefixed(name: str) -> str:
    """The loose spelling of `model` in `vendor/model`."""
    return loose(name.rpartition("/")[2])


def suggestion(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name.lower(), list(dict.fromkeys(known)), n=3)
    return f" Did you mean {' or '.join(close)}?" if close else ""
