"""Fitting a thread and a new question into a model's window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from conversation.history import Seen, View, tokens_of
from conversation.turns import Turn
from foundation.errors import InputError
from workspace.excerpt import Excerpt, joined

_OPTIONAL = ("found", "design", "knowledge")


@dataclass(frozen=True)
class Fitted:
    """The history and the question as they fit one model's window, and what had to be left out."""

    view: View
    history: Sequence[Turn]
    question: Turn  # with only the excerpts that fit and that the history lacks
    repeated: Sequence[Excerpt]  # wanted, and in the history unchanged
    too_large: Sequence[Excerpt]
    tokens: int
    turns_cut: int  # by this call or an earlier one

    @property
    def turns(self) -> list[Turn]:
        return [*self.history, self.question]


def fit(turns: Sequence[Turn], question: Turn, view: View, budget: int) -> Fitted:
    """Fit a thread and a new question into `budget` tokens. Raises InputError if the bare question is too long.

    `view` is kept while everything fits. Otherwise superseded files go first, then the oldest turns. The question's
    excerpts come best first, and those that the server chose never force a cut.
    """
    turns = View().apply(turns, question)
    bare = view.narrow(replace(question, excerpts=()))
    room = budget - tokens_of(bare)
    if room < 0:
        raise InputError(
            f"The prompt and its images need about {tokens_of(bare):,} tokens, and the model has room for"
            f" {max(budget, 0):,}. Shorten it, or choose a model with a larger window."
        )
    history = view.apply(turns)
    required = [excerpt for excerpt in question.excerpts if excerpt.origin not in _OPTIONAL]
    if _size(history, required) > room:
        # A file that could not fit even beside a short history is no reason to cut that history.
        conversation = sum(tokens_of(replace(turn, excerpts=(), rounds=())) for turn in history)
        feasible, _, _ = _pack(required, Seen(), room - min(conversation, room // 4))
        if _size(history, feasible) > room:
            view = _cut(turns, view, feasible, room)
            history = view.apply(turns)
    used = sum(map(tokens_of, history))
    optional = [excerpt for excerpt in question.excerpts if excerpt.origin in _OPTIONAL]
    sent, repeated, too_large = _pack([*required, *optional], Seen.of(history), room - used)
    # Rank decided what fits; the model reads each file's parts together and in order.
    places = {path: place for place, path in enumerate(dict.fromkeys(excerpt.path for excerpt in sent))}
    asked = replace(bare, excerpts=sorted(joined(sent), key=lambda excerpt: (places[excerpt.path], excerpt.start)))
    cut = len(replace(view, first=0).apply(turns)) - len(history) if view.first else 0
    too_large = [excerpt for excerpt in too_large if excerpt.origin not in _OPTIONAL]
    return Fitted(view, history, asked, joined(repeated), too_large, used + tokens_of(asked), cut)


def _size(history: Sequence[Turn], wanted: Sequence[Excerpt]) -> int:
    """The tokens of the history, and of the wanted excerpts that it lacks."""
    seen = Seen.of(history)
    return sum(map(tokens_of, history)) + sum(excerpt.tokens for excerpt in wanted if excerpt not in seen)


def _pack(wanted: Sequence[Excerpt], seen: Seen, room: int) -> tuple[list[Excerpt], list[Excerpt], list[Excerpt]]:
    """Sort excerpts into those to send, those that the model has already seen, and those too large for the room."""
    sent: list[Excerpt] = []
    repeated: list[Excerpt] = []
    too_large: list[Excerpt] = []
    fresh = Seen()
    for excerpt in wanted:
        if excerpt in fresh:
            continue
        if excerpt in seen:
            repeated.append(excerpt)
        elif excerpt.tokens <= room:
            sent.append(excerpt)
            room -= excerpt.tokens
        else:
            too_large.append(excerpt)
            continue
        fresh.add(excerpt)
    return sent, repeated, too_large


def _cut(turns: Sequence[Turn], view: View, wanted: Sequence[Excerpt], room: int) -> View:
    """Narrow the view until the history and the wanted excerpts fit."""
    view = replace(view, dropped=view.dropped | _superseded(view.apply(turns), wanted))
    history = view.apply(turns)
    if _size(history, wanted) <= room:
        return view
    # One large step, so that the new prefix then lasts for many turns.
    target = min(room // 2, room - sum(excerpt.tokens for excerpt in wanted))
    size = sum(map(tokens_of, history))
    for index, turn in enumerate(history):
        if turn.role == "user" and size <= target:
            return _starting_at(view, turn.id)
        if turn.role == "user" and index >= len(history) - 2:
            # Rather than lose the last exchange, keep its words without its files.
            files = {(kept.id, excerpt.label) for kept in history[index:] for excerpt in kept.shown}
            words_only = _starting_at(replace(view, dropped=view.dropped | files), turn.id)
            if _size(words_only.apply(turns), wanted) <= room:
                return words_only
        size -= tokens_of(turn)
    return _starting_at(view, max((turn.id for turn in turns), default=0) + 1)


def _starting_at(view: View, first: int) -> View:
    return replace(view, first=first, dropped=frozenset(item for item in view.dropped if item[0] >= first))


def _superseded(history: Sequence[Turn], wanted: Sequence[Excerpt]) -> set[tuple[int, str]]:
    """The excerpts in the history, by turn id and label, that a later version replaces."""
    seen = Seen.of(history)
    newer = Seen(excerpt for excerpt in wanted if excerpt not in seen)
    superseded = set()
    for turn in reversed(history):
        for excerpt in turn.shown:
            if any(later.whole or later.label == excerpt.label for later in newer.by_path.get(excerpt.path, ())):
                superseded.add((turn.id, excerpt.label))
        for excerpt in turn.shown:
            newer.add(excerpt)
    return superseded
