"""One model's prompt: the thread, the context and the question, fitted to its window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from conf.settings import ThinkingMode
from consultation.naming import describe_names
from consultation.panel import Panelist
from consultation.question import Question
from conversation.fitting import Fitted, fit
from conversation.history import View, to_messages
from conversation.summary import Summary
from conversation.threads import Thread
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

    def with_summary(self, summary: Summary) -> Self:
        """The same prompt, with the text of the summary that it kept room for."""
        history = [summary.as_turn(), *self.fitted.history[1:]]
        view = replace(self.fitted.view, summary=summary)
        fitted = replace(self.fitted, view=view, history=history, unwritten_tokens=0)
        return replace(self, fitted=fitted, prompt=replace(self.prompt, messages=to_messages(fitted.turns)))


@dataclass(frozen=True)
class SoFar:
    """What has happened in a call since a member's first prompt was drafted."""

    rounds: Sequence[Round] = ()
    view: View | None = None  # of its last prompt
    summaries: Sequence[Summary] = ()  # that the thread's turns do not hold


async def draft_prompt(
    prepared: PreparedQuestion, panelist: Panelist, model: Model, off_loop: Workers, so_far: SoFar | None = None
) -> Draft:
    """Build a member's prompt for its model, or for a fallback. Raises InputError if too little of it fits."""
    turns = (*prepared.question.asker.thread.turns, prepared.turn)
    size = sum(len(turn.text) + sum(len(excerpt.text) for excerpt in turn.shown) for turn in turns)
    if size > _HEAVY_CHARS:
        return await off_loop(_draft, prepared, panelist, model, so_far or SoFar())
    return _draft(prepared, panelist, model, so_far or SoFar())


def draft_apart(
    model: Model, system: str, turn: Turn, thinking_mode: ThinkingMode | None, schema: Mapping[str, Any] | None = None
) -> Draft:
    """Build the prompt of a question that stands apart from the thread. Raises InputError if its words do not fit."""
    fitted = fit([], turn, View(images=model.supports_images), model.input_tokens - estimate_tokens(system))
    return Draft(model, Prompt(system, to_messages(fitted.turns), thinking_mode, schema=schema), fitted, turn.text)


def _last_view(thread: Thread, model: Model, *, is_blind: bool) -> View:
    """What a model was last shown of the thread, if it can go on from there."""
    stored = thread.latest(lambda data: data.views.get(model.id))
    view = View.from_json(stored) if stored else View()
    if not view.is_worth_keeping or (is_blind and view.summary and view.summary.has_claims):
        view = View()
    return replace(view, blind=is_blind, images=model.supports_images)


def _draft(prepared: PreparedQuestion, panelist: Panelist, model: Model, so_far: SoFar) -> Draft:
    question = prepared.question
    thread = question.asker.thread
    stance = panelist.invitation
    system = "\n\n".join(filter(None, [prepared.system, _STANCES[stance.stance], stance.stance_prompt]))
    view = so_far.view or _last_view(thread, model, is_blind=question.blind)
    budget = model.input_tokens - estimate_tokens(system)
    fitted, text = _fit_with_note(prepared, so_far, view, budget)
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


def _fit_with_note(prepared: PreparedQuestion, so_far: SoFar, view: View, budget: int) -> tuple[Fitted, str]:
    """Fit a question that ends by saying what it holds and lacks. Those words take room too, so this may repeat."""
    asker = prepared.question.asker
    turn = replace(prepared.turn, rounds=so_far.rounds)
    unasked = _sent_again_unasked(prepared)
    names = prepared.path_names
    about_names = describe_names(prepared.question, names)
    too_large: list[Excerpt] = []
    while True:
        note = redact(_describe(prepared.context.subject, too_large, budget, names), asker.access.secrets)[0]
        text = "\n\n".join(filter(None, (turn.text, about_names, note)))
        cut = set(map(id, too_large))
        excerpts = [excerpt for excerpt in turn.excerpts if id(excerpt) not in cut]
        asked = replace(turn, text=text, excerpts=excerpts)
        fitted = fit(asker.thread.turns, asked, view, budget, summaries=so_far.summaries, unasked=unasked)
        if not fitted.too_large:
            return replace(fitted, too_large=too_large), text
        too_large += fitted.too_large


def _sent_again_unasked(prepared: PreparedQuestion) -> set[str]:
    """The files that come only because they changed since an earlier turn. A review answers for those too."""
    if prepared.question.scope:
        return set()
    files = {excerpt.path for excerpt in prepared.context.excerpts if excerpt.origin in ("named", "requested")}
    return files - prepared.context.subject.paths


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
