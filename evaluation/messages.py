"""What a commit's subject says about the kind of change that it is."""

import re


def _any_word(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b", re.IGNORECASE)


_FIX = _any_word(
    r"(?:bug|hot)?fix(?:e[sd]|ing)?|bug|regression",
    r"incorrect(?:ly)?|(?:^|(?<=: ))correct|correct(?:ed|ly)|wrong(?:ly)?|broken|repair(?:ed)?",
)
# These name a fault, whatever else the subject speaks of, as in "Fix a crash in export".
_SYMPTOM = _any_word(r"crash(?:es)?|panics?|segfault|deadlock|off[- ]by[- ]one|by zero|infinite loop")
_REMEDY = _any_word(r"(?:fix|prevent|avoid|resolve|stop|handle)[a-z]*|don'?t|do not")
_COSMETIC = _any_word(
    r"typos?|spelling|misspell[a-z]*|grammar|wording|whitespace|(?:re|code |auto-?)format[a-z]*|formatting|indentation",
    r"spacing|naming|renam[a-z]+",
    r"(?:code ?)?style|lint[a-z]*|clippy|rustfmt|gofmt|prettier|eslint|flake8|pep ?8|ruff|rubocop",
    r"(?-i:[BEFW]\d{3})",
)
# Much that is called a fix is about words, tools, types, speed, the world outside, or a new wish.
_NOT_A_FAULT = _any_word(
    r"^(?:feat|feature|refactor|perf|chore|merge)|revert|minor|small fix(?:es)?",
    r"docs?|documentation|docstrings?|javadoc|comments?|readme|changelog|examples?|links?",
    r"(?:log|error|verbose) messages?|help (?:text|output|message)",
    r"tests?|ci|travis|build|deploy[a-z]*|packaging|debug[a-z]*|warnings?|clean ?up|merge conflicts?|review|nits?",
    r"typing|types|type (?:hints?|errors?|check[a-z]*|regression)|annotations?|overloads?|mypy|pyright",
    r"deprecat[a-z]+|compat[a-z]*|upgrade|bump|dependenc[a-z]+|(?:bug)?fix release|work ?around",
    r"(?:python|pypy|ruby|node|go|java|jdk|php) ?\d+|(?:in|on|for|with) v?\d+\.\d+",
    r"support|allow|accept|export|expose|performance|slow|(?:code|bundle) size|simplify|clearer|more clear",
)
_NEW_BEHAVIOUR = _any_word(r"^(?:add(?:ed|s)?|implement(?:ed|s)?|feat)(?! (?:typ|doc))")
# A fault in the lines of such a change is nearly always older than the change.
_REARRANGEMENT = _any_word(r"revert|docs?|documentation|move[sd]?|clean ?up|typing|type hints?|bump(?:ed)?")
_CLOSES_ISSUE = re.compile(r"(?<=\W)fix(?:e[sd])?:? #\d+", re.IGNORECASE)  # which a new feature says as well


def announces_fix(subject: str) -> bool:
    """Whether a subject says that the commit corrects what the program does."""
    if _SYMPTOM.search(subject) and _REMEDY.search(subject):
        return True
    if _COSMETIC.search(subject) or _NOT_A_FAULT.search(subject):
        return False
    return bool(_FIX.search(_CLOSES_ISSUE.sub("", subject)))


def may_bring_fault(subject: str) -> bool:
    """Whether a subject leaves it open that the commit wrote new behaviour."""
    if _NEW_BEHAVIOUR.search(subject):
        return True
    return not (_COSMETIC.search(subject) or _REARRANGEMENT.search(subject))
