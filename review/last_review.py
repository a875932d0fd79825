"""What a thread remembers of a tool's last review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from consultation.panel import panel_of
from consultation.question import Invitation, Question
from conversation.history import Seen
from conversation.turns import Turn
from review.finding import Finding
from review.review import Review, stored_review


@dataclass(frozen=True, kw_only=True)
class ReviewProgress:
    """How far a review got, and on what terms. It is stored with the answer."""

    models: Sequence[str]
    focus: str = ""  # a digest of the options that say what to look for
    base: str = ""  # the commit that a change was compared with
    head: str = ""
    request: str = ""  # what the caller has asked for, in this review and those before it
    files: Sequence[str] = ()  # those that were read whole, by this review or, unchanged, by one before it
    missed: Mapping[str, Sequence[int]] = field(default_factory=dict)  # of others, the unread sections' first lines
    lacks_last_pass: bool = False

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        return cls(**value)


@dataclass(frozen=True)
class LastReview:
    """A tool's last review on a thread in which someone gave a judgement."""

    turn: Turn
    review: Review
    findings: Sequence[Finding]  # all that are open, those of earlier reviews included
    code: Seen  # what the thread held by then
    progress: ReviewProgress | None  # None in a thread of store format 1


def last_review(question: Question) -> LastReview | None:
    """The review that this question follows up, if there is one."""
    turns = question.asker.thread.turns
    reviews = (turn for turn in reversed(turns) if turn.tool == question.asker.tool and turn.data.findings is not None)
    turn = next(reviews, None)
    if turn is None:
        return None
    review = stored_review(turn) or Review()
    # A finding is remembered in brief. The stored review has the whole of those that it showed.
    shown = {finding.identity: finding for finding in (*review.findings, *review.set_aside)}
    remembered = map(Finding.from_json, turn.data.findings or ())
    return LastReview(
        turn=turn,
        review=review,
        findings=[replace(shown.get(each.identity, each), kind=each.kind) for each in remembered],
        code=Seen.of(earlier for earlier in turns if earlier.id < turn.id),
        progress=ReviewProgress.from_json(turn.data.progress) if turn.data.progress else None,
    )


def last_panel(question: Question) -> list[Invitation]:
    """The panel of the thread's last review. A follow-up keeps it, or one model's silence would read as a fix."""
    for turn in reversed(question.asker.thread.turns):
        was_attempted = turn.tool == question.asker.tool and turn.data.unanswered
        if stored_review(turn) or (was_attempted and (turn.data.panel or turn.data.model)):
            return panel_of(turn)
    return []
