"""Whether two findings describe one fault.

Place is necessary but not enough, since one line can hold two faults. Reviewers who choose different words still
tend to pick the same kind of fault, or to propose the same fix; and words from the cited line prove little, since
every finding on that line uses them.
"""

import math
import re
from collections import Counter
from functools import cache, cached_property

from knowledge.words import count_stems
from review.finding import Finding
from review.kinds import kinds_of

_SYMBOL = re.compile(r"[<>=!]=|[<>+*]")  # a fix may be just an operator
_FILLER = """
    add bug call cause check code error every function incorrect instead issue lead line make may method might missing
    never possible potential problem result return risk use value variable without wrong
"""
_VAGUE_KINDS = ("", "wrong_logic", "other")
_NEAR_LINES = 3
_FAR_LINES = 25
_CODE_WORD_WEIGHT = 0.2
_TEXT_CHARS = 2000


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
    def words(self) -> Counter[str]:
        title = _stems(self.finding.title)
        return Counter([*title, *title, *_stems(self.finding.detail), *_stems(self.finding.fix)])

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


def similarity(one: FindingFeatures, other: FindingFeatures, *, across_edits: bool = False) -> float:
    """Above 0 for the same fault, and higher the surer. Edits move lines, so across them place counts for less."""
    a = one.finding
    b = other.finding
    if a.file != b.file:
        return 0
    same_code = one.shares_code(other)
    unplaced = a.line is None or b.line is None or "missing" in (a.citation, b.citation)
    distance = _FAR_LINES if a.line is None or b.line is None else abs(a.line - b.line)
    if distance == 0 or (across_edits and same_code):
        needed = 0.2  # two reviewers who cite one line mostly mean one fault
    elif distance <= _NEAR_LINES and (unplaced or not _parallel(one, other)):
        needed = 0.35
    elif across_edits or (distance <= _FAR_LINES and (unplaced or not _parallel(one, other))):
        needed = 0.65
    else:
        return 0
    score = _shared_wording(one, other) + 0.25 * _shared_remedy(one, other)
    if a.kind == b.kind and a.kind not in _VAGUE_KINDS:
        score += 0.35
    elif one.headline_kinds & other.headline_kinds:
        score += 0.3
    elif one.headline_kinds & other.kinds or other.headline_kinds & one.kinds:
        score += 0.1
    elif one.headline_kinds and other.headline_kinds:
        score -= 0.3
    if a.kind and b.kind and a.kind != b.kind:
        score -= 0.1
    return max(0, score - needed + 0.001) and score + (0.2 if distance == 0 else 0)


def _shared_wording(one: FindingFeatures, other: FindingFeatures) -> float:
    """The cosine of their words. Either's quote discounts a word, since one reviewer may quote less of the line."""
    code = one.code_words | other.code_words
    a, b = (
        {stem: count * (_CODE_WORD_WEIGHT if stem in code else 1) for stem, count in profile.words.items()}
        for profile in (one, other)
    )
    shared = sum(weight * b.get(stem, 0) for stem, weight in a.items())
    return shared and shared / math.hypot(*a.values()) / math.hypot(*b.values())


def _shared_remedy(one: FindingFeatures, other: FindingFeatures) -> float:
    """How far their fixes bring in the same words that the code lacks."""
    a, b = (profile.remedy - one.code_words - other.code_words for profile in (one, other))
    return len(a & b) / math.sqrt(len(a) * len(b) or 1)


def _parallel(one: FindingFeatures, other: FindingFeatures) -> bool:
    """Two lines of much the same shape are the same mistake made twice, and each needs its own fix."""
    from rapidfuzz.fuzz import ratio

    nested = one.code != other.code and (one.code in other.code or other.code in one.code)
    return not nested and one.code[:2] == other.code[:2] and ratio(one.code[:300], other.code[:300]) >= 60
