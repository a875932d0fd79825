"""The code that a question is about, and the words that tell a model which of it the prompt holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from foundation.text import first_of
from workspace.excerpt import Cause, Excerpt, Omission

_MOST_SHOWN = 100
_MOST_LACKING = 30
_WHY = {
    Cause.UNAVAILABLE: "unreadable or too large",
    Cause.NOT_FOUND: "not found",
    Cause.OUTSIDE_ROOTS: "off limits",
    Cause.NO_ROOM: "no room in this prompt",
    Cause.CREDENTIAL: "credential files",
    Cause.NOT_SOURCE: "not source",
}


@dataclass(frozen=True)
class Subject:
    """The changed or named code, as against the context that Confer adds."""

    excerpts: Sequence[Excerpt] = ()
    omitted: Sequence[Omission] = ()
    is_change: bool = False

    def describe(self, too_large: Sequence[Excerpt]) -> str:
        """Tell a model what it has and lacks, given the excerpts that its prompt had no room for."""
        cut = dict.fromkeys(excerpt.label for excerpt in too_large)
        lines = []
        if self.is_change:  # the thread may also hold an earlier state of it
            shown = [excerpt.label for excerpt in self.excerpts if excerpt.label not in cut]
            lines.append(f"Under review: {first_of(shown, _MOST_SHOWN)}")
        lacking = {Cause.NO_ROOM: list(cut)} if cut else {}
        for omission in self.omitted:
            lacking.setdefault(omission.cause, []).append(omission.path)
        lines += [f"Not shown ({_WHY[cause]}): {first_of(paths, _MOST_LACKING)}" for cause, paths in lacking.items()]
        return "\n".join(lines)
