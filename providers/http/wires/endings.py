"""The words with which OpenAI-compatible servers end an answer. Every server has some of its own."""

import re

from providers.http.wires.base import Ending, Rejection, StreamedAnswer, Withheld

_FINISHED = re.compile(r"stop(?:_sequence|ped)?|eos(?:_token)?|end(?:_turn)?|completed?|finish(?:ed)?|normal", re.I)
_AT_LIMIT = re.compile(r"(?:model_)?length|max_(?:output_)?tokens", re.IGNORECASE)
_WITHHELD = re.compile(r"filter|sensitive|safety|refusal|recitation|prohibited|blocklist|guardrail|spii", re.I)
_BROKEN = re.compile(r"error|timeout", re.IGNORECASE)


def end_answer(answer: StreamedAnswer, reason: str) -> None:
    """Record how an answer ended. It is whole only if the word is known to say so. Raises Rejection if it broke."""
    if _BROKEN.search(reason):
        raise Rejection(f"the answer ended with {reason}")
    if _FINISHED.fullmatch(reason):
        answer.ending = answer.ending or Ending.FINISHED
    elif _WITHHELD.search(reason):
        answer.ending = Withheld(reason)
    elif not isinstance(answer.ending, Withheld):
        answer.ending = Ending.CUT_OFF
        answer.odd_ending = "" if _AT_LIMIT.fullmatch(reason) else reason


def is_known_failure(reason: str) -> bool:
    """Whether the word is known to mean that the answer is not whole."""
    return bool(_BROKEN.search(reason) or _WITHHELD.search(reason) or _AT_LIMIT.fullmatch(reason))
