"""How much of the changed or named code a review really read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from conversation.history import Seen
from workspace.context import Subject
from workspace.excerpt import Excerpt, Omission
from workspace.reading import is_lock_file

LAST_PASS = "the last pass across parts"  # stands for a path among those that were not reviewed
_MOST_LISTED = 500


@dataclass(frozen=True)
class Coverage:
    """How many files a review read, and why it did not read the others."""

    reviewed: int = 0
    unreviewed: Sequence[Omission] = ()
    unlisted: int = 0  # further ones, of which a reply gave only the count

    def to_json(self) -> dict[str, Any]:
        listed = [{"path": each.path, "reason": each.reason} for each in self.unreviewed[:_MOST_LISTED]]
        rest = len(self.unreviewed) - len(listed) + self.unlisted
        counted = [{"path": f"{rest} more", "reason": "too many to list", "count": rest}] if rest else []
        return {"reviewed": self.reviewed, "unreviewed": [*listed, *counted]}

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        entries = value["unreviewed"]
        listed = [Omission(each["path"], each["reason"]) for each in entries if "count" not in each]
        return cls(value["reviewed"], listed, sum(each.get("count", 0) for each in entries))


@dataclass(frozen=True)
class Reader:
    """A member of the panel, and the code that its prompt held."""

    label: str
    seen: Seen
    shortcoming: str | None = None  # why its answer is no judgement, such as "failed"


def measure_coverage(subject: Subject, readers: Sequence[Reader]) -> Coverage:
    """A file is reviewed if each of its excerpts was shown to some member that gave a judgement."""
    unreviewed = {omission.path: omission for omission in subject.omitted if omission.is_gap}
    unread = set()
    for excerpt in subject.excerpts:
        if reason := why_unread(excerpt, readers):
            unread.add(excerpt.file)
            if not is_lock_file(Path(excerpt.file)):  # one that merely lies in a named folder
                unreviewed.setdefault(excerpt.file, Omission(excerpt.file, reason))
    files = {excerpt.file for excerpt in subject.excerpts if excerpt.origin != "report"}
    return Coverage(len(files - unread - unreviewed.keys()), list(unreviewed.values()))


def why_unread(excerpt: Excerpt, readers: Sequence[Reader]) -> str | None:
    """Why no judge read an excerpt; None if one did."""
    shown_to = [reader for reader in readers if excerpt in reader.seen]
    if not shown_to:
        return "does not fit the model's window"
    if any(reader.shortcoming is None for reader in shown_to):
        return None
    return "; ".join(f"{reader.label} {reader.shortcoming}" for reader in shown_to)
