"""Which files a review passes over. Only what held before a change counts, so that it cannot excuse itself."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from workspace.diffs.parser import FileDiff
from workspace.excerpt import Cause, Omission
from workspace.git.attributes import Attributes
from workspace.project_file import NAME
from workspace.reading import LOCK_FILE_REASON, is_lock_file
from workspace.screening import signs


class Skip(NamedTuple):
    """Why a file is named in place of being sent."""

    reason: str
    cause: Cause

    def omission(self, path: str) -> Omission:
        return Omission(path, self.reason, self.cause)


_NAME_IT = "name it to have it reviewed"
GENERATED = Skip(f"generated; {_NAME_IT}", Cause.GENERATED)
MINIFIED = Skip(f"minified; {_NAME_IT}", Cause.GENERATED)
VENDORED = Skip(f"vendored; {_NAME_IT}", Cause.GENERATED)
LOCK_FILE = Skip(LOCK_FILE_REASON, Cause.NOT_SOURCE)
EXCLUDED = Skip(f"excluded by [review] in {NAME}", Cause.EXCLUDED)
RENAMED = Skip("renamed without edits", Cause.RENAMED)

_ALWAYS_REVIEWED = (NAME, ".gitattributes")  # they decide what later reviews pass over
_DISTINCTIVE_CHARS = 12  # a shorter line, such as `return`, could have come from anywhere


@dataclass(frozen=True)
class Candidate:
    """One file, as far as screening looks at it. Names start at the project's top."""

    name: str
    old_name: str | None  # None if the change adds the file
    old_text: str = ""  # its opening will do
    added: Sequence[str] = ()
    removed: Sequence[str] = ()
    is_deleted: bool = False
    is_only_renamed: bool = False

    @classmethod
    def of_diffs(cls, diffs: Sequence[FileDiff], old_text: str) -> Self:
        """The file that these diffs change."""
        lines = [line for diff in diffs for line in diff.lines]
        return cls(
            name=diffs[-1].path,
            old_name=old_name_of(diffs[0]),
            old_text=old_text,
            added=[line.text for line in lines if line.kind in ("added", "unmarked")],
            removed=[line.text for line in lines if line.kind == "removed"],
            is_deleted=_has_header(diffs[-1], "deleted file mode ", "+++ /dev/null"),
            is_only_renamed=all(map(_is_only_renamed, diffs)),
        )


def old_name_of(diff: FileDiff) -> str | None:
    """The name that a diff's file had before; None if it is new."""
    if _has_header(diff, "new file mode ", "--- /dev/null"):
        return None
    return diff.old_paths[0] if diff.old_paths else diff.path


def _has_header(diff: FileDiff, *openings: str) -> bool:
    return any(line.startswith(openings) for line in diff.header)


def _is_only_renamed(diff: FileDiff) -> bool:
    is_same = _has_header(diff, "similarity index 100%") and not (diff.hunks or diff.binary)
    return is_same and _has_header(diff, "rename from ") and not _has_header(diff, "new mode ")


@dataclass(frozen=True, kw_only=True)
class Screen:
    """What a project said about its files before the change. Names start at its top."""

    attributes: Mapping[str, Attributes]
    is_excluded: Callable[[str], bool]
    existed: Callable[[str], bool]  # of a file or a folder
    deleted_sources: Collection[str] = ()  # the last parts of their names
    removed_source_lines: Collection[str] = ()

    def watching_moves(self, files: Iterable[Candidate]) -> Self:
        """The screen, knowing what source these files lose. Git does not see every move as a rename."""
        sources = [file for file in files if file.removed and not self._before(file)]
        return replace(
            self,
            deleted_sources={Path(file.name).name for file in sources if file.is_deleted},
            removed_source_lines={line for file in sources for line in _distinctive(file.removed)},
        )

    def skip(self, file: Candidate) -> Skip | None:
        """Why the file needs no review, if it needs none."""
        if Path(file.name).name in _ALWAYS_REVIEWED:
            return None
        if file.old_name is None:
            return None if self._is_moved_source(file) else self._new(file)
        before = self._before(file)
        after = self._after(file)
        if before and after:
            return after
        # A rename into or out of what is passed over, or to another kind of file, is more than a rename.
        keeps_kind = not (before or after) and Path(file.old_name).suffix == Path(file.name).suffix
        return RENAMED if file.is_only_renamed and keeps_kind else None

    def _before(self, file: Candidate) -> Skip | None:
        """Judge a file as it was."""
        name = file.old_name
        if name is None:
            return None
        return self._by_project(name) or self._by_name(name) or self._by_content(name, file.old_text)

    def _after(self, file: Candidate) -> Skip | None:
        """Judge a file that existed, under its new name."""
        by_path = self._by_project(file.name) or self._by_name(file.name)
        skip = by_path or self._by_content(file.name, file.old_text)
        if by_path or file.is_deleted:
            return skip
        # It is known only by its content, which the change may have made a person's again.
        if skip is MINIFIED:
            return skip if not file.added or signs.is_minified(file.name, file.added) else None
        had_header, has_header = (signs.has_generated_header("\n".join(side)) for side in (file.removed, file.added))
        return None if had_header and not has_header else skip

    def _new(self, file: Candidate) -> Skip | None:
        """Judge a new file, whose name and header are only its author's word."""
        skip = self._by_project(file.name)
        if skip or self._attributes_of(file.name).generated is False:
            return skip
        return MINIFIED if signs.is_minified(file.name, file.added) else None

    def _by_project(self, name: str) -> Skip | None:
        """Judge by the project's settings, attributes and folders."""
        attributes = self._attributes_of(name)
        if is_lock_file(Path(name)):
            return LOCK_FILE
        if self.is_excluded(name):
            return EXCLUDED
        if attributes.generated:
            return GENERATED
        if attributes.vendored is None:
            return VENDORED if any(map(self.existed, signs.vendor_folders(name, self.existed))) else None
        return VENDORED if attributes.vendored else None

    def _by_name(self, name: str) -> Skip | None:
        if self._attributes_of(name).generated is False:
            return None
        if signs.has_minified_name(name):
            return MINIFIED
        return GENERATED if signs.has_generated_name(name) else None

    def _by_content(self, name: str, text: str) -> Skip | None:
        if self._attributes_of(name).generated is False:
            return None
        if signs.has_generated_header(text):
            return GENERATED
        return MINIFIED if signs.is_minified(name, text.split("\n")) else None

    def _attributes_of(self, name: str) -> Attributes:
        return self.attributes.get(name, Attributes())

    def _is_moved_source(self, file: Candidate) -> bool:
        lines = _distinctive(file.added)
        moved = sum(line in self.removed_source_lines for line in lines)
        return Path(file.name).name in self.deleted_sources or moved * 4 > len(lines)


def _distinctive(lines: Iterable[str]) -> list[str]:
    return [line.strip() for line in lines if len(line.strip()) >= _DISTINCTIVE_CHARS]
