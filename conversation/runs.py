"""The record of one tool call that consulted models: who was shown what, and what it cost."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from conversation.history import View
from conversation.turns import Turn
from providers.types import Usage
from workspace.excerpt import Omission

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
    so_far: Callable[[], Usage] | None = None  # while it runs: what it would be billed if it ended now

    def summary(self) -> dict[str, Any]:
        names = ("label", "model", "provider", "purpose", "outcome", "started_at", "seconds", "estimated")
        spent = vars(self.so_far()) | {"estimated": True} if self.so_far else vars(self.usage or Usage(cost_usd=0))
        return {name: getattr(self, name) for name in names} | spent


@dataclass
class Run:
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

    @property
    def spent_usd(self) -> float:
        return sum(call.usage.cost_usd or 0 for call in self.calls if call.usage)

    def summary(self) -> dict[str, Any]:
        """Figures only, no text: this outlives the thread."""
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
