"""Screening a git change by what its base commit says."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from foundation.decoding import decode
from foundation.errors import ConfigError
from workspace.diffs.parser import FileDiff
from workspace.file_access import FileAccess
from workspace.git.tree import Tree
from workspace.project_file import ReviewSettings, read_project_file
from workspace.screening.screen import Candidate, Screen, old_name_of


@dataclass(frozen=True)
class BaseScreening:
    """One repository's screen, and its changed files as the screen sees them."""

    screen: Screen
    candidates: Mapping[str, Candidate]  # the tracked files, by name
    warning: str | None

    @classmethod
    async def read(
        cls,
        base: Tree,
        diffs: Mapping[str, Sequence[FileDiff]],
        untracked: Collection[str],
        access: FileAccess,
        *,
        is_compared: bool,
    ) -> Self:
        """Ask the base about these files. Uncommitted work is the user's own, and so is its `.confer.toml`."""
        old_names = {name: old_name_of(each[0]) or "" for name, each in diffs.items()}
        names = dict.fromkeys(filter(None, [*diffs, *old_names.values(), *untracked]))
        attributes, contents = await asyncio.gather(base.attributes(names), base.contents(old_names.values()))
        folder = base.git.folder
        warning = None
        try:
            if is_compared:
                settings = (await base.project_file(folder, access)).review
            else:
                settings = (await asyncio.to_thread(read_project_file, folder, access)).review
        except ConfigError as error:
            settings = ReviewSettings()
            warning = f"No file was excluded from the review. {error}"

        def is_excluded(name: str) -> bool:
            path = base.git.top / name
            return path.is_relative_to(folder) and settings.excludes(path.relative_to(folder).as_posix())

        def build() -> dict[str, Candidate]:
            candidates = {
                name: Candidate.of_diffs(each, _text(contents.get(old_names[name], b"")))
                for name, each in diffs.items()
            }
            # What is only staged under a new name is not in the base, however old git's unstaged diff finds it.
            return candidates | {
                name: Candidate(name, None, added=file.added)
                for name, file in candidates.items()
                if file.old_name and not base.has(file.old_name)
            }

        candidates = await asyncio.to_thread(build)
        screen = Screen(attributes=attributes, is_excluded=is_excluded, existed=base.has)
        return cls(await asyncio.to_thread(screen.watching_moves, candidates.values()), candidates, warning)


def _text(content: bytes) -> str:
    decoded = decode(content)
    return decoded.text if decoded else ""
