"""What every wire format is given, and what it fills in."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from foundation.text import estimate_tokens
from providers.types import ChatMessage, Listener
from providers.vendors import LimitField

Json = dict[str, Any]


class Ending(Enum):
    """How an answer ended, unless it was withheld."""

    FINISHED = auto()
    CUT_OFF = auto()


class Withheld(NamedTuple):
    """The ending of an answer that the provider would not give, such as one stopped by a content filter."""

    reason: str  # in the provider's words


@dataclass(frozen=True, kw_only=True)
class WireRequest:
    """A prompt in the terms that one model accepts. What is None is not sent."""

    model: str
    system: str
    messages: Sequence[ChatMessage]
    temperature: float | None
    effort: str | None
    thinking_tokens: int | None
    schema: Mapping[str, Any] | None
    output_tokens: int | None
    cache_key: str | None
    report_usage: bool | None
    stream: bool
    forbid_storing: bool | None
    limit_field: LimitField  # what Chat Completions calls `output_tokens`

    @property
    def writes_cache(self) -> bool:
        """Whether to pay extra for writing the prompt cache. Most threads end after one answer, and never read it."""
        return bool(self.cache_key) and len(self.messages) > 1


@dataclass
class StreamedAnswer:
    """An answer as it arrives. Input includes the cached tokens, and output the reasoning tokens."""

    listener: Listener
    parts: list[str] = field(default_factory=list)
    ending: Ending | Withheld | None = None
    odd_ending: str = ""  # the provider's word for why it was cut off, unless that was the output limit
    model: str | None = None  # who the provider says is answering
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = None
    thoughts: list[str] = field(default_factory=list)

    def write(self, text: str | None) -> None:
        """Add a piece of the answer's text, and pass it on to the listener."""
        if text:
            if not isinstance(text, str):
                raise TypeError("the answer is not text")
            self.parts.append(text)
            self.listener.write(text)

    def think(self, text: object) -> None:
        """Count streamed reasoning, in case the provider's own figures never come."""
        if text and isinstance(text, str):
            self.thoughts.append(text)
            self.listener.think(text)

    def report(self) -> None:
        """Pass on the provider's figures so far. A wire calls this after each event."""
        self.listener.report(self.input_tokens, self.output_tokens, ended=self.ending is not None)

    @property
    def streamed_tokens(self) -> int:
        pieces = [*self.thoughts, *self.parts]
        return max(estimate_tokens("".join(pieces)), len(pieces))


class Rejection(Exception):
    """An error that the provider sent: with its HTTP status, or inside a 200 with whatever code it names."""

    def __init__(self, body: object, status: int | None = None, headers: Mapping[str, str] | None = None) -> None:
        if isinstance(body, str):
            with suppress(ValueError, RecursionError):
                body = json.loads(body)
        if isinstance(body, list) and body:
            body = body[0]
        error = body.get("error", body) if isinstance(body, dict) else body
        self.fields: Json = error if isinstance(error, dict) else {"message": error}
        code = self.fields.get("code")
        if status in (None, 200):
            status = code if isinstance(code, int) else None
        self.status = status
        self.headers = headers or {}
        self.text = json.dumps(self.fields, default=str, ensure_ascii=False)  # every field, to search in
        super().__init__(" ".join(str(self.fields.get("message") or self.text).split())[:500])


class Wire(Protocol):
    """One format of request and reply, such as Chat Completions."""

    async def stream(self, request: WireRequest, answer: StreamedAnswer) -> None:
        """Send the request, and fill in `answer` as it arrives. Raises Rejection, or the HTTP client's errors."""


def present(**fields: object) -> Json:
    """The given fields, without those that are None."""
    return {name: value for name, value in fields.items() if value is not None}


def count(usage: Json, *path: str) -> int:
    """A figure from nested usage objects, any of which may be null or missing."""
    for name in path[:-1]:
        usage = usage.get(name) or {}
    return int(usage.get(path[-1]) or 0)
