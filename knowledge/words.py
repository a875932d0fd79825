"""Text as the word stems that searches compare."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

from retrieval import english

# Chinese and Japanese have no spaces, so each character stands alone.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]{1,64}(?:\+\+|#(?!\w))?")
_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_IN_ANY_PROSE = """
    a again doing having he her him his i ll nor now once re s she t through until ve whom
"""
_STOP_WORDS = english.STOP_WORDS.union(_IN_ANY_PROSE.split())


def stems(text: str) -> list[str]:
    """The stems of a text's words, in order and without stop words."""
    return [stem for word in _words(text.casefold()) for stem in _parts(word)]


def count_stems(text: str) -> Counter[str]:
    """Count a text's stems. A compound such as `OrderItem` counts both whole and as its parts."""
    counts = Counter[str]()
    for word, times in Counter(_words(text)).items():
        for stem in {*_parts(word), *_parts(word.casefold())}:
            counts[stem] += times
    return counts


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", text))  # an accent typed on its own would end the word


@lru_cache(maxsize=100_000)
def _parts(word: str) -> tuple[str, ...]:
    """The stems of a word's parts, such as `order` and `item` for `OrderItems`."""
    return tuple(english.stem(part) for part in _HUMP.sub(" ", word).casefold().split() if part not in _STOP_WORDS)
