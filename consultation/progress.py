"""The live state of a call. Progress notifications, jobs and the terminal all read it at their own pace."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

_MOST_LISTED = 12


@dataclass
class Stream:
    """One model's answer as it arrives."""

    label: str
    state: Literal["waiting", "answering", "done", "failed"] = "waiting"
    note: str = ""  # why it was restarted, or why it failed
    parts: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.parts)

    def write(self, text: str) -> None:
        self.state = "answering"
        self.parts.append(text)

    def restart(self, reason: str) -> None:
        """Drop the text so far, since the request is being made again."""
        self.state = "waiting"
        self.note = reason
        self.parts = []

    def finish(self, text: str) -> None:
        self.state = "done"
        self.parts = [text]

    def fail(self, reason: str) -> None:
        self.state = "failed"
        self.note = reason

    def to_json(self) -> dict[str, Any]:
        member = {"model": self.label, "status": self.state, "content": self.text}
        return member | {"error": self.note} if self.state == "failed" else member


@dataclass
class Progress:
    """What a call is doing now, and each model's answer so far."""

    stage: str = "starting"
    streams: list[Stream] = field(default_factory=list)
    parts: int = 0  # of a review that is split
    finished_parts: int = 0
    started: float = field(default_factory=time.monotonic)

    def stream(self, label: str) -> Stream:
        """A stream for a new request. It takes the place of the same label's earlier round, if that has ended."""
        stream = Stream(label)
        for position, earlier in enumerate(self.streams):
            if earlier.label == label and earlier.state in ("done", "failed"):
                self.streams[position] = stream
                return stream
        self.streams.append(stream)
        return stream

    def forget(self, label: str) -> None:
        """Stop showing a request that only prepared for the answers."""
        self.streams[:] = [stream for stream in self.streams if stream.label != label]

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def finish_part(self) -> None:
        self.finished_parts = min(self.finished_parts + 1, self.parts)

    @property
    def heading(self) -> str:
        """The stage, with how many parts are done."""
        return f"{self.stage}, {self.finished_parts} of {self.parts} parts done" if self.parts > 1 else self.stage

    @property
    def listed(self) -> list[Stream]:
        """The streams that are worth a line. Of a review's parts, those that are done are only counted."""
        if self.parts < 2:
            return self.streams
        return [stream for stream in self.streams if stream.state != "done"][-_MOST_LISTED:]

    def describe(self) -> str:
        separator = "; " if self.parts > 1 else ", "  # a part's label has a comma of its own
        members = separator.join(f"{stream.label} {stream.state}" for stream in self.listed)
        return f"{self.heading}{': ' if members else ''}{members} ({self.seconds:.0f} s)"

    def snapshot(self) -> list[dict[str, Any]]:
        return [stream.to_json() for stream in self.streams]
