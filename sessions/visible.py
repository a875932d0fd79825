"""One caller's view of a thread. Counts, times and parents come from the messages in it, so they betray no others."""

from bisect import bisect_right
from operator import attrgetter
from typing import Any

from conversation.caller import Caller
from conversation.panels import join_answers
from sessions.messages import Filter, SessionMessage, clip, iso
from sessions.transcripts import Transcript

_RECAP_MESSAGES = 6
_RECAP_FILES = 15
_PARTICIPANTS = 30


class VisibleMessages:
    """The messages of one thread that one caller may read."""

    def __init__(self, transcript: Transcript, caller: Caller) -> None:
        self.thread = transcript.thread
        self.length = len(transcript.messages)  # hidden messages too: for waiting, never for showing
        self._audiences = {audience for audience in transcript.audiences if caller.can_read(*audience)}
        self.messages = transcript.readable_by(caller)

    @property
    def last_id(self) -> int:
        return self.messages[-1].id if self.messages else 0

    @property
    def updated_at(self) -> float:
        return self.messages[-1].at if self.messages else self.thread.created_at

    def select(self, only: Filter | None = None, after: int = 0) -> list[SessionMessage]:
        """The messages after an id that pass the filter."""
        later = self.messages[bisect_right(self.messages, after, key=attrgetter("id")) :]
        return later if only is None or only == Filter() else list(filter(only.admits, later))

    def has(self, message_id: int) -> bool:
        position = bisect_right(self.messages, message_id, key=attrgetter("id"))
        return position > 0 and self.messages[position - 1].id == message_id

    def show(self, message: SessionMessage, chars: int | None = None) -> dict[str, Any]:
        """A message as the keys of a reply, with its content cut to `chars` if that is given."""
        shown: dict[str, Any] = {
            "id": message.id,
            "session_id": message.session_id,
            "sender": message.audience.sender,
            "sender_type": message.audience.sender_type,
            "content": message.content,
            "visibility": message.audience.visibility,
            "message_type": message.kind,
            "metadata": message.metadata,
            "timestamp": iso(message.at),
            "parent_message_id": message.parent if message.parent and self.has(message.parent) else None,
        }
        if message.kind != "message":
            shown["tool"] = message.tool
        if chars is not None and len(message.content) > chars:
            shown |= {"content": clip(message.content, chars), "truncated": True}
        else:
            shown |= message.review
        return shown

    def summary(self) -> dict[str, Any]:
        """The thread as the keys of a reply, without its messages."""
        return {
            "session_id": self.thread.id,
            "purpose": self.thread.purpose,
            "created_by": self.thread.created_by,
            "created_at": iso(self.thread.created_at),
            "updated_at": iso(self.updated_at),
            "message_count": len(self.messages),
            "participants": sorted({name for each in self._audiences for name in each.speakers})[:_PARTICIPANTS],
        }

    def recap(self) -> dict[str, Any]:
        """Sum the thread up for picking the work up again: how it began, how it stands, and its files."""
        chosen = self.messages[:1] + self.messages[1:][-_RECAP_MESSAGES:]
        files = list(dict.fromkeys(path for message in reversed(self.messages) for path in message.files))
        return {
            "messages": [
                {"id": m.id, "sender": m.audience.sender, "content": _gist(m, 1200 if m is chosen[-1] else 400)}
                for m in chosen
            ],
            "messages_left_out": len(self.messages) - len(chosen),
            "tools": sorted({message.tool for message in self.messages}),
            "files": files[:_RECAP_FILES],
            "file_count": len(files),
        }


def _gist(message: SessionMessage, chars: int) -> str:
    """Shorten a message. A panel's members share the room, so that the first one's view does not pass for all."""
    if len(message.answers) < 2:
        return clip(message.content, chars)
    share = chars // len(message.answers)
    return join_answers((label, clip(message.content[start:end], share)) for label, start, end in message.answers).text
