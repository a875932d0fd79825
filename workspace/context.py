"""The material that goes to a model with a question, and what was left out of it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from foundation.redaction import MASK
from workspace.excerpt import Excerpt, Omission
from workspace.images import Picture

LineRanges = Sequence[tuple[int, int]]  # each is the first and the last line


@dataclass(frozen=True)
class Subject:
    """The changed or named code that a question is about, as against what Confer adds to explain it."""

    excerpts: Sequence[Excerpt] = ()
    omitted: Sequence[Omission] = ()
    is_change: bool = False

    @property
    def paths(self) -> set[str]:
        """The names of its code, without any prose that came with a diff."""
        return {excerpt.path for excerpt in self.excerpts if excerpt.origin != "report"}


@dataclass(frozen=True)
class Context:
    """Excerpts and images, already masked, with a reason for everything that is missing."""

    excerpts: Sequence[Excerpt] = ()  # best first
    omitted: Sequence[Omission] = ()
    redactions: Mapping[str, int] = field(default_factory=dict)  # how many secrets were masked, by path
    guessed_encodings: Mapping[str, str] = field(default_factory=dict)  # by path
    changed: Mapping[str, LineRanges] = field(default_factory=dict)  # by absolute path, as numbered on the disk
    pictures: Sequence[Picture] = ()
    subject: Subject = field(default_factory=Subject)

    @classmethod
    def of(cls, excerpt: Excerpt, secrets: int = 0, guessed_encoding: str | None = None) -> Self:
        """One excerpt, in which so many secrets were masked."""
        return cls(
            [excerpt],
            redactions={excerpt.path: secrets} if secrets else {},
            guessed_encodings={excerpt.path: guessed_encoding} if guessed_encoding else {},
        )

    @classmethod
    def without(cls, *omitted: Omission) -> Self:
        """Nothing but omissions."""
        return cls(omitted=omitted)

    def narrowed_to(self, part: Excerpt) -> Self:
        """Only some lines of one of its files. Only the secrets that lay in those lines are counted."""
        secrets = min(self.redactions.get(part.path, 0), part.text.count(MASK))
        return self.of(part, secrets, self.guessed_encodings.get(part.path))

    def as_subject(self, *, is_change: bool = False) -> Self:
        """The same material, marked as what the question is about."""
        return replace(self, subject=Subject(self.excerpts, self.omitted, is_change and bool(self.excerpts)))

    def __add__(self, other: "Context") -> "Context":
        return combine([self, other])


def combine(contexts: Iterable[Context]) -> Context:
    """One context that holds all of these, in order."""
    parts = list(contexts)
    redactions = Counter[str]()
    for part in parts:
        redactions.update(part.redactions)
    return Context(
        excerpts=[excerpt for part in parts for excerpt in part.excerpts],
        omitted=[omission for part in parts for omission in part.omitted],
        redactions=dict(redactions),
        guessed_encodings={path: name for part in parts for path, name in part.guessed_encodings.items()},
        changed={path: ranges for part in parts for path, ranges in part.changed.items()},
        pictures=[picture for part in parts for picture in part.pictures],
        subject=Subject(
            excerpts=[excerpt for part in parts for excerpt in part.subject.excerpts],
            omitted=[omission for part in parts for omission in part.subject.omitted],
            is_change=any(part.subject.is_change for part in parts),
        ),
    )


def list_omissions(omitted: Sequence[Omission]) -> str:
    """The first few omissions with their reasons, for a message."""
    more = f"; and {len(omitted) - 5} more" if len(omitted) > 5 else ""
    return "; ".join(f"{each.path[:300]} ({each.reason})" for each in omitted[:5]) + more
