"""Which of the JSON values in a reviewer's answer is the review.

Reviewers quote code, echo the format and think aloud. So an empty list of findings is believed only where it is
plainly the answer, and a finding is kept wherever it stands.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from consultation.embedded_json import Embedded, embedded_values

_FINDING_LISTS = ("findings", "issues", "bugs", "problems", "vulnerabilities")
_OTHER_KEYS = ("need", "files_needed", "could_not_judge")
_DESCRIBING_KEYS = ("title", "issue", "detail", "details", "description", "explanation", "message", "quote", "fix")
_SPEAKS_OF_FINDINGS = re.compile(r"""["'](?:findings|severity)["']\s*:""")
_GRAVE = re.compile(r"(?<!no )\b(?:critical|blocker)\b|(?-i:\bHIGH\b)|(?<!no )\bhigh[- ]severity", re.IGNORECASE)
_WRAPPING = re.compile(r"```\w{0,10}|`|</?\w+>|<\|\w+\|>")  # fences, tags and the special tokens that servers let out
_LINE_CHARS = 200


class Candidate(NamedTuple):
    """An object that has the shape of a review."""

    body: dict[str, Any]  # with its keys in snake case
    source: Embedded
    is_whole_value: bool  # as against one of several things in a larger value

    @property
    def items(self) -> list[Any]:
        return [item for name in finding_lists(self.body) for item in self.body[name]]

    @property
    def has_asked_form(self) -> bool:
        return "summary" in self.body and "findings" in self.body


class Located(NamedTuple):
    """What an answer's JSON amounts to."""

    items: list[Any]  # all that may be a finding
    review: Candidate | None  # None unless there is one, it is whole, and nothing competes with it


def finding_lists(body: dict[str, Any]) -> list[str]:
    """The keys under which an object lists findings, whatever the model chose to call them."""
    lists = {name: value for name, value in body.items() if isinstance(value, list)}
    return [name for name, items in lists.items() if name in _FINDING_LISTS or any(map(_is_finding, items))]


def locate_review(answer: str) -> Located:
    """Find the review in an answer. Where that is unclear, the findings of every candidate are still returned."""
    values = _outermost(embedded_values(answer))
    plausible = [
        candidate
        for source in values
        for candidate in _reviews_in(source.value, source, is_whole_value=True)
        if candidate.items or _stands_as_answer(candidate, answer)
    ]
    quoted = []
    if any(each.has_asked_form for each in plausible):
        quoted = [each for each in plausible if not each.has_asked_form and not _ends_line(each.source, answer)]
        plausible = [each for each in plausible if each not in quoted]
    if plausible and plausible[-1].items:  # an empty review before one with findings was a draft or an example
        plausible = [each for each in plausible if each.items]
    distinct = list({repr(each.body): each for each in plausible}.values())
    accounted = {id(item) for each in (*plausible, *quoted) for item in each.items}
    strays = [item for source in values for item in _findings_in(source.value) if id(item) not in accounted]
    items = [*(item for each in distinct for item in each.items), *strays]
    if len(distinct) != 1:
        return Located(items, None)
    (chosen,) = distinct
    unreadable = (value for value in values if value.value is None)
    damaged = [value for value in unreadable if _SPEAKS_OF_FINDINGS.search(answer, value.start, value.end)]
    is_contested = any(value.start > chosen.source.start or not chosen.items for value in damaged)
    return Located(items, chosen if chosen.source.complete and not is_contested else None)


def _outermost(values: list[Embedded]) -> list[Embedded]:
    """Leave out what lies inside a value that was cut off, since it has been salvaged with that."""
    kept = []
    salvaged_until = 0
    for value in values:
        if value.start >= salvaged_until:
            kept.append(value)
            salvaged_until = value.end if value.value else salvaged_until
    return kept


def _reviews_in(value: Any, source: Embedded, *, is_whole_value: bool) -> Iterator[Candidate]:
    body = _in_snake_case(value) if isinstance(value, dict) else {}
    if "summary" in body and body.get("findings", ()) is None:
        body["findings"] = []
    if isinstance(value, list) and any(map(_is_finding, value)):
        yield Candidate({"findings": value}, source, is_whole_value)
    elif finding_lists(body) or set(body) == {"summary"} or any(name in body for name in _OTHER_KEYS):
        yield Candidate(body, source, is_whole_value)
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _reviews_in(inner, source, is_whole_value=is_whole_value and len(value) == 1)


def _in_snake_case(body: dict[str, Any]) -> dict[str, Any]:
    """An object with `Findings` or `couldNotJudge` respelled, unless that would make two keys one."""
    respelled = {re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", name).lower(): value for name, value in body.items()}
    known = (*_FINDING_LISTS, *_OTHER_KEYS, "summary")
    if len(respelled) < len(body):
        return dict(body)
    return {new if new in known else old: body[old] for old, new in zip(body, respelled, strict=True)}


def _findings_in(value: Any) -> Iterator[dict[str, Any]]:
    """Every object, at any depth, that rates and describes a fault."""
    if _is_finding(value):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _findings_in(inner)


def _is_finding(value: Any) -> bool:
    names = {name.lower() for name in value} if isinstance(value, dict) else set()
    return "severity" in names and not names.isdisjoint(_DESCRIBING_KEYS)


def _stands_as_answer(candidate: Candidate, answer: str) -> bool:
    """Whether a review without findings is given as the answer, and neither quoted nor taken back."""
    source = candidate.source
    if not candidate.is_whole_value or _GRAVE.search(answer, source.end):
        return False
    starts_line = _starts_line(source, answer)
    ends_line = _ends_line(source, answer)
    if candidate.has_asked_form:
        return starts_line or ends_line
    if candidate.body.keys().isdisjoint(("findings", "summary", *_OTHER_KEYS)):
        return not _WRAPPING.sub("", answer[: source.start] + answer[source.end :]).strip()
    return starts_line and ends_line and not _GRAVE.search(answer, 0, source.start)


def _starts_line(source: Embedded, answer: str) -> bool:
    before = answer[max(source.start - _LINE_CHARS, 0) : source.start].rpartition("\n")[2]
    return not _WRAPPING.sub("", before).strip() or bool(re.search(r"(?:</\w+>|```\w*)\s*$", before))


def _ends_line(source: Embedded, answer: str) -> bool:
    after = answer[source.end : source.end + _LINE_CHARS].partition("\n")[0]
    return not _WRAPPING.sub("", after).strip()
