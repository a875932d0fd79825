"""Removing credentials from text. Line counts never change, so citations stay true.

Each module finds the spans of one kind of secret in the text as it was given, and they are masked together at the end.
Every pattern is bounded or consumes what it scans, so the time grows only with the length of the text.
"""

import re
from collections.abc import Iterable, Iterator

from foundation.redaction.source import MASK, Source, Span
from foundation.redaction.values import is_distinctive, is_secret_variable

__all__ = ["MASK", "Span", "find_secrets", "is_distinctive", "is_secret_variable", "redact"]

_LINE_END = re.compile(r"\r?\n")


def redact(text: str, known: Iterable[str] = (), name: str = "") -> tuple[str, int]:
    """The text with secrets and the `known` values masked, and how many there were. `name` is its file's path."""
    spans = find_secrets(text, known, name)
    pieces = []
    position = 0
    for start, end in spans:
        pieces += [text[position:start], MASK, *_LINE_END.findall(text, start, end)]
        position = end
    return "".join([*pieces, text[position:]]), len(spans)


def find_secrets(text: str, known: Iterable[str] = (), name: str = "") -> list[Span]:
    """Where `redact` would mask, in order and without overlaps."""
    if not text:  # most of a call's optional fields are empty
        return []
    from foundation.redaction import assignments, kubernetes, positional, sql_rows, tokens  # not at start-up

    source = Source.of(text, name)
    found = [
        *_occurrences(text, known),
        *tokens.find(source),
        *assignments.find(source),
        *positional.find(source),
        *kubernetes.find(source),
        *sql_rows.find(source),
    ]
    merged: list[Span] = []
    for span in sorted(found):
        if merged and span.start < merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def _occurrences(text: str, known: Iterable[str]) -> Iterator[Span]:
    for secret in known:
        if secret in text and is_distinctive(secret):
            yield from (Span(*found.span()) for found in re.finditer(re.escape(secret), text))
