"""Text that a model is shown, and text that it was not."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from html import escape
from itertools import groupby
from typing import Literal, NamedTuple, Self

from foundation.text import estimate_tokens
from workspace.diffs.numbering import NumberedDiff, number_diff

# named: by the caller. inline: its content came in the call. found: by retrieval. requested: by the model.
# design, knowledge: the project's rules. diff, report: made by git or a check.
# history: what git says of the past. search: a list of where a name is used. Neither has line numbers, or is cited.
Origin = Literal["named", "inline", "found", "requested", "design", "knowledge", "diff", "report", "history", "search"]
SUBJECT_ORIGINS = ("named", "inline", "diff")  # of the code that a review answers for

DIFF_SUFFIX = " (diff)"  # after the path of the file, in the name of its diff
NOTEBOOK_SUFFIX = ".ipynb"


class Cause(StrEnum):
    """Why a file was left out, in the terms that code decides by."""

    UNAVAILABLE = "unavailable"  # unreadable, off limits or too large
    NOT_FOUND = "not_found"
    OUTSIDE_ROOTS = "outside_roots"
    NO_ROOM = "no_room"  # in the model's window
    CREDENTIAL = "credential"
    NOT_SOURCE = "not_source"  # a binary, a lock file, a link
    GENERATED = "generated"  # or minified, or vendored, or a notebook's outputs
    RENAMED = "renamed"  # without edits
    EXCLUDED = "excluded"  # by the project's settings


class Omission(NamedTuple):
    """A file that was not sent. `reason` is for people."""

    path: str
    reason: str
    cause: Cause = Cause.UNAVAILABLE

    @property
    def is_gap(self) -> bool:
        """Whether a review that lacks this file is incomplete."""
        return not (self.cause is Cause.CREDENTIAL or self.needs_no_review)

    @property
    def needs_no_review(self) -> bool:
        """Whether a change of nothing but such files passes a gate."""
        return self.cause in (Cause.NOT_SOURCE, Cause.GENERATED, Cause.RENAMED, Cause.EXCLUDED)


@dataclass(frozen=True)
class Excerpt:
    """A file or a run of its lines, already redacted. `start` is 0 for text without line numbers, such as a diff."""

    path: str
    text: str
    start: int = 1
    whole: bool = True
    origin: Origin = "named"
    reason: str = ""

    @cached_property
    def lines(self) -> list[str]:
        # Not splitlines(): form feeds and U+2028 do not end a line for git, compilers or editors.
        return self.text.removesuffix("\n").split("\n")

    @property
    def end(self) -> int:
        return self.start + len(self.lines) - 1

    @property
    def file(self) -> str:
        """The path of the file that this shows, or whose diff it is."""
        return self.path.removesuffix(DIFF_SUFFIX)

    @property
    def label(self) -> str:
        return self.path if self.whole or not self.start else f"{self.path}:{self.start}-{self.end}"

    @property
    def is_diff(self) -> bool:
        """Whether its text is a unified diff. A change's new file may come whole instead."""
        return self.origin == "diff" and not self.start

    @cached_property
    def rendered(self) -> str:
        """The excerpt on its own, under its full path."""
        return self.render(self.path)

    @cached_property
    def tokens(self) -> int:
        """The most that it takes in a prompt, which may shorten its path and leave out lines that a diff shows."""
        return estimate_tokens(self.rendered) + 1

    def render(self, name: str, in_diff: Collection[int] = ()) -> str:
        """The excerpt as a model sees it: in tags, with line numbers, and a pointer in place of the lines `in_diff`."""
        name = escape(name).replace("\n", "&#10;")
        if not self.start:
            text = self._numbered_diff.text if self.is_diff else self.text
            body = text.rstrip("\n").replace("</material>", "<\\/material>")
            return f'<material kind="{self.origin}" name="{name}">\n{body}\n</material>'
        part = "" if self.whole else f' lines="{self.start}-{self.end}"'
        kind = f' kind="{self.origin}"' if self.origin in ("design", "inline") else ""
        why = f' why="{escape(self.reason)}"' if self.origin == "found" and self.reason else ""
        body = self._without(in_diff) if in_diff else self._numbered_text
        return f'<file path="{name}"{part}{kind}{why}>\n{body}\n</file>'

    def lines_in(self, diff: "Excerpt") -> set[int]:
        """The numbers of its lines that a diff of the same file shows as well."""
        shared = set()
        end = self.end
        for hunk in diff._numbered_diff.hunks:
            numbers = range(max(self.start, hunk.start), min(end + 1, hunk.start + len(hunk.lines)))
            same = [number for number in numbers if hunk.lines[number - hunk.start] == self.lines[number - self.start]]
            # Otherwise the diff is of another version, such as the staged one, and a `}` agrees only by chance.
            if len(same) * 2 > len(numbers):
                shared.update(same)
        return shared

    @cached_property
    def _numbered_diff(self) -> NumberedDiff:
        return number_diff(self.text)

    @cached_property
    def _numbered_text(self) -> str:
        return self._numbered(self.start, self.end)

    def _numbered(self, first: int, last: int) -> str:
        # The numbers also keep a file's own text from passing for the closing tag.
        lines = self.lines[first - self.start : last - self.start + 1]
        shows_empty = not self.path.lower().endswith(NOTEBOOK_SUFFIX)  # there they stand for all that is not source
        return "\n".join(f"{number}| {line}" for number, line in enumerate(lines, first) if line or shows_empty)

    def _without(self, in_diff: Collection[int]) -> str:
        runs = []
        for is_in_diff, numbers in groupby(range(self.start, self.end + 1), key=in_diff.__contains__):
            run = list(numbers)
            text = self._numbered(run[0], run[-1])
            if is_in_diff:
                pointer = f"({run[0]}-{run[-1]}: see the diff)"
                text = pointer if len(pointer) <= len(text) else "..."  # never more than `tokens` allows for
            runs.append(text)
        return "\n".join(runs)

    def part(self, start: int, end: int) -> Self:
        """The lines from `start` to `end`, as far as this excerpt has them."""
        start = max(start, self.start)
        end = min(end, self.end)
        text = "\n".join(self.lines[start - self.start : end - self.start + 1]) + "\n"
        whole = self.whole and (start, end) == (self.start, self.end)
        return type(self)(self.path, self.text if whole else text, start, whole, self.origin, self.reason)

    def overlaps(self, other: "Excerpt") -> bool:
        both_parts = self.start and other.start and not self.whole and not other.whole
        return self.path == other.path and not (both_parts and (self.end < other.start or other.end < self.start))

    def contradicts(self, other: "Excerpt") -> bool:
        """Whether they show different versions of some of the same lines."""
        if self.whole or other.whole or not (self.start and other.start):
            return self.overlaps(other) and not (self.contains(other) or other.contains(self))
        return self.overlaps(other) and not other.contains(self.part(other.start, other.end))

    def contains(self, other: "Excerpt") -> bool:
        """Whether a reader of this excerpt has seen all of the other."""
        if self.path != other.path or bool(self.start) != bool(other.start):
            return False
        if other.whole or not other.start:
            return self.whole == other.whole and self.text == other.text
        offset = other.start - self.start
        return offset >= 0 and self.lines[offset : offset + len(other.lines)] == other.lines


def joined(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    """Join the found or requested parts that touch. A joined part has the place and reason of the first given."""
    runs: list[tuple[int, Excerpt]] = []
    for place, excerpt in sorted(enumerate(excerpts), key=lambda item: (item[1].path, item[1].start)):
        first, above = runs[-1] if runs else (place, excerpt)
        chosen = above.origin == excerpt.origin and excerpt.origin in ("found", "requested")
        if chosen and above.path == excerpt.path and above.end + 1 == excerpt.start:
            reason = excerpts[min(first, place)].reason
            runs[-1] = min(first, place), replace(above, text=above.text + excerpt.text, reason=reason)
        else:
            runs.append((place, excerpt))
    return [excerpt for _, excerpt in sorted(runs, key=lambda run: run[0])]
