"""Fitting a thread and a new question into a model's window."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from conversation.history import Seen, View, tokens_of
from conversation.summary import Summary, quote_caller
from conversation.turns import Turn
from foundation.errors import InputError
from workspace.excerpt import Excerpt, joined

_OPTIONAL = ("found", "design", "knowledge", "history", "search")
_SUMMARY_SHARE = 6  # a summary takes at most one part in so many of the window
_LONGEST_SUMMARY = 6000  # tokens, with its quotes
_SHORTEST_SUMMARY = 200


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
    unwritten_tokens: int = 0  # the room that is kept for the text of a new summary, which a model has yet to write

    @property
    def turns(self) -> list[Turn]:
        return [*self.history, self.question]


def fit(
    turns: Sequence[Turn],
    question: Turn,
    view: View,
    budget: int,
    *,
    summaries: Sequence[Summary] = (),
    unasked: Container[str] = (),
) -> Fitted:
    """Fit a thread and a new question into `budget` tokens. Raises InputError if the bare question is too long.

    `view` is kept while everything fits. Otherwise superseded files go first, then the other files of earlier turns,
    and only then the oldest words, for which one of the thread's summaries or of `summaries` stands, or a new one.
    The question's excerpts come best first. Those that the server chose, or whose path is `unasked`, cost no words.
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
    optional = [excerpt for excerpt in question.excerpts if excerpt.origin in _OPTIONAL]
    # Code that a model asked for takes the place of old files, not of what it has just been shown.
    wanted = [*required, *optional] if question.rounds else required
    unwritten = 0
    if _size(history, wanted) > room:
        # A file that could not fit even beside a short history is no reason to cut that history.
        words = _tokens(_words_only(turns, view).apply(turns))
        feasible, _, _ = _pack(wanted, Seen(), room - min(words, room // 4))
        if _size(history, feasible) > room:
            view = _drop_files(turns, view, feasible, room)
            history = view.apply(turns)
        asked_for = [each for each in feasible if each.origin not in _OPTIONAL and each.path not in unasked]
        if _size(history, asked_for) > room:
            known = usable_summaries(turns, view, summaries)
            view, unwritten = _drop_words(turns, view, known, room - sum(each.tokens for each in asked_for), budget)
            history = view.apply(turns)
    used = _tokens(history) + unwritten
    sent, repeated, too_large = _pack([*required, *optional], Seen.of(history), room - used)
    # Rank decided what fits; the model reads each file's parts together and in order.
    places = {path: place for place, path in enumerate(dict.fromkeys(excerpt.path for excerpt in sent))}
    asked = replace(bare, excerpts=sorted(joined(sent), key=lambda excerpt: (places[excerpt.path], excerpt.start)))
    cut = sum(turn.id < view.first for turn in turns)
    too_large = [excerpt for excerpt in too_large if excerpt.origin not in _OPTIONAL]
    return Fitted(view, history, asked, joined(repeated), too_large, used + tokens_of(asked), cut, unwritten)


def usable_summaries(turns: Sequence[Turn], view: View, further: Sequence[Summary]) -> list[Summary]:
    """The summaries that were written for any model on the thread, and `further` ones, if this view may show them."""
    stored = (View.from_json(each).summary for turn in turns for each in turn.data.views.values())
    distinct = dict.fromkeys([*filter(None, stored), *further])
    return [summary for summary in distinct if not (view.blind and summary.has_claims)]


def _tokens(history: Sequence[Turn]) -> int:
    return sum(map(tokens_of, history))


def _size(history: Sequence[Turn], wanted: Sequence[Excerpt]) -> int:
    """The tokens of the history, and of the wanted excerpts that it lacks."""
    seen = Seen.of(history)
    return _tokens(history) + sum(excerpt.tokens for excerpt in wanted if excerpt not in seen)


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


def _drop_files(turns: Sequence[Turn], view: View, wanted: Sequence[Excerpt], room: int) -> View:
    """Leave out earlier files until the history and the wanted excerpts fit, or none is left."""
    view = replace(view, dropped=view.dropped | _superseded(view.apply(turns), wanted))
    history = view.apply(turns)
    if _size(history, wanted) <= room:
        return view
    # One large step, so that the new prefix then lasts for many turns.
    target = min(room // 2, room - sum(excerpt.tokens for excerpt in wanted))
    size = _tokens(history)
    words_only = _words_only(turns, view)
    for whole, bare in zip(history, words_only.apply(turns), strict=True):
        if size <= target:
            return _with_files_from(view, whole.id)
        size -= tokens_of(whole) - tokens_of(bare)
    return words_only


def _words_only(turns: Sequence[Turn], view: View) -> View:
    last = max((turn.id for turn in turns if turn.shown or turn.pictures), default=None)
    return view if last is None else _with_files_from(view, last + 1)


def _with_files_from(view: View, first: int) -> View:
    dropped = frozenset(item for item in view.dropped if item[0] >= first)
    return replace(view, files_from=max(view.files_from, first), dropped=dropped)


def _drop_words(
    turns: Sequence[Turn], view: View, known: Sequence[Summary], room: int, budget: int
) -> tuple[View, int]:
    """Put a summary in place of the oldest turns. Also returns the tokens that are kept for its text, if it is new."""
    allowance = min(budget // _SUMMARY_SHARE, _LONGEST_SUMMARY, room)
    history = replace(view, first=0, summary=None).apply(turns)
    if allowance < _SHORTEST_SUMMARY:
        return replace(view, first=_first_kept(history, room, room), summary=None), 0
    first = _first_kept(history, min(budget // 2, room) - allowance, room - allowance)
    # One that is paid for will do, unless it was made for a much smaller window.
    furthest = max(first, _first_kept(history, room // 8, room - allowance))
    for summary in sorted(known, key=lambda each: (each.until, -len(each.text))):
        reused = replace(view, first=summary.until, summary=summary)
        if summary.until <= furthest and _tokens(reused.apply(turns)) <= room:
            return reused, 0
    earlier = [turn for turn in turns if turn.id < first]
    has_claims = not view.blind and any(turn.claims for turn in earlier)
    summary = Summary(first, quote_caller(earlier, allowance // 3), has_claims=has_claims)
    return replace(view, first=first, summary=summary), allowance - tokens_of(summary.as_turn()) - 1


def _first_kept(history: Sequence[Turn], target: int, most: int) -> int:
    """The id of the question from which the history is within `target` tokens. The last exchange may take `most`."""
    size = _tokens(history)
    for index, turn in enumerate(history):
        if turn.role == "user" and size <= (most if index >= len(history) - 2 else target):
            return turn.id
        size -= tokens_of(turn)
    return max((turn.id for turn in history), default=0) + 1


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
