"""The live state of a call. Progress notifications, jobs and the terminal all read it at their own pace."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal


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


@dataclass
class Progress:
    """What a call is doing now, and each model's answer so far."""

    stage: str = "starting"
    streams: list[Stream] = field(default_factory=list)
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

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def describe(self) -> str:
        members = ", ".join(f"{stream.label} {stream.state}" for stream in self.streams)
        return f"{self.stage}: {members} ({self.seconds:.0f} s)" if members else f"{self.stage} ({self.seconds:.0f} s)"

    def snapshot(self) -> list[dict[str, Any]]:
        return [{"model": s.label, "status": s.state, "content": s.text} for s in self.streams]
