"""One model's answer, taken apart for reading."""

from collections.abc import Sequence
from typing import NamedTuple

from checks.edits import prose_of
from review.finding import Finding
from review.parsing import parse_review


class ReadableAnswer(NamedTuple):
    """An answer's words, apart from what it holds for a program."""

    words: str
    findings: Sequence[Finding] | None = None  # if it is a review
    edits: str = ""
    is_json: bool = False  # a review that is unfinished, a cross-check, or a request for code


def readable(answer: str) -> ReadableAnswer:
    """Take an answer apart by its form, whichever tool asked for it."""
    review = parse_review(answer, "") if '"findings"' in answer else None
    if review and review.parsed:
        return ReadableAnswer(review.text, review.findings)
    if answer.lstrip().removeprefix("```json").lstrip().startswith("{") and not _has_words_after_json(answer):
        return ReadableAnswer("", is_json=True)
    words = prose_of(answer)
    rest = answer.strip().removeprefix(words).strip()
    return ReadableAnswer(words, edits=rest) if rest.strip("`") else ReadableAnswer(answer)


def _has_words_after_json(answer: str) -> bool:
    return bool(answer.partition("\n```\n")[2].strip())
