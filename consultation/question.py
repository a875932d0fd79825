"""What a tool wants to ask: the first value of the pipeline."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from conf.settings import ThinkingMode
from consultation.resources import Resources
from conversation.caller import Caller
from conversation.threads import Thread
from conversation.turn_data import TurnData
from conversation.turns import Turn
from providers.types import Category, CliWorkspace
from workspace.context import Context
from workspace.file_access import FileAccess
from workspace.git.sides import Revision
from workspace.project import Project
from workspace.screening.scope import ReviewScope

Stance = Literal["for", "against", "neutral"]
# Further material about the context gathered so far. The last argument takes warnings.
NoteSource = Callable[["Question", Context, Resources, Callable[[str], None]], Awaitable[Context]]


@dataclass(frozen=True)
class Asker:
    """Who is asking, through which tool, and on which thread."""

    tool: str
    caller: Caller
    thread: Thread
    access: FileAccess
    may_run_programs: bool

    def turn(self, text: str, data: TurnData | None = None, *, claims: str = "") -> Turn:
        """A turn in which the caller says this."""
        return Turn("user", text, self.tool, self.caller.name, self.caller.kind, claims=claims, data=data or TurnData())


@dataclass(frozen=True)
class Invitation:
    """A member of the panel as the caller named it, before the name is resolved to a model."""

    model: str
    stance: Stance = "neutral"
    stance_prompt: str = ""


class InlineText(NamedTuple):
    """A file whose content came with the call."""

    path: str
    content: str


class LastGood(NamedTuple):
    """The version in which the code still worked, and the one in which it does not."""

    name: str  # as the caller gave it
    commit: str
    head: str


@dataclass(frozen=True, kw_only=True)
class Question:
    """All that is needed to consult one model or a panel. Its texts are not masked yet."""

    asker: Asker
    project: Project
    prompts: Sequence[str]  # the names of the system prompt's parts
    text: str
    claims: str = ""  # the caller's own findings
    blind: bool = False  # withhold those
    data: TurnData = field(default_factory=TurnData)  # kept with the question's turn
    dry_run: bool = False

    # What goes with it
    files: Sequence[str] = ()
    inline_files: Sequence[InlineText] = ()
    images: Sequence[str] = ()
    evidence: Context = field(default_factory=Context)  # what the tool made itself, such as a diff or a test report
    revision: Revision = field(default_factory=Revision)  # of that diff
    last_good: LastGood | None = None  # brings the commits since then
    scope: ReviewScope | None = None  # of a review, which passes over the files that need none
    adds_context: bool = True  # False sends only what was named
    finds_code: bool = False  # search the project for related code
    code_tokens: int = 0  # the room for code that Confer finds, and again for each round of code that a model asks for
    find_notes: NoteSource | None = None  # for a review, what was dismissed in its files
    needs_code: bool = False  # refuse, before any spend, if there is none to show

    # Who is asked, and how
    model: str | None = None
    panel: Sequence[Invitation] = ()  # takes the place of `model`
    category: Category = Category.REASONING  # what `auto` picks for
    thinking_mode: ThinkingMode | None = None
    temperature: float | None = None
    schema: Mapping[str, Any] | None = None
    read_requests: Callable[[str], list[str]] | None = None  # finds the requests for code in an answer of that schema
    purpose: str = "answer"  # what the run calls its requests
    role: str | None = None  # for a CLI model
    workspace: CliWorkspace | None = None  # what a CLI model may explore
