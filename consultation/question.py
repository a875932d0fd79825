"""What a tool wants to ask, and what it gets back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conversation.fitting import Fitted
from conversation.history import Seen
from providers.types import Category, Completion, Model, Workspace
from tools.arguments import Member
from workspace.excerpt import Excerpt
from workspace.files import Gathered


@dataclass
class Evidence(Gathered):
    """Material that a tool makes itself, such as a diff or a test report."""

    changed: dict[str, list[tuple[int, int]]] = field(default_factory=dict)  # absolute path: changed line ranges
    data: Mapping[str, Any] = field(default_factory=dict)  # kept with the question's turn

    @property
    def code_paths(self) -> set[str]:
        return {excerpt.path for excerpt in self.excerpts if excerpt.origin != "report"}


@dataclass(frozen=True, kw_only=True)
class Inquiry:
    prompts: Sequence[str]  # the names of the system prompt's parts
    text: str
    claims: str = ""
    blind: bool = False
    category: Category = Category.REASONING
    schema: Mapping[str, Any] | None = None
    evidence: Evidence = field(default_factory=Evidence)
    read_requests: Callable[[str], list[str]] | None = None  # for an answer whose requests for code are in a schema
    finds_code: bool = False  # the default of `auto_context`
    needs_code: bool = False  # refuse, before any spend, if there is none to show
    role: str | None = None  # for a CLI model
    workspace: Workspace | None = None  # what a CLI model may explore
    data: Mapping[str, Any] = field(default_factory=dict)  # kept with the question's turn


@dataclass(frozen=True)
class Topic:
    """What a source of context is told about a call."""

    text: str
    project: Path | None  # the repository that the call points at
    folder: Path | None  # the project, or else the plain folder given as `path`
    named: Sequence[Excerpt]
    changed: Mapping[str, Sequence[tuple[int, int]]]
    code_tokens: int  # 0 when code is not to be looked for
    cramped: Sequence[str] = ()  # named files that are too large to send whole
    dry_run: bool = False


@dataclass(frozen=True)
class Seat:
    """A member of the panel, with its model resolved."""

    label: str  # the model's name, and whatever else tells it apart from the other seats
    model: Model
    member: Member


@dataclass(frozen=True)
class Answer:
    seat: Seat
    completion: Completion
    fitted: Fitted
    asked: str  # the words of the question, with the note on what this member was not shown
    unmet: Sequence[str] = ()  # what the model asked for in the end and could not be given

    @property
    def label(self) -> str:
        return self.seat.label if self.completion.model.id == self.seat.model.id else self.completion.model.name

    @property
    def text(self) -> str:
        return self.completion.text

    @property
    def seen(self) -> Seen:
        return Seen.of(self.fitted.turns)
