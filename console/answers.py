"""One model's answer, taken apart for reading."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from checks.edits import prose_of
from review.finding import CrossCheck, Finding
from review.parsing import parse_review
from review.refutations import read_verdicts, requested_code


class ReadableAnswer(NamedTuple):
    """An answer's words, apart from what it holds for a program."""

    words: str = ""
    findings: Sequence[Finding] = ()
    verdicts: Mapping[str, CrossCheck] = {}  # of a cross-check, by the claim's number
    requests: Sequence[str] = ()  # for more code
    edits: str = ""
    was_json: bool = False  # so the fields above are Confer's reading of it
    is_raw_json: bool = False  # unfinished, or of no form that Confer asks for


def readable(answer: str) -> ReadableAnswer:
    """Take an answer apart by its form, whichever tool asked for it."""
    review = parse_review(answer, "") if '"findings"' in answer else None
    if review and review.parsed:
        return ReadableAnswer(review.text, review.findings, requests=review.need, was_json=True)
    if _is_only_json(answer):
        verdicts = read_verdicts(answer, "") if '"verdicts"' in answer else {}
        requests = requested_code(answer)
        if verdicts or requests:
            return ReadableAnswer(verdicts=verdicts, requests=requests, was_json=True)
        return ReadableAnswer(is_raw_json=True)
    words = prose_of(answer)
    rest = answer.strip().removeprefix(words).strip()
    return ReadableAnswer(words, edits=rest) if rest.strip("`") else ReadableAnswer(answer)


def _is_only_json(answer: str) -> bool:
    after_fence = answer.partition("\n```\n")[2]
    return answer.lstrip().removeprefix("```json").lstrip().startswith("{") and not after_fence.strip()
