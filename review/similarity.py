"""Whether two findings describe one fault.

Place is necessary but not enough, since one line can hold two faults. Reviewers who choose different words still
tend to name the same kind of fault, or to propose the same fix. But a kind counts only if both speak of the same
code, and words from the cited line prove little, since every finding on that line uses them.

`benchmarks/merging.py` and `tests/review/test_similarity.py` measure the weights.
"""

import math
import re
from collections.abc import Mapping
from functools import cache, cached_property

from knowledge.words import count_stems
from review.finding import Finding
from review.kinds import VAGUE_KINDS, kinds_of

_SYMBOL = re.compile(r"[<>=!]=|[<>+*]")  # a fix may be just an operator
_TOKEN = re.compile(r"`[^`]+`|[\w.$/@#:]+\(?")
_SIGN_OF_A_NAME = re.compile(r"^`|[a-z][A-Z]|\w_\w|\w\.[A-Za-z]\w|\w/\w|\w\(")  # `a`, aB, a_b, a.bc, a/b, a(
_FILLER = """
    add bug call cause check code error every function incorrect instead issue lead line make may method might missing
    never possible potential problem result return risk use value variable without wrong
"""
_NEAR_LINES = 3
_FAR_LINES = 25
_TEXT_CHARS = 2000

# The score that one fault needs, by how far apart its reports are.
_NEEDED_ON_ONE_LINE = 0.22
_NEEDED_NEARBY = 0.285
_NEEDED_FAR_APART = 0.65

_TITLE_WEIGHT = 2
_CODE_WORD_WEIGHT = 0.2
_REMEDY_WEIGHT = 0.4
_SHORTEST_FAR_REMEDY = 3  # words; "Remove it" fits too many faults to join two places
_SAME_HEADLINE_KIND = 0.25
_SAME_KIND_IN_DETAIL = 0.2
_SAME_PICKED_KIND = 0.16  # not enough by itself, since two faults on one line are often of one kind
_DIFFERENT_KINDS = -0.3
_SAME_WORDS_OF_OTHER_CODE = -0.6  # as in "user may be None" and "order may be None"
_UNSHARED_NAME = -0.02
_MOST_UNSHARED_NAMES = 4
_SAME_LINE_PREFERENCE = 0.2  # decides only which of several matches is the best


class FindingFeatures:
    """A finding, prepared for comparison with many others."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding

    @cached_property
    def headline_kinds(self) -> frozenset[str]:
        """What the title says the fault is; failing that, the detail, or else the fix."""
        return _kinds(self.finding.title) or _kinds(self.finding.detail) or _kinds(self.finding.fix)

    @cached_property
    def kinds(self) -> frozenset[str]:
        """Not the fix's too: one that says `return None` names no fault about None."""
        return self.headline_kinds | _kinds(self.finding.detail)

    @cached_property
    def code_words(self) -> set[str]:
        return _stems(self.finding.quote)

    @cached_property
    def title_words(self) -> set[str]:
        return _stems(self.finding.title)

    @cached_property
    def words(self) -> dict[str, float]:
        """The weight of each stem. A title that is only the opening of the detail adds nothing to it."""
        finding = self.finding
        title = "" if finding.detail.startswith(finding.title) else finding.title
        words: dict[str, float] = {}
        for text, weight in ((title, _TITLE_WEIGHT), (finding.detail, 1), (finding.fix, 1)):
            for stem, share in _weighted_stems(text).items():
                words[stem] = words.get(stem, 0) + weight * share
        return words

    @cached_property
    def names(self) -> set[str]:
        """The stems of the identifiers and paths that it speaks of."""
        return {
            stem for text in (self.finding.title, self.finding.detail) for name in _names(text) for stem in _stems(name)
        }

    @cached_property
    def code(self) -> str:
        return "".join(self.finding.quote.split())

    @cached_property
    def remedy(self) -> set[str]:
        return _stems(self.finding.fix)

    def shares_code(self, other: "FindingFeatures") -> bool:
        """Whether one's quote holds the other's."""
        return bool(self.code and other.code) and (self.code in other.code or other.code in self.code)


def _kinds(text: str) -> frozenset[str]:
    return kinds_of(text[:_TEXT_CHARS])


@cache
def _filler() -> frozenset[str]:
    return frozenset(count_stems(_FILLER))


def _stems(text: str) -> set[str]:
    text = text[:_TEXT_CHARS]
    return {*count_stems(text), *_SYMBOL.findall(text)} - _filler()


def _names(text: str) -> list[str]:
    """The words of a text that are written as code."""
    return [token for token in _TOKEN.findall(text[:_TEXT_CHARS]) if _SIGN_OF_A_NAME.search(token)]


def _weighted_stems(text: str) -> dict[str, float]:
    """A text's stems. Those of a long name weigh as much together as one word: it says where, and not what."""
    weights: dict[str, float] = {}
    for name in _names(text):
        stems = _stems(name)
        for stem in stems:
            weights[stem] = max(weights.get(stem, 0), 1 / math.sqrt(len(stems)))
    prose = _TOKEN.sub(lambda token: " " if _SIGN_OF_A_NAME.search(token[0]) else token[0], text[:_TEXT_CHARS])
    return weights | dict.fromkeys(_stems(prose), 1.0)


def similarity(one: FindingFeatures, other: FindingFeatures, *, across_edits: bool = False) -> float:
    """Above 0 for the same fault, and higher the surer. Edits move lines, so across them place counts for less."""
    if one.finding.file != other.finding.file:
        return 0
    needed = _needed_score(one, other, across_edits=across_edits)
    if needed is None:
        return 0
    unshared = _unshared_names(one, other)
    score = _shared_wording(one, other) + _REMEDY_WEIGHT * _shared_remedy(one, other)
    score += _UNSHARED_NAME * min(unshared, _MOST_UNSHARED_NAMES)
    by_kind = _kind_score(one, other)
    of_different_parts = _speak_of_different_parts(one, other)
    score += min(by_kind, 0) if unshared > 1 or of_different_parts else by_kind
    if of_different_parts and one.title_words & other.title_words:
        score += _SAME_WORDS_OF_OTHER_CODE
    if score < needed:
        return 0
    return score + (_SAME_LINE_PREFERENCE if _distance(one, other) == 0 else 0)


def _distance(one: FindingFeatures, other: FindingFeatures) -> int:
    first = one.finding.line
    second = other.finding.line
    return _FAR_LINES if first is None or second is None else abs(first - second)


def _needed_score(one: FindingFeatures, other: FindingFeatures, *, across_edits: bool) -> float | None:
    """How alike two reports at these places must be; None if they cannot be one fault."""
    distance = _distance(one, other)
    if distance == 0 or (across_edits and one.shares_code(other)):
        return _NEEDED_ON_ONE_LINE
    if distance > _FAR_LINES or _parallel(one, other):
        return _NEEDED_FAR_APART if across_edits else None
    return _NEEDED_NEARBY if distance <= _NEAR_LINES else _NEEDED_FAR_APART


def _kind_score(one: FindingFeatures, other: FindingFeatures) -> float:
    """What the kinds say for or against one fault: those that their words name, and those that were picked."""
    picked_alike = one.finding.kind == other.finding.kind and one.finding.kind not in VAGUE_KINDS
    if one.headline_kinds & other.headline_kinds:
        return _SAME_HEADLINE_KIND
    if one.headline_kinds & other.kinds or other.headline_kinds & one.kinds:
        return _SAME_KIND_IN_DETAIL
    if one.headline_kinds and other.headline_kinds:
        return 0 if picked_alike else _DIFFERENT_KINDS
    return _SAME_PICKED_KIND if picked_alike and not _unshared_names(one, other) else 0


def _unshared_names(one: FindingFeatures, other: FindingFeatures) -> int:
    """How many names each speaks of, at the least, that are neither in the other's words nor in a quote."""
    code = one.code_words | other.code_words
    return min(len(one.names - other.words.keys() - code), len(other.names - one.words.keys() - code))


def _speak_of_different_parts(one: FindingFeatures, other: FindingFeatures) -> bool:
    """Whether each one's title picks out words of the quoted code, none of which the other mentions."""
    code = {stem for stem in one.code_words | other.code_words if len(stem) > 1}  # not the f of "f-string"
    first = one.title_words & code
    second = other.title_words & code
    return bool(first and second) and first.isdisjoint(other.words) and second.isdisjoint(one.words)


def _shared_wording(one: FindingFeatures, other: FindingFeatures) -> float:
    """The cosine of their words. Either's quote discounts a word, since one reviewer may quote less of the line."""
    code = one.code_words | other.code_words
    first = _discounted(one.words, code)
    second = _discounted(other.words, code)
    shared = sum(weight * second.get(stem, 0) for stem, weight in first.items())
    return shared and shared / math.hypot(*first.values()) / math.hypot(*second.values())


def _discounted(words: Mapping[str, float], code: set[str]) -> dict[str, float]:
    return {stem: weight * (_CODE_WORD_WEIGHT if stem in code else 1) for stem, weight in words.items()}


def _shared_remedy(one: FindingFeatures, other: FindingFeatures) -> float:
    """How far their fixes bring in the same words that the code lacks."""
    code = one.code_words | other.code_words
    first = one.remedy - code
    second = other.remedy - code
    least = 1 if _distance(one, other) <= _NEAR_LINES or one.shares_code(other) else _SHORTEST_FAR_REMEDY
    return len(first & second) / max(math.sqrt(len(first) * len(second)), least)


def _parallel(one: FindingFeatures, other: FindingFeatures) -> bool:
    """Whether they cite two lines of much the same shape: the same mistake made twice, each in need of its own fix."""
    from rapidfuzz.fuzz import ratio

    if not all(each.code and each.finding.line and each.finding.citation != "missing" for each in (one, other)):
        return False
    nested = one.code != other.code and one.shares_code(other)
    return not nested and one.code[:2] == other.code[:2] and ratio(one.code[:300], other.code[:300]) >= 60
