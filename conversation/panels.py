"""A panel's answers as the one turn that stores them: each under a heading with its model's name."""

import re
from collections.abc import Iterable

_HEADING = re.compile(r"(?:^|\n\n)## (\S+)\n\n")


def join_answers(answers: Iterable[tuple[str, str]]) -> str:
    return "\n\n".join(f"## {label}\n\n{text}" for label, text in answers)


def members_of(sender: str, sender_type: str) -> list[str]:
    return sender.split(", ") if sender_type == "model" else [sender]


def split_answers(text: str, sender: str) -> list[tuple[str, str]]:
    """Each answer with its label, which is empty for a lone model's. A model's own headings stay in its text."""
    # A label may also hold a provider, a stance or a number.
    names = "|".join(map(re.escape, members_of(sender, "model")))
    label = re.compile(rf"(?:[^/]+/)?(?:{names})(?:[:#].*)?|Synthesis")
    headings = [found for found in _HEADING.finditer(text) if label.fullmatch(found[1])]
    if not headings or headings[0].start():
        return [("", text)]
    ends = [*(heading.start() for heading in headings[1:]), len(text)]
    return [(heading[1], text[heading.end() : end]) for heading, end in zip(headings, ends, strict=True)]
