"""What the search for code and the search for rules both know of English."""

# Words that say nothing about what is sought. Each search adds those that are empty for its purpose.
_STOP_WORDS = """
    about after all also am an and any are as at be because been before being both but by can could did do does don
    each for from had has have here how if in into is it its just me more most my no not of on only or other our
    same should so some such than that the their them then there these they this those to too us very was we were
    what when where which while who why will with would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def stem(word: str) -> str:
    """The stem of a word in lower case, such as "round" for "rounding"."""
    from snowballstemmer.english_stemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word))  # a stemmer has state, so threads cannot share one
