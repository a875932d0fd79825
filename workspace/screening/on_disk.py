"""Screening where git shows no base: the files of a named folder, and a diff that the caller brought. This blocks."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from foundation.errors import ConfigError
from foundation.text import well_formed
from workspace.diffs.parser import FileDiff
from workspace.excerpt import Omission
from workspace.file_access import FileAccess
from workspace.git.attributes import ATTRIBUTES_FILE, Attributes
from workspace.git.command import GitError
from workspace.git.ignore import WorkTree, is_repository
from workspace.project import readable_repository
from workspace.project_file import NAME, read_project_file
from workspace.reading import text_on_disk
from workspace.screening import signs
from workspace.screening.scope import ReviewScope
from workspace.screening.screen import Candidate, Screen, Skip, old_name_of


@dataclass(frozen=True)
class DiskScreening:
    """Screens the files of one review by the project as it is on the disk."""

    scope: ReviewScope
    access: FileAccess
    project: Path | None
    trusts_disk: bool = True  # False beside a change that is compared with a base, where the disk is the branch's

    def folder(self, files: Sequence[Path]) -> tuple[list[Path], list[Omission]]:
        """Divide the files that a folder or glob stands for into those to review and those to name."""
        files = [file for file in files if self.scope.includes(file)]
        if not files:
            return [], []
        common = Path(os.path.commonpath([file.parent for file in files]))
        top = self.project if self.project and common.is_relative_to(self.project) else None
        top = top or readable_repository(common, self.access) or common
        names = {file: file.relative_to(top).as_posix() for file in files}
        screen = self._screen(top, names.values(), lambda name: os.path.lexists(top / name))
        skips = {
            file: screen.skip(Candidate(name, name, text_on_disk(file, self.access)))
            for file, name in names.items()
            if file not in self.scope.named and not self.access.denial_reason(file)
        }
        kept = [file for file in files if not skips.get(file)]
        if not kept:  # whoever names a folder of nothing else means those files
            return files, []
        return kept, [skip.omission(well_formed(str(file))) for file, skip in skips.items() if skip]

    def diffs(self, diffs: Sequence[FileDiff], top: Path) -> Mapping[str, Skip]:
        """Which of the files in a diff to pass over, by name. The disk may or may not have the change already."""
        files = [Candidate.of_diffs([diff], self._old_opening(diff, top)) for diff in diffs]
        added = {file.name for file in files if file.name != file.old_name}
        old_names = {file.old_name for file in files if file.old_name}
        touched = {Path(name).name for name in (*added, *old_names)}
        existed: dict[str, bool] = {}

        def did_exist(name: str) -> bool:
            if name not in existed:
                is_edited = any(f"{old}/".startswith(f"{name}/") for old in old_names - added)
                existed[name] = is_edited or self._has_other_files(top, name, added)
            return existed[name]

        screen = self._screen(top, added | old_names, did_exist, rewritten=touched).watching_moves(files)
        skips = [(file.name, screen.skip(file)) for file in files]
        # A file comes once for each commit that changed it, and any of them may show that it is source.
        reviewed = {name for name, skip in skips if not skip or top / name in self.scope.named}
        return {name: skip for name, skip in skips if skip and name not in reviewed}

    def _screen(
        self, top: Path, names: Iterable[str], existed: Callable[[str], bool], rewritten: Collection[str] = ()
    ) -> Screen:
        """The project's screen, without what is said by files that the change itself rewrites."""
        screen = Screen(attributes={}, is_excluded=lambda _: False, existed=existed)
        if not self.trusts_disk or self.access.denial_reason(top):
            return screen
        if ATTRIBUTES_FILE not in rewritten:
            screen = replace(screen, attributes=self._attributes(top, names))
        if NAME in rewritten:
            return screen
        try:
            return replace(screen, is_excluded=read_project_file(top, self.access).review.excludes)
        except ConfigError:  # the search for rules reports it
            return screen

    def _attributes(self, top: Path, names: Iterable[str]) -> Mapping[str, Attributes]:
        inside = [name for name in names if not (os.path.isabs(name) or ".." in name.split("/"))]  # noqa: PTH117
        try:
            return WorkTree(top, self.access.environment).attributes(inside) if is_repository(top) else {}
        except GitError:  # then more is reviewed, never less
            return {}

    def _old_opening(self, diff: FileDiff, top: Path) -> str:
        """How a file began before a diff: the lines above the first hunk, and then that hunk's old side."""
        if old_name_of(diff) is None:
            return ""
        on_disk = text_on_disk(top / diff.path, self.access)
        if not diff.lines:
            return on_disk
        above = on_disk.split("\n")[: min(max(diff.lines[0].number - 1, 0), signs.HEADER_LINES)]
        if len(above) < diff.lines[0].number - 1:  # the hunk is no part of the opening
            return "\n".join(above)
        return "\n".join([*above, *(line.text for line in diff.hunks[0].lines if line.kind in ("context", "removed"))])

    def _has_other_files(self, top: Path, name: str, added: Collection[str]) -> bool:
        """Whether the disk has this file or folder apart from what the diff adds."""
        place = self.access.resolve(str(top / name))
        if self.access.denial_reason(place) or not place.is_relative_to(top):
            return False
        if not os.path.isdir(place):  # noqa: PTH112 - never raises
            return name not in added and os.path.lexists(place)
        files = (Path(folder, file) for folder, _, inner in os.walk(place) for file in inner)
        return any(file.relative_to(top).as_posix() not in added for file in files)
