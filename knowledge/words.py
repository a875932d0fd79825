"""Text as the word stems that searches compare."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

# Chinese and Japanese have no spaces, so each character stands alone.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]{1,64}(?:\+\+|#(?!\w))?")
_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_STOP_WORDS = """
    a about after again all also am an and any are as at be because been before being both but by can could did do
    does doing don each for from had has have having he her here him his how i if in into is it its just ll me more
    most my no nor not now of on once only or other our re s same she should so some such t than that the their
    them then there these they this those through to too until us ve very was we were what when where which while
    who whom why will with would you your
"""
_STOPS = frozenset(_STOP_WORDS.split())


def stems(text: str) -> list[str]:
    """In order, without stop words."""
    return [stem for word in _words(text.casefold()) for stem in _parts(word)]


def count_stems(text: str) -> Counter[str]:
    """A compound such as `OrderItem` counts both whole and as its parts."""
    counts = Counter[str]()
    for word, times in Counter(_words(text)).items():
        for stem in {*_parts(word), *_parts(word.casefold())}:
            counts[stem] += times
    return counts


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", text))  # an accent typed on its own would end the word


@lru_cache(maxsize=100_000)
def _parts(word: str) -> tuple[str, ...]:
    # Spelled as in workspace/retrieval: threads that import a package and its module in opposite orders deadlock.
    from snowballstemmer.english_stemmer import EnglishStemmer

    parts = [part for part in _HUMP.sub(" ", word).casefold().split() if part not in _STOPS]
    return tuple(EnglishStemmer().stemWords(parts))  # a stemmer cannot be shared between threads
