"""What a turn keeps beside its words, and the keys under which that is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self

from workspace.path_names import PathNames

# A value that belongs to a layer above, which reads and writes it by a type of its own.
JsonObject = Mapping[str, Any]

_VIEW_PREFIX = "view:"


class AnswerSpan(NamedTuple):
    """Where one member's answer lies in the text of a panel's turn."""

    label: str
    start: int
    end: int


@dataclass(frozen=True)
class TurnData:
    """What a turn records beside its words. Each kind of turn sets a few fields, and None means absent.

    The fields' names are the stored keys, so they must not change.
    """

    # Of a question, or a workflow's step
    folder: str | None = None  # where the call's relative paths start
    path_names: PathNames = field(default_factory=PathNames)  # how its prompt names files
    step: JsonObject | None = None  # the step's arguments
    closes: bool | None = None  # whether the step ended its workflow; None if a model was asked
    options: JsonObject | None = None  # the arguments that a later call of the tool inherits
    folds: Sequence[int] | None = None  # the ids of the steps that this turn sums up and replaces
    own_change: bool | None = None  # whether a review took the uncommitted change for its subject
    unanswered: Literal["failed", "cancelled"] | None = None  # how its call ended, if no answer follows it

    # Of an answer. An unanswered question has `run`, `model` and `panel` too
    run: str | None = None
    model: str | None = None  # the id of the model that was asked, unless it was a panel
    answers: Sequence[AnswerSpan] | None = None
    views: Mapping[str, JsonObject] = field(default_factory=dict)  # what each model is shown of the thread, by its id
    review: JsonObject | None = None
    findings: Sequence[JsonObject] | None = None  # those that a follow-up review is compared with
    progress: JsonObject | None = None  # what that review read, so that a follow-up need not
    consensus: JsonObject | None = None
    panel: Sequence[JsonObject] | None = None  # the members of a consensus, or of a review's panel

    # Of an agent's message
    verbatim: str | None = None  # the words as written, if secrets were masked in the turn's text
    metadata: JsonObject | None = None
    parent: int | None = None

    @property
    def is_recorded_step(self) -> bool:
        """Whether this is a workflow's step for which no model was asked."""
        return self.closes is not None

    def to_json(self) -> dict[str, Any]:
        """The stored form: the fields that are set, with each view under a key of its own."""
        stored = {name: value for name, value in vars(self).items() if value is not None}
        del stored["views"], stored["path_names"]
        if any(self.path_names):
            stored["path_names"] = self.path_names._asdict()
        if self.answers is not None:
            stored["answers"] = [list(span) for span in self.answers]
        return stored | {_VIEW_PREFIX + model: view for model, view in self.views.items()}

    @classmethod
    def from_json(cls, value: JsonObject) -> Self:
        """Read the stored form, ignoring keys that are not known."""
        known = {name: item for name, item in value.items() if name in _NAMES}
        if "path_names" in known:
            known["path_names"] = PathNames(**known["path_names"])
        if "answers" in known:
            known["answers"] = [AnswerSpan(*span) for span in known["answers"]]
        views = {key.removeprefix(_VIEW_PREFIX): view for key, view in value.items() if key.startswith(_VIEW_PREFIX)}
        return cls(**known, views=views)


_NAMES = frozenset(each.name for each in fields(TurnData)) - {"views"}
