"""One model's prompt: the thread, the context and the question, fitted to its window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from consultation.naming import describe_names
from consultation.panel import Panelist
from consultation.question import Question
from conversation.fitting import Fitted, fit
from conversation.history import View, to_messages
from conversation.turn_data import TurnData
from conversation.turns import Round, Turn
from foundation.errors import InputError
from foundation.redaction import redact
from foundation.text import estimate_tokens, first_of
from foundation.workers import Workers
from providers.types import Model, Prompt
from workspace.context import Context, Subject
from workspace.excerpt import Cause, Excerpt
from workspace.path_names import PathNames

_STANCES = {
    "for": "## Your stance\n\nMake the strongest honest case for the proposal, or for its first option.",
    "against": "## Your stance\n\nMake the strongest honest case against the proposal, or against its first option.",
    "neutral": "",
}
_WHY_NOT_SHOWN = {
    Cause.UNAVAILABLE: "unreadable or too large",
    Cause.NOT_FOUND: "not found",
    Cause.OUTSIDE_ROOTS: "off limits",
    Cause.NO_ROOM: "no room in this prompt",
    Cause.CREDENTIAL: "credential files",
    Cause.NOT_SOURCE: "not source",
    Cause.GENERATED: "generated, minified or vendored",
    Cause.RENAMED: "renamed without edits",
    Cause.EXCLUDED: "excluded by the project",
}
_MOST_SHOWN = 100
_MOST_LACKING = 30
_WINDOW_TOKENS_PER_NAME = 1000
_HEAVY_CHARS = 200_000  # beyond this, fitting would be felt on the event loop


@dataclass(frozen=True)
class PreparedQuestion:
    """A question with its panel resolved and its context gathered. All of its text is masked."""

    question: Question
    panel: Sequence[Panelist]
    context: Context
    system: str
    turn: Turn  # the question as the thread will hold it, with every excerpt that is on offer
    part: str = ""  # which of a call's several questions this is, such as "part 2 of 7"

    def label_for(self, member: str) -> str:
        """What a member's request is called in progress reports and in the run."""
        return f"{member}, {self.part}" if self.part else member

    @property
    def path_names(self) -> PathNames:
        """How its prompts name files. Any words that Confer adds to them name files in the same way."""
        return self.turn.data.path_names

    def further_turn(self, text: str, excerpts: Sequence[Excerpt], *, claims: str = "") -> Turn:
        """Another question about the same project, which calls its files by the same names."""
        turn = self.question.asker.turn(text, TurnData(path_names=self.path_names), claims=claims)
        return replace(turn, excerpts=excerpts)


@dataclass(frozen=True)
class Draft:
    """A prompt that is ready to send, and how it was made."""

    model: Model
    prompt: Prompt
    fitted: Fitted
    text: str  # the words of the question, with the note on what this model is not shown
    last_turn: int | None = None  # the id of the thread's last turn; None for a question that stands apart from it


async def draft_prompt(
    prepared: PreparedQuestion, panelist: Panelist, model: Model, off_loop: Workers, rounds: Sequence[Round] = ()
) -> Draft:
    """Build a member's prompt for its model, or for a fallback. Raises InputError if too little of it fits."""
    turns = (*prepared.question.asker.thread.turns, prepared.turn)
    size = sum(len(turn.text) + sum(len(excerpt.text) for excerpt in turn.shown) for turn in turns)
    if size > _HEAVY_CHARS:
        return await off_loop(_draft, prepared, panelist, model, rounds)
    return _draft(prepared, panelist, model, rounds)


def _draft(prepared: PreparedQuestion, panelist: Panelist, model: Model, rounds: Sequence[Round]) -> Draft:
    question = prepared.question
    thread = question.asker.thread
    stance = panelist.invitation
    system = "\n\n".join(filter(None, [prepared.system, _STANCES[stance.stance], stance.stance_prompt]))
    stored_view = thread.latest(lambda data: data.views.get(model.id))
    view = View.from_json(stored_view) if stored_view else View()
    view = replace(view, blind=question.blind, images=model.supports_images)
    budget = model.input_tokens - estimate_tokens(system)
    fitted, text = _fit_with_note(prepared, replace(prepared.turn, rounds=rounds), view, budget)
    _require_some_file(prepared.context.subject, fitted, model, budget)
    prompt = Prompt(
        system,
        to_messages(fitted.turns),
        question.thinking_mode,
        question.temperature,
        question.schema,
        thread.id,
        question.project.working_folder,
        question.role,
        workspace=question.workspace,
    )
    return Draft(model, prompt, fitted, text, last_turn=thread.turns[-1].id if thread.turns else 0)


def _fit_with_note(prepared: PreparedQuestion, turn: Turn, view: View, budget: int) -> tuple[Fitted, str]:
    """Fit a question that ends by saying what it holds and lacks. Those words take room too, so this may repeat."""
    asker = prepared.question.asker
    names = prepared.path_names
    about_names = describe_names(prepared.question, names)
    too_large: list[Excerpt] = []
    while True:
        note = redact(_describe(prepared.context.subject, too_large, budget, names), asker.access.secrets)[0]
        text = "\n\n".join(filter(None, (turn.text, about_names, note)))
        cut = set(map(id, too_large))
        excerpts = [excerpt for excerpt in turn.excerpts if id(excerpt) not in cut]
        fitted = fit(asker.thread.turns, replace(turn, text=text, excerpts=excerpts), view, budget)
        if not fitted.too_large:
            return replace(fitted, too_large=too_large), text
        too_large += fitted.too_large


def _describe(subject: Subject, too_large: Sequence[Excerpt], budget: int, names: PathNames) -> str:
    """Tell a model which of the subject it has and lacks, given the excerpts that its prompt had no room for."""
    cut = dict.fromkeys(excerpt.label for excerpt in too_large)
    lines = []
    if subject.is_change:  # the thread may also hold an earlier state of it
        shown = [names.shorten(excerpt.label) for excerpt in subject.excerpts if excerpt.label not in cut]
        lines.append(f"Under review: {first_of(shown, _MOST_SHOWN)}")
    lacking = {Cause.NO_ROOM: list(map(names.shorten, cut))} if cut else {}
    for omission in subject.omitted:
        lacking.setdefault(omission.cause, []).append(names.shorten(omission.path))
    # In a small window, the names of what is missing must not crowd out what could be shown.
    most = max(1, min(_MOST_LACKING, budget // _WINDOW_TOKENS_PER_NAME))
    lines += [f"Not shown ({_WHY_NOT_SHOWN[cause]}): {first_of(paths, most)}" for cause, paths in lacking.items()]
    return "\n".join(lines)


def _require_some_file(subject: Subject, fitted: Fitted, model: Model, budget: int) -> None:
    shown = (excerpt.path for excerpt in (*fitted.question.excerpts, *fitted.repeated))
    if subject.paths and subject.paths.isdisjoint(shown):
        smallest = min(fitted.too_large, key=lambda excerpt: excerpt.tokens)
        raise InputError(
            f"None of the files fits the window of {model.name}: of its {model.input_tokens:,} tokens, the rest of"
            f" the prompt leaves about {max(budget - fitted.tokens, 0):,}, and {smallest.label} alone needs"
            f" {smallest.tokens:,}. Name a range, as path:10-80, or a larger model.",
            code="FILES_TOO_LARGE",
        )
