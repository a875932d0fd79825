"""The record of one tool call that consulted models: who was shown what, and what it cost."""

import asyncio
import secrets
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from conversation.history import View
from conversation.turns import Turn
from foundation.errors import RefusedError
from providers.meter import Meter
from providers.types import Usage
from workspace.excerpt import Omission

SUMMARY_PURPOSE = "summary"  # of a request that sums up old turns, and answers nothing

Outcome = Literal["ok", "cached", "error", "cancelled"]


@dataclass
class ModelCall:
    """One request for an answer. Its prompt is `system`, the thread up to turn `until` through `view`, `question`."""

    label: str
    model: str
    provider: str
    purpose: str = "answer"
    outcome: Outcome = "cancelled"
    started_at: float = field(default_factory=time.time)
    seconds: float = 0
    usage: Usage | None = None
    estimated: bool = False  # the provider reported no usage, so it was worked out from the text
    system: str = ""
    view: View | None = None
    until: int = 0
    question: Turn | None = None
    answer: str = ""
    error: str = ""
    meter: Meter | None = None  # while it runs
    priced_usd: float = 0  # the cost of the attempts with a known price
    first_usd: float | None = 0  # what a cached answer cost when it was given
    first_seconds: float = 0  # and how long it took
    saved: bool = False  # the thread has its answer, or what was made of it

    def summary(self) -> dict[str, Any]:
        """Its figures, without text. While it runs, they are estimates from its meter."""
        names = ("label", "model", "provider", "purpose", "outcome", "started_at", "seconds", "estimated")
        figures = {name: getattr(self, name) for name in names}
        if self.meter:
            figures |= vars(self.meter.usage()) | {"estimated": True}
        else:
            figures |= vars(self.usage or Usage(cost_usd=0))
        priced_usd = self.meter.priced_usd() if self.meter else self.priced_usd
        if figures["cost_usd"] is None and priced_usd:
            figures["priced_usd"] = priced_usd
        return figures


@dataclass
class Run:
    """The record of one tool call. It is filled in as the call goes on, and the ledger stores it."""

    tool: str
    caller: str
    id: str = field(default_factory=lambda: f"run_{secrets.token_hex(10)}")
    created_at: float = field(default_factory=time.time)
    seconds: float = 0
    status: str = "cancelled"
    thread: str | None = None
    project: str | None = None
    prompt: str = ""
    prompt_versions: dict[str, str] = field(default_factory=dict)
    sent: list[str] = field(default_factory=list)
    omitted: list[Omission] = field(default_factory=list)
    calls: list[ModelCall] = field(default_factory=list)
    reply: dict[str, Any] = field(default_factory=dict)
    noted: bool = False  # the ledger holds it as unfinished
    marked: bool = False  # the ledger has marked it as having unsaved answers
    held: bool = False  # it has holds on the budget
    refusal: RefusedError | None = None  # of a request, by the budget; the call may have gone on without it
    writing: asyncio.Lock = field(default_factory=asyncio.Lock, repr=False, compare=False)

    @property
    def unsaved(self) -> list[int]:
        """The positions in `calls` of the answers that were paid for and are not yet in the thread."""
        answers = ((position, call) for position, call in enumerate(self.calls) if call.purpose != SUMMARY_PURPOSE)
        return [position for position, call in answers if call.outcome == "ok" and not call.saved]

    @property
    def spent_usd(self) -> float:
        return sum(call.priced_usd for call in self.calls)

    def summary(self) -> dict[str, Any]:
        """Its figures without any text, for the ledger's daily log, which outlives the thread."""
        names = ("id", "tool", "caller", "created_at", "seconds", "status", "thread", "project", "prompt_versions")
        figures = {"files": len(self.sent), "calls": [call.summary() for call in self.calls]}
        return {name: getattr(self, name) for name in names} | figures

    def detail(self) -> dict[str, Any]:
        """The summary with all text. Members of a panel share entries of `questions`."""
        questions: list[Turn] = []
        calls = []
        for call in self.calls:
            if call.question and call.question not in questions:
                questions.append(call.question)
            calls.append(
                call.summary()
                | {"system": call.system, "view": call.view and call.view.to_json(), "until": call.until}
                | {"question": call.question and questions.index(call.question)}
                | {"answer": call.answer, "error": call.error}
            )
        return self.summary() | {
            "prompt": self.prompt,
            "sent": self.sent,
            "omitted": [omission._asdict() for omission in self.omitted],
            "questions": [question.to_json() for question in questions],
            "calls": calls,
            "reply": self.reply,
        }
