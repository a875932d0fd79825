"""A turn as agents read it: its words, without the files and images that went with them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from conversation.caller import Visibility
from conversation.panels import answer_spans, members_of
from conversation.turn_data import AnswerSpan
from conversation.turns import MESSAGE_TOOL, Turn

_NOT_FILES = ("design", "knowledge", "report", "history", "search")


class Audience(NamedTuple):
    """Who may read a message: the arguments of `Caller.can_read`."""

    visibility: Visibility
    sender: str
    sender_type: str

    @property
    def speakers(self) -> list[str]:
        return members_of(self.sender, self.sender_type)


@dataclass(frozen=True, slots=True)
class SessionMessage:
    """One turn of a thread, as the session tools show and search it."""

    id: int
    session_id: str
    audience: Audience
    kind: str
    tool: str
    content: str
    at: float
    metadata: Mapping[str, Any]
    parent: int | None
    files: tuple[str, ...]
    answers: Sequence[AnswerSpan]  # where each member's lies in `content`, if this is a panel's
    review: Mapping[str, Any]  # the checked findings and the verdict, since `content` is as the model wrote it
    words: str  # lower-cased once, for search
    words_with_metadata: str

    @classmethod
    def of(cls, turn: Turn, session_id: str) -> Self:
        """Make the message for a turn. An agent's words are shown as written, not as masked for a model."""
        if turn.tool == MESSAGE_TOOL:
            kind = "message"
            content = turn.data.verbatim or turn.text
        else:
            kind = "answer" if turn.role == "assistant" else "question"
            content = "\n\n".join(filter(None, (turn.text, turn.claims)))
        metadata = turn.data.metadata or {}
        words = f"{content}\n{turn.sender}".lower()
        return cls(
            id=turn.id,
            session_id=session_id,
            audience=Audience(turn.visibility, turn.sender, turn.sender_type),
            kind=kind,
            tool=turn.tool,
            content=content,
            at=turn.at,
            metadata=metadata,
            parent=turn.data.parent,
            files=tuple(dict.fromkeys(e.path for e in turn.shown if e.origin not in _NOT_FILES)),
            answers=answer_spans(turn),
            review=_review_of(turn),
            words=words,
            words_with_metadata="\n".join([words, *_values(metadata)]),
        )


def _review_of(turn: Turn) -> dict[str, Any]:
    stored = turn.data.review or {"findings": turn.data.findings}
    return {key: stored[key] for key in ("incomplete", "coverage", "findings", "set_aside") if stored.get(key)}


class Filter(NamedTuple):
    """Conditions on messages. They apply after the caller's permissions, so they can only narrow what it reads."""

    visibility: Visibility | None = None
    sender: str | None = None
    since: float | None = None
    until: float | None = None

    def admits(self, message: SessionMessage) -> bool:
        """Whether the message meets every condition that is set."""
        return self.admits_audience(message.audience) and self.admits_time(message.at)

    def admits_audience(self, audience: Audience) -> bool:
        is_by_sender = self.sender is None or self.sender.casefold() in map(str.casefold, _names(audience))
        return is_by_sender and self.visibility in (None, audience.visibility)

    def admits_time(self, at: float) -> bool:
        is_late_enough = self.since is None or at >= self.since
        return is_late_enough and (self.until is None or at < self.until + 0.001)  # times are shown to the millisecond


def _names(audience: Audience) -> list[str]:
    return [audience.sender, *audience.speakers]


def iso(moment: float | None, precision: str = "milliseconds") -> str | None:
    """Format a time as ISO 8601, in UTC."""
    return None if moment is None else datetime.fromtimestamp(moment, UTC).isoformat(timespec=precision)


def clip(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: chars - 1] + "…"


def _values(value: Any) -> Iterator[str]:
    """Every value nested in some JSON, as lower-case text."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None:
        yield str(value).lower()
