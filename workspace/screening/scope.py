"""The paths that a caller narrows a review to, and the files that it insists on."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from foundation.errors import InputError
from foundation.text import first_of
from workspace.context import Context
from workspace.file_access import FileAccess
from workspace.files import WILDCARD

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass(frozen=True)
class PathPattern:
    """A file, a folder or a glob. It matches by name alone, so also what has been deleted."""

    given: str
    places: Collection[Path]  # the name taken literally: as it is spelled, and where it leads if it is a link
    folder: Path  # where the glob starts
    glob: "GitIgnoreSpec | None"

    @classmethod
    def parse(cls, given: str, access: FileAccess) -> Self:
        """Read a name as the caller gave it. Raises InputError. This blocks."""
        from pathspec import GitIgnoreSpec

        if not given.strip():
            raise InputError("A path to narrow the review to is empty. Name a file, a folder or a glob.")
        spelled = Path(os.path.normpath(access.locate(given)))
        path = Path(os.path.realpath(spelled.parent), spelled.name)
        places = {path, Path(os.path.realpath(path))}
        folder = next(each for each in (path, *path.parents) if os.path.lexists(each) or each == each.parent)
        rest = path.relative_to(folder).as_posix()
        try:
            glob = GitIgnoreSpec.from_lines([f"/{rest}"]) if WILDCARD.search(rest) else None
        except (ValueError, re.error):
            glob = None  # it may still be a deleted file's name
        return cls(given, places, folder, glob)

    def matches(self, path: Path) -> bool:
        if any(map(path.is_relative_to, self.places)):
            return True
        if self.glob is None or not path.is_relative_to(self.folder):
            return False
        return self.glob.match_file(path.relative_to(self.folder))


@dataclass(frozen=True)
class ReviewScope:
    """What the caller said about the files of a review."""

    only: Sequence[PathPattern] = ()  # empty for all
    named: Collection[Path] = ()  # given one by one, and so reviewed whatever they are
    rewritten: Collection[Path] = ()  # changed by a diff that the caller brought, and so no source of rules

    @classmethod
    def parse(cls, only: Sequence[str], files: Sequence[str], access: FileAccess) -> Self:
        """The scope for these arguments. Raises InputError. This blocks."""
        patterns = [PathPattern.parse(given, access) for given in dict.fromkeys(only)]
        named = {place for pattern in patterns for place in pattern.places}
        return cls(patterns, named | {access.resolve(name) for name in files})

    def includes(self, *paths: Path) -> bool:
        """Whether a file, under any of its names, lies within what the review is narrowed to."""
        return not self.only or any(pattern.matches(path) for pattern in self.only for path in paths)

    def matched_by(self, paths: Iterable[Path]) -> set[str]:
        """The patterns, as they were given, that match some of these files."""
        left = list(self.only)
        for path in paths if left else ():
            left = [pattern for pattern in left if not pattern.matches(path)]
            if not left:
                break
        return {pattern.given for pattern in self.only if pattern not in left}

    def require_within(self, named: Context, *, is_follow_up: bool) -> None:
        """Raise InputError unless each pattern fits the folders or the diff that were named, and something is left."""
        if is_follow_up and not named.subject.excerpts:
            return
        paths = [*(excerpt.file for excerpt in named.excerpts), *(omission.path for omission in named.omitted)]
        matched = self.matched_by([*map(Path, paths), *self.rewritten])
        if matched:  # the others may name code that is there, but that this diff leaves alone
            matched |= {pattern.given for pattern in self.only if any(map(os.path.lexists, pattern.places))}
        self.require_matched(matched, "the change, the folders or the diff that this call gives")

    def require_matched(self, matched: Collection[str], where: str) -> None:
        """Raise InputError for a pattern that matched nothing, since a misspelt path must not pass as unchanged."""
        unmatched = [repr(pattern.given[:300]) for pattern in self.only if pattern.given not in matched]
        if unmatched:
            raise InputError(
                f"The review cannot be narrowed to {first_of(unmatched)}: no such file, folder or glob is in {where}."
                " No model was asked. Correct the path, or leave it out."
            )
