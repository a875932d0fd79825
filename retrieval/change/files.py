"""The files of a change, as their diffs and the disk show them. None of this needs the index."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from retrieval.change.edits import Edit, code_of, edits_of
from retrieval.outline import Outline, digest_of
from retrieval.syntax import Unit
from workspace.diffs.parser import DiffLine, Hunk, file_diffs
from workspace.excerpt import Excerpt
from workspace.languages import language_of

Reader = Callable[[str], Excerpt | None]  # gives a whole file, by its path in the project


@dataclass(frozen=True)
class ChangedFile:
    """One file's edits. It has no outline if it is gone, or cannot be read."""

    path: str  # relative to the project
    edits: Sequence[Edit]
    on_disk: Sequence[str] = ()  # its lines
    outline: Outline | None = None

    @classmethod
    def of(cls, path: str, hunks: Sequence[Hunk], file: Excerpt | None, indexed: Outline | None = None) -> Self:
        """Place a diff's hunks in the file as it is on the disk. The `indexed` outline is used if it is current."""
        if file is None:
            return cls(path, edits_of(path, hunks, []))
        outline = indexed if indexed and indexed.digest == digest_of(file.text) else Outline.of(path, file.text)
        return cls(path, edits_of(path, hunks, file.lines), file.lines, outline)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @cached_property
    def code_edits(self) -> list[Edit]:
        """The edits that can alter what the program does."""
        return [edit for edit in self.edits if not edit.is_wording]

    def units_of(self, edit: Edit) -> list[Unit]:
        """The units that an edit touches."""
        if not (self.outline and edit.start):
            return []
        return [self.outline.units[number] for number in self.outline.between(*edit.lines)]

    def code(self, lines: Sequence[str]) -> str:
        """Some of its lines, without their comments."""
        language = language_of(self.path)
        return "\n".join(code_of(line, language) for line in lines)


def hunks_of(excerpt: Excerpt) -> list[Hunk]:
    """The hunks of one file's part of a change. A new file may come as plain lines, all of which are added."""
    if excerpt.is_diff:
        return [hunk for diff in file_diffs(excerpt.text) for hunk in diff.hunks]
    added = [DiffLine("added", "+", text, number) for number, text in enumerate(excerpt.lines, excerpt.start)]
    return [Hunk("", "", added)]
