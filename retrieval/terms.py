"""Text as search terms. A term is a 32-bit hash, so that an index is small and holds no readable text."""

import re
from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

from retrieval.english import stem

# Scripts without spaces are searched by pairs of characters.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
WORD = re.compile(r"[^\W\d]\w+")
WORD_OR_CALL = re.compile(rf"{WORD.pattern}\(?")
_PART = re.compile(rf"[A-Z]+s?(?![a-z])|[A-Z]?[^\W\d_A-Z{_UNSPACED}]+|(?<=[A-Za-z])\d{{2,}}")
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")
_LETTERS = re.compile(r"[^\W\d]\w*")
_LITERAL = re.compile(r"""(["'])([^\n]{0,300}?)\1""")
_LONGEST_WORD = 80
LINE_CHARS = 10_000  # that are searched; the rest of a longer line is a bundle or data


def _term(text: str) -> int:
    return crc32(text.encode("utf-8", "replace"))


def spelled(identifier: str) -> int:
    """The term for this very identifier, case and all."""
    return _term(f"={identifier}")


def defined(identifier: str) -> int:
    """The term that marks where an identifier is defined."""
    return _term(f":{identifier}")


def called(identifier: str) -> int:
    """The term for an identifier with a bracket after it, as a word of prose seldom has."""
    return _term(f"{identifier}(")


def parts(word: str) -> list[str]:
    """Split an identifier: `parseHTTPHeader` and `parse_http_header` both give parse, http, header."""
    found = [part.lower() for part in _PART.findall(word) if len(part) > 1]
    return found if word.isascii() else found + _PAIR.findall(word)


@lru_cache(maxsize=50_000)
def stemmed(part: str) -> int:
    """The term for a part of a word, in any of its forms."""
    # Generated code has thousands of numbered names, and stemming is slow.
    return _term(part if part.isdigit() else stem(part))


@lru_cache(maxsize=100_000)
def terms_of(word: str) -> tuple[int, ...]:
    """The word's spelling, then the stems of its parts. It may end with the bracket of a call."""
    if word.endswith("("):
        return (*terms_of(word[:-1]), called(word[:-1]))
    return (spelled(word), *map(stemmed, parts(word))) if len(word) <= _LONGEST_WORD else ()


def spellings(words: Sequence[str]) -> frozenset[int]:
    """The terms for the identifiers that some words in lower case can form: `health_port`, `HealthPorts` and so on."""
    forms: list[str] = []
    for last in (words[-1].removesuffix("s"), words[-1], f"{words[-1]}s"):
        first, *rest = *words[:-1], last
        snake = "_".join([first, *rest])
        tail = "".join(map(str.title, rest))
        forms += snake, snake.upper(), snake.replace("_", ""), first + tail, first.title() + tail
    return frozenset(map(spelled, forms))


def stems_in(text: str) -> set[int]:
    return {term for word in WORD.findall(text) for term in terms_of(word)[1:]}


def phrases(text: str) -> list[int]:
    """A term for each three words in a row."""
    words = _LETTERS.findall(text.lower())
    return [_term(" ".join(three)) for three in zip(words, words[1:], words[2:], strict=False)]


def messages(code: str) -> list[int]:
    """The phrases in the code's string literals, which are what a user sees and quotes."""
    return [term for _, literal in _LITERAL.findall(code) if literal.count(" ") > 1 for term in phrases(literal)]


def is_compound(word: str) -> bool:
    """Whether the word can only be an identifier, and is not a word of prose."""
    return "_" in word or (word[1:] != word[1:].lower() and not word.isupper())
