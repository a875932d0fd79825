"""Removes the reasoning that a server leaves in an answer when it has no parser for its model's tags.

An answer may also be about those tags. Where a tag could be either, the text is kept.
"""

import re

_TAGS = ("think", "thinking", "thought", "reasoning", "reflection", "scratchpad", "seed:think", "mm:think")
# What opens reasoning, and what closes it.
_MARKERS = {f"<{tag}>": f"</{tag}>" for tag in _TAGS} | {
    "[think]": "[/think]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThinker
    "<|start_thinking|>": "<|end_thinking|>",  # Cohere
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",  # gpt-oss
}
# What some families put around the answer that follows their reasoning.
_WRAPPERS = {
    "<answer>": "</answer>",
    "<|begin_of_solution|>": "<|end_of_solution|>",
    "<|START_RESPONSE|>": "<|END_RESPONSE|>",
    "": "<|return|>",
}

_OPENERS = "|".join(map(re.escape, _MARKERS))
_CLOSERS = "|".join(map(re.escape, _MARKERS.values()))
_OPENING = re.compile(rf"\s*({_OPENERS})", re.IGNORECASE | re.ASCII)
_CLOSING = re.compile(rf"\s*(?:{_CLOSERS})", re.IGNORECASE)
_QUOTED = (
    r"```.*?(?:```|\Z)",  # a block of code
    r"`[^`\n]*`",
    r'(?<="):\s*"(?:[^"\\]|\\.)*+"?',  # a JSON value, which models also break across lines
    r'"(?:[^"\\\n]|\\.)*+"?',
)
_LANDMARK = re.compile(rf"{'|'.join(_QUOTED)}|(?P<opener>{_OPENERS})|(?P<closer>{_CLOSERS})", re.IGNORECASE | re.DOTALL)
_ANY_CLOSER = re.compile(_CLOSERS, re.IGNORECASE)
_LEADS_TO_MENTION = re.compile(r"(?:[\w,;*-] +|[`'(*]|:\s*|\n(?: {4,}|\t+|> ))\Z")
_SENTENCE_GOES_ON = re.compile(r"[`'\"]? [a-z]|[`,.;)]")
_NEARBY_CHARS = 16


def without_reasoning(text: str, *, may_start_inside: bool = True) -> str:
    """The answer that follows any reasoning at the start of a text. Empty if the reasoning never ended.

    Many chat templates write the opening tag themselves, so that the text starts inside the reasoning. Pass
    `may_start_inside=False` if the server is known to have sent the reasoning apart.
    """
    start = 0
    while opening := _OPENING.match(text, start):
        end = _end_of_block(text, opening)
        if end is None:
            break
        start = end
    if not start and (closing := _CLOSING.match(text)) and not _SENTENCE_GOES_ON.match(text, closing.end()):
        start = closing.end()
    if not start and may_start_inside:
        start = _end_of_unopened_block(text)
    return _unwrapped(text[start:].lstrip()) if start else text


def _end_of_block(text: str, opening: re.Match[str]) -> int | None:
    """Where the reasoning that opens here ends, or None if the tag is only the first word of a sentence."""
    closer = re.compile(re.escape(_MARKERS[opening[1].lower()]), re.IGNORECASE)
    mentioned = None
    for found in closer.finditer(text, opening.end()):
        if not (_follows_words(text, found) and _SENTENCE_GOES_ON.match(text, found.end())):
            return found.end()
        mentioned = mentioned or found.end()
    if mentioned or _SENTENCE_GOES_ON.match(text, opening.end()):
        return mentioned
    return len(text)


def _end_of_unopened_block(text: str) -> int:
    """Where reasoning that has only its closing tag ends, or 0 if there is none."""
    if not _ANY_CLOSER.search(text):
        return 0
    for found in _LANDMARK.finditer(text):
        if found["opener"]:
            return 0  # the pair is part of the answer
        if found["closer"] and not (_follows_words(text, found) or _SENTENCE_GOES_ON.match(text, found.end())):
            # A stray tag after a whole answer must not cost that answer.
            return found.end() if text[found.end() :].strip() else 0
    return 0


def _follows_words(text: str, tag: re.Match[str]) -> bool:
    """Whether the tag is in the middle of a sentence, or is shown as an example."""
    return bool(_LEADS_TO_MENTION.search(text[max(0, tag.start() - _NEARBY_CHARS) : tag.start()]))


def _unwrapped(answer: str) -> str:
    for opener, closer in _WRAPPERS.items():
        if answer.startswith(opener) and answer.rstrip().endswith(closer):
            return answer.rstrip().removeprefix(opener).removesuffix(closer).strip()
    return answer
