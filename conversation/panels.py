"""A panel's answers as the one turn that stores them: each under a heading with its model's name."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from conversation.turn_data import AnswerSpan
from conversation.turns import Turn

SYNTHESIS = "Synthesis"  # the label of a judge's answer

_HEADING = re.compile(r"(?:^|\n\n)## (\S+)\n\n")


class JoinedAnswers(NamedTuple):
    """Several answers as one text, with the place of each."""

    text: str
    spans: list[AnswerSpan]


def join_answers(answers: Iterable[tuple[str, str]]) -> JoinedAnswers:
    """Put labelled answers into one text, and note where each lies."""
    text = ""
    spans = []
    for label, answer in answers:
        text += f"\n\n## {label}\n\n" if text else f"## {label}\n\n"
        spans.append(AnswerSpan(label, len(text), len(text) + len(answer)))
        text += answer
    return JoinedAnswers(text, spans)


def members_of(sender: str, sender_type: str) -> list[str]:
    """The names in a turn's sender, which are several for a panel."""
    return sender.split(", ") if sender_type == "model" else [sender]


def answer_spans(turn: Turn) -> Sequence[AnswerSpan]:
    """Where each member's answer lies in a turn. Empty unless the turn is a panel's."""
    if turn.data.answers is not None:
        return turn.data.answers
    if turn.role != "assistant" or turn.data.model:
        return ()
    return _spans_by_headings(turn)


def answers_of(turn: Turn) -> list[tuple[str, str]]:
    """Each answer in a turn with its label, which is empty for a lone model's."""
    return [(label, turn.text[start:end]) for label, start, end in answer_spans(turn)] or [("", turn.text)]


def _spans_by_headings(turn: Turn) -> list[AnswerSpan]:
    """Find the answers in a turn of store format 1, which did not note their places."""
    # A label may also hold a provider, a stance or a number. A model's own headings stay in its text.
    names = "|".join(map(re.escape, members_of(turn.sender, "model")))
    label = re.compile(rf"(?:[^/]+/)?(?:{names})(?:[:#].*)?|{SYNTHESIS}")
    headings = [found for found in _HEADING.finditer(turn.text) if label.fullmatch(found[1])]
    if not headings or headings[0].start():
        return []
    ends = [*(heading.start() for heading in headings[1:]), len(turn.text)]
    return [AnswerSpan(heading[1], heading.end(), end) for heading, end in zip(headings, ends, strict=True)]
