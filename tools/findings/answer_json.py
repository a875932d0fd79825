"""Which of the JSON values in a reviewer's answer is the review.

Reviewers quote code, echo the format and think aloud, so an empty list of findings is believed only where it is
plainly the answer.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tools.findings.embedded_json import Embedded, embedded_values

_FINDING_LISTS = ("findings", "issues", "bugs", "problems", "vulnerabilities")
_OTHER_KEYS = ("need", "files_needed", "could_not_judge")
_SPEAKS_OF_FINDINGS = re.compile(r"""["'](?:findings|severity)["']\s*:""")
_FENCE = re.compile(r"```\w{0,10}")


class Candidate(NamedTuple):
    """An object that has the shape of a review."""

    body: dict[str, Any]
    source: Embedded
    is_whole_value: bool  # as against one of several things in a larger value

    @property
    def items(self) -> list[Any]:
        return [item for name in finding_lists(self.body) for item in self.body[name]]

    @property
    def has_asked_form(self) -> bool:
        return "summary" in self.body and "findings" in self.body


class Located(NamedTuple):
    candidates: list[Candidate]  # all that may be the review
    is_clear: bool  # there is one, it is whole, and nothing else competes with it


def finding_lists(body: dict[str, Any]) -> list[str]:
    """The keys under which an object lists findings, whatever the model chose to call them."""
    lists = {name: value for name, value in body.items() if isinstance(value, list)}
    return [name for name, items in lists.items() if name in _FINDING_LISTS or _are_rated(items)]


def locate_review(answer: str) -> Located:
    """Find the review in an answer. Where that is unclear, every candidate is returned, so no finding is lost."""
    values = embedded_values(answer)
    candidates = _candidates(values)
    plausible = [each for each in candidates if each.items or _stands_as_answer(each, answer)]
    if any(each.has_asked_form for each in plausible):
        plausible = [each for each in plausible if each.has_asked_form or not _is_mid_sentence(each.source, answer)]
    if plausible and plausible[-1].items:  # an empty review before one with findings was a draft or an example
        plausible = [each for each in plausible if each.items]
    distinct = list({repr(each.body): each for each in plausible}.values())
    if len(distinct) != 1:
        return Located(distinct, is_clear=False)
    (chosen,) = distinct
    unreadable = (value for value in values if value.value is None)
    damaged = [value for value in unreadable if _SPEAKS_OF_FINDINGS.search(answer, value.start, value.end)]
    is_contested = any(value.start > chosen.source.start or not chosen.items for value in damaged)
    return Located(distinct, is_clear=chosen.source.complete and not is_contested)


def _candidates(values: list[Embedded]) -> list[Candidate]:
    candidates: list[Candidate] = []
    for source in values:
        # What lies inside a review that was cut off has been salvaged with it.
        if not (candidates and source.start < candidates[-1].source.end):
            candidates += _reviews_in(source.value, source, is_whole_value=True)
    return candidates


def _reviews_in(value: Any, source: Embedded, *, is_whole_value: bool) -> Iterator[Candidate]:
    if isinstance(value, list) and _are_rated(value):
        yield Candidate({"findings": value}, source, is_whole_value)
    elif isinstance(value, dict) and _is_review(value):
        yield Candidate(value, source, is_whole_value)
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _reviews_in(inner, source, is_whole_value=is_whole_value and len(value) == 1)


def _is_review(body: dict[str, Any]) -> bool:
    return bool(finding_lists(body)) or set(body) == {"summary"} or any(name in body for name in _OTHER_KEYS)


def _are_rated(items: list[Any]) -> bool:
    return any(isinstance(item, dict) and "severity" in map(str.lower, item) for item in items)


def _stands_as_answer(candidate: Candidate, answer: str) -> bool:
    """Whether a review without findings is given as the answer, and not quoted."""
    source = candidate.source
    if not candidate.is_whole_value:
        return False
    if not _FENCE.sub("", answer[: source.start] + answer[source.end :]).strip("` \t\r\n"):
        return True
    if not candidate.body.keys().isdisjoint(("findings", "summary", *_OTHER_KEYS)):
        return not _is_mid_sentence(source, answer)
    return False


def _is_mid_sentence(source: Embedded, answer: str) -> bool:
    rest_of_line = answer[source.end : source.end + 200].partition("\n")[0]
    return bool(re.sub(r"```|</\w+>", "", rest_of_line).strip())
