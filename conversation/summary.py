"""What takes the place of a thread's oldest turns once their words no longer fit a model's window."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from conversation.turns import Turn
from foundation.text import estimate_tokens

_OPENING = (
    "The start of this conversation no longer fits, and this stands in its place."
    " What was required there still holds, unless later words change it."
)
_CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\s*\n\s*")
# Words that set a condition, or lift one.
_BINDING = re.compile(
    r"\b(?:must\w*|never|always|cannot|(?:ca|do|wo|should|must)n?['\u2019]t|(?:do|may|shall|should|will) not|no|only"
    r"|ha(?:ve|s) to|needs? to|constraints?|requires?|required|requirements?|non-negotiable|mandatory|important"
    r"|forbid\w*|banned|ruled? out|avoid|allowed|at (?:most|least)|limit\w*|budget|deadline|instead|forget|decided)\b",
    re.IGNORECASE,
)
_LONGEST_QUOTE = 600  # characters; more than this is pasted material


@dataclass(frozen=True)
class Summary:
    """The turns before `until`, in brief. The fields' names are stored, so they must not change."""

    until: int
    quotes: str  # the caller's own sentences, which no model has had the chance to reword
    text: str = ""  # by a model; empty until one has written it
    has_claims: bool = False  # its writer read the caller's findings, so a blind review must not see it

    def as_turn(self) -> Turn:
        """The summary as the first thing that a model reads."""
        quotes = f"From the caller's messages, word for word and oldest first:\n{self.quotes}" if self.quotes else ""
        body = "\n\n".join(filter(None, (_OPENING, self.text, quotes))).replace("</summary>", "<\\/summary>")
        return Turn("user", f"<summary>\n{body}\n</summary>", "summary", "summary", "model", at=0)


class _Sentence(NamedTuple):
    message: int
    place: int  # in its message
    text: str


def quote_caller(turns: Sequence[Turn], tokens: int) -> str:
    """As many of the caller's sentences as fit, one to a line and in their order. Constraints are chosen first."""
    sentences: dict[str, _Sentence] = {}
    for sentence in _sentences(turns):
        sentences.setdefault(sentence.text, sentence)
    chosen = []
    for sentence in sorted(sentences.values(), key=lambda each: not _BINDING.search(each.text)):
        needed = estimate_tokens(f"> {sentence.text}\n")
        if needed <= tokens and len(sentence.text) <= _LONGEST_QUOTE:
            chosen.append(sentence)
            tokens -= needed
    return "\n".join(f"> {sentence.text}" for sentence in sorted(chosen))


def _sentences(turns: Sequence[Turn]) -> Iterator[_Sentence]:
    for message, turn in enumerate(turns):
        if turn.role == "user":
            texts = filter(None, _SENTENCE_END.split(_CODE_BLOCK.sub("\n", turn.text).strip()))
            yield from (_Sentence(message, place, text) for place, text in enumerate(texts))
