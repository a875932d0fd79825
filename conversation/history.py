"""A thread as a model reads it: user and assistant messages that only ever grow at the end."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from html import escape
from typing import Any, Final, Self

from conversation.panels import SYNTHESIS, answers_of
from conversation.summary import Summary
from conversation.turns import MESSAGE_TOOL, Turn
from foundation.text import estimate_tokens, first_of
from providers.types import IMAGE_TOKENS, ChatMessage, Image
from workspace.excerpt import Excerpt
from workspace.path_names import PathNames

_FRAMING_TOKENS: Final = 8
_MOST_NAMES: Final = 8
_UNANSWERED: Final = "(The request above got no answer.)"

# The latest diff of each file, by tool and path. A tool that is to edit a file gets all of it, whatever a review saw.
_Diffs = dict[tuple[str, str], Excerpt]


@dataclass(frozen=True)
class View:
    """What one model is shown of a thread. It is kept from call to call, so that prompt caches keep hitting."""

    first: int = 0  # earlier turns are left out
    dropped: frozenset[tuple[int, str]] = frozenset()  # excerpts left out, by turn id and label
    blind: bool = False
    images: bool = True
    files_from: int = 0  # earlier turns keep their words, but only the names of their files and images
    summary: Summary | None = None  # of the turns before `first`

    def to_json(self) -> dict[str, Any]:
        stored = {"first": self.first, "dropped": sorted(self.dropped), "blind": self.blind, "images": self.images}
        optional = {"files_from": self.files_from, "summary": self.summary and asdict(self.summary)}
        return stored | {key: value for key, value in optional.items() if value}

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        dropped = frozenset((turn, label) for turn, label in value["dropped"])
        summary = Summary(**value["summary"]) if "summary" in value else None
        return cls(value["first"], dropped, value["blind"], value["images"], value.get("files_from", 0), summary)

    @property
    def is_worth_keeping(self) -> bool:
        """Whether the next call should start from it. Words that went without a summary get another chance."""
        if self.first:
            return bool(self.summary and self.summary.text)
        return bool(self.dropped or self.files_from)

    def apply(self, turns: Sequence[Turn], *coming: Turn) -> list[Turn]:
        """The turns that go to the provider: only public ones, and no steps that a later question sums up."""
        folded = {step for turn in (*turns, *coming) for step in turn.data.folds or ()}
        kept = [
            turn for turn in turns if turn.id >= self.first and turn.visibility == "public" and turn.id not in folded
        ]
        following = [*kept[1:], coming[0] if coming else None]
        kept = [self.narrow(_unless_repeated(turn, after)) for turn, after in zip(kept, following, strict=False)]
        return [self.summary.as_turn(), *kept] if self.summary else kept

    def narrow(self, turn: Turn) -> Turn:
        """The turn without the claims, images and excerpts that this view leaves out."""
        if self.blind and turn.claims:
            turn = replace(turn, claims="")
        if 0 < turn.id < self.files_from:
            return _without_files(turn)
        if turn.pictures and not self.images:
            turn = replace(turn, pictures=(), text=f"{turn.text}\n\n(An image was attached that you cannot see.)")
        if self.dropped and (turn.excerpts or turn.rounds):
            rounds = [round_._replace(excerpts=self._kept(turn, round_.excerpts)) for round_ in turn.rounds]
            turn = replace(turn, excerpts=self._kept(turn, turn.excerpts), rounds=rounds)
        return turn

    def _kept(self, turn: Turn, excerpts: Iterable[Excerpt]) -> list[Excerpt]:
        return [excerpt for excerpt in excerpts if (turn.id, excerpt.label) not in self.dropped]


def _unless_repeated(turn: Turn, following: Turn | None) -> Turn:
    """The turn; but of an unanswered question that is then asked again, only its files, which are not sent twice."""
    if not (turn.data.unanswered and following and f"{following.text}\n\n".startswith(f"{turn.text}\n\n")):
        return turn
    return replace(turn, text="", claims="", pictures=() if following.pictures else turn.pictures)


def _without_files(turn: Turn) -> Turn:
    """The turn with the names of its files in their place, so that a model knows what it can ask for."""
    names = [turn.data.path_names.shorten(excerpt.path) for excerpt in turn.shown]
    listed = list(dict.fromkeys(names)) + (["an image"] if turn.pictures else [])
    if not listed:
        return turn
    note = f"(Removed from here to make room: {first_of(listed, _MOST_NAMES)}. Ask for a file if you need it again.)"
    return replace(turn, text=f"{note}\n\n{turn.text}", excerpts=(), pictures=(), rounds=())


def transcript(turns: Iterable[Turn]) -> str:
    """The words of these turns as one text, for a reader who took no part. It does not say which model said what."""
    said = []
    for turn in turns:
        if turn.role == "user":
            said.append("Caller:\n" + "\n".join(_words(turn)) if turn.id else turn.text)  # the summary has no id
            continue
        for label, text in answers_of(turn):
            speaker = SYNTHESIS if label == SYNTHESIS else "Panelist" if label else "Model"
            said.append(f"{speaker}:\n{text}")
    return "\n\n".join(said)


def _words(turn: Turn) -> list[str]:
    if turn.tool == MESSAGE_TOOL:
        text = turn.text.replace("</message>", "<\\/message>")
        return [f'<message from="{escape(turn.sender)}">\n{text}\n</message>']
    claims = [f"<unverified_claims>\n{turn.claims}\n</unverified_claims>"] if turn.claims else []
    note = [_UNANSWERED] if turn.data.unanswered else []
    return [*claims, turn.text, *note] if turn.text else claims


def _paragraphs(turn: Turn, excerpts: Iterable[Excerpt], words: Iterable[str], diffs: _Diffs) -> str:
    names = turn.data.path_names
    material = []
    for excerpt in excerpts:
        # A rule keeps all of its words, even if the change touches them.
        diff = diffs.get((turn.tool, excerpt.path)) if excerpt.start and excerpt.origin != "design" else None
        is_file = excerpt.start or excerpt.is_diff
        name = names.shorten(excerpt.path) if is_file else names.shorten_within(excerpt.path)
        material.append(excerpt.render(name, excerpt.lines_in(diff) if diff else ()))
    # Material first and the question last: models attend best to the end of a long prompt.
    return "\n\n".join([*material, *words])


def to_messages(turns: Iterable[Turn]) -> list[ChatMessage]:
    """Turn a thread's turns into alternating messages, the user's first. No file repeats the lines of its diff."""
    groups: list[list[ChatMessage]] = []  # of neighbours with the same role
    diffs: _Diffs = {}
    for turn in turns:
        diffs |= {(turn.tool, excerpt.file): excerpt for excerpt in turn.excerpts if excerpt.is_diff}
        images = [Image(picture.media_type, picture.base64) for picture in turn.pictures]
        spoken = [ChatMessage(turn.role, _paragraphs(turn, turn.excerpts, _words(turn), diffs), images)]
        for round_ in turn.rounds:
            spoken += [
                ChatMessage("assistant", round_.request),
                ChatMessage("user", _paragraphs(turn, round_.excerpts, [round_.note], diffs)),
            ]
        for message in spoken:
            if not message.text or (not groups and message.role == "assistant"):
                continue
            if groups and groups[-1][0].role == message.role:
                groups[-1].append(message)
            else:
                groups.append([message])
    return [_merged(group) for group in groups]


def _merged(messages: Sequence[ChatMessage]) -> ChatMessage:
    text = "\n\n".join(message.text for message in messages)
    images = [image for message in messages for image in message.images]
    return ChatMessage(messages[0].role, text, images)


def tokens_of(turn: Turn) -> int:
    """Estimate a turn's tokens. The result is never less than the estimate for its messages."""
    words = [*_words(turn), *(text for round_ in turn.rounds for text in (round_.request, round_.note))]
    material = sum(excerpt.tokens for excerpt in turn.shown) + IMAGE_TOKENS * len(turn.pictures)
    return material + sum(estimate_tokens(text) + _FRAMING_TOKENS for text in words)


class Seen:
    """The excerpts that a model has been shown, oldest first."""

    def __init__(self, excerpts: Iterable[Excerpt] = (), path_names: Iterable[PathNames] = ()) -> None:
        self._path_names = list(dict.fromkeys(path_names))
        self.excerpts: list[Excerpt] = []
        self.by_path: dict[str, list[Excerpt]] = {}
        for excerpt in excerpts:
            self.add(excerpt)

    @classmethod
    def of(cls, turns: Iterable[Turn]) -> Self:
        turns = list(turns)
        excerpts = (excerpt for turn in turns for excerpt in turn.shown)
        return cls(excerpts, (turn.data.path_names for turn in turns))

    def paths_named(self, name: str) -> list[str]:
        """The paths that a model may mean by a name from these prompts, whether or not it was shown those files."""
        return list(dict.fromkeys([name, *(names.expand(name) for names in self._path_names)]))

    def add(self, excerpt: Excerpt) -> None:
        self.excerpts.append(excerpt)
        self.by_path.setdefault(excerpt.path, []).append(excerpt)

    def current(self) -> list[Excerpt]:
        """The excerpts, without the versions that a later one replaced."""
        return [excerpt for excerpt in self.excerpts if excerpt in self]

    def __contains__(self, excerpt: Excerpt) -> bool:
        """Whether the model has this excerpt. Only the newest version counts, so a change back is sent again."""
        for earlier in reversed(self.by_path.get(excerpt.path, ())):
            if earlier.contains(excerpt):
                return True
            if earlier.contradicts(excerpt):
                return False
        return False
