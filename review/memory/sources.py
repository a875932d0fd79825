"""Which repository a file belongs to, and its present lines. Everything here blocks."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from conf import limits
from conversation.history import Seen
from foundation.decoding import decode
from foundation.redaction import MASK
from review.citations import CitationChecker
from review.memory.anchors import SourceFile
from review.memory.records import KnownFinding
from workspace.excerpt import Excerpt
from workspace.file_access import FileAccess
from workspace.project import Project, readable_repository
from workspace.reading import UnreadableError, read_bytes

_MASK_START = MASK.removesuffix("]")  # a diff has masks that say more


def group_by_root(files: Iterable[str], project: Project) -> dict[Path | None, set[str]]:
    """Group files by the folder whose dismissals apply to them: their repository, or else a plain folder."""
    groups: dict[Path | None, set[str]] = {}
    for file in set(files):
        groups.setdefault(_root_of(Path(file), project), set()).add(file)
    return groups


def _root_of(file: Path, project: Project) -> Path | None:
    is_inside = project.folder is not None and file.is_relative_to(project.folder)
    if not file.is_absolute() or (is_inside and project.repository):
        return project.folder
    folder = project.access.resolve(str(file.parent))
    if project.access.denial_reason(folder):
        return project.folder
    return readable_repository(folder, project.access) or (project.folder if is_inside else folder)


def _latest_versions(seen: Sequence[Excerpt]) -> list[Excerpt]:
    """The excerpts without those that a later diff or whole file replaced, whose line numbers are out of date."""
    by_file: dict[str, list[Excerpt]] = {}
    for excerpt in seen:
        held = by_file.get(excerpt.file, [])
        if excerpt.whole or not excerpt.start:
            by_file[excerpt.file] = [excerpt]
        else:
            by_file[excerpt.file] = [*(each for each in held if not each.contradicts(excerpt)), excerpt]
    return [excerpt for excerpts in by_file.values() for excerpt in excerpts]


class Place(NamedTuple):
    """Where a known finding's code is now."""

    file: str
    line: int | None
    is_unchanged: bool


class Sources:
    """The files of one repository that a review is about."""

    def __init__(self, root: Path | None, files: Collection[str], seen: Sequence[Excerpt], access: FileAccess) -> None:
        self._root = root
        self._access = access
        self._shown = CitationChecker(Seen(_latest_versions(seen)))
        self._files = {self.relative_name(file): file for file in sorted(files)}
        self._read: dict[str, SourceFile] = {}
        self._places: dict[KnownFinding, Place | None] = {}

    def relative_name(self, file: str) -> str:
        """A file's name as it is in every clone and worktree."""
        path = Path(file)
        if self._root and path.is_absolute():
            for spelling in (path, self._access.resolve(str(path.parent)) / path.name):
                if spelling.is_relative_to(self._root):
                    return spelling.relative_to(self._root).as_posix()
        return path.as_posix() if file else ""

    def shown_line(self, file: str, line: int) -> str:
        """A line as reviewers see it, with any secret masked."""
        return self._shown.lines_of(file).get(line) or self.source(file).lines.get(line, "")

    def source(self, file: str) -> SourceFile:
        """The whole file from the disk, if that is the version that was shown; else the lines that were shown."""
        if file not in self._read:
            shown = self._shown.lines_of(file)
            on_disk = self._lines_on_disk(file)
            agrees = all(
                _MASK_START in text or text.split() == on_disk.get(number, "").split() for number, text in shown.items()
            )
            self._read[file] = SourceFile(on_disk if on_disk and agrees else shown)
        return self._read[file]

    def locate(self, known: KnownFinding) -> Place | None:
        """Find a known finding's code among these files: in its own, or else in one that it has moved to."""
        if known not in self._places:
            self._places[known] = self._search(known)
        return self._places[known]

    def _search(self, known: KnownFinding) -> Place | None:
        anchor = known.anchor
        own = self._files.get(known.file)
        if anchor.of != "lines":
            return None if own is None else Place(own, known.line, self.source(own).is_unchanged(anchor, 0))
        for file in self._files_to_search(known):
            source = self.source(file)
            line = source.locate(anchor, known.line or 0, is_same_file=file == own)
            if line:
                return Place(file, line, source.is_unchanged(anchor, line))
        return None

    def _files_to_search(self, known: KnownFinding) -> Iterator[str]:
        own = self._files.get(known.file)
        holding = [file for file in self._files.values() if self.source(file).has_line_of(known.anchor)]
        if own is not None and own in holding:
            yield own
        # While the first file still has the line, another that has it holds a copy, which is judged by itself.
        elif holding and (own is not None or not self.source(known.file).has_line_of(known.anchor)):
            yield from holding

    def _lines_on_disk(self, file: str) -> dict[int, str]:
        """Unmasked, so that a changed secret is changed code. Only digests of these lines leave this package."""
        if self._root is None or not file or "\0" in file:
            return {}
        path = Path(os.path.normpath(self._root / file))
        with suppress(UnreadableError):
            is_inside = self._access.resolve(str(path)).is_relative_to(self._root)
            decoded = decode(read_bytes(path, self._access, limits.FILE_BYTES)) if is_inside else None
            return dict(enumerate(decoded.text.split("\n"), 1)) if decoded else {}
        return {}
