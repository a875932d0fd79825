"""Which files' past may be shown. A file that is off limits under one name is so under the others that it has had."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from workspace.file_access import Denial, FileAccess
from workspace.git.commits import Commits, FileChange
from workspace.git.filters import encrypts, filters_of
from workspace.reading import UnreadableError
from workspace.walk import ignored_among

IGNORED = "ignored by git"
OUTSIDE = "outside the project"

# Every empty file is a copy of every other. These are the empty blob's ids under SHA-1 and SHA-256.
_EMPTY_BLOBS = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)


class Lineage:
    """The renames of the files that it has been asked about. `access` is confined to the project, at its `base`."""

    def __init__(self, commits: Commits, access: FileAccess) -> None:
        self._commits = commits
        self._access = access
        self._top = commits.git.top
        self._earlier: defaultdict[str, set[str]] = defaultdict(set)  # by name, those that it was renamed from
        self._later: defaultdict[str, set[str]] = defaultdict(set)
        self._copied_from: defaultdict[str, set[str]] = defaultdict(set)
        self._traced: set[str] = set()
        self._commits_read: set[str] = set()

    async def barred(self, names: Collection[str]) -> dict[str, UnreadableError]:
        """Those of these names whose content may not be shown at any revision, and why. Raises GitError."""
        await self._trace(names)
        kin = {name: _reached(name, self._earlier, self._later) for name in names}
        everyone = set[str]().union(*kin.values())
        filters = await filters_of(self._commits.git, everyone)
        encrypted = {name for name, filter_name in filters.items() if encrypts(filter_name)}
        return await asyncio.to_thread(self._judge, kin, encrypted)

    async def earlier_names(self, name: str) -> list[str]:
        """A file's name, and those that it had before."""
        await self._trace([name])
        return sorted(_reached(name, self._earlier))

    def _judge(self, kin: Mapping[str, set[str]], encrypted: set[str]) -> dict[str, UnreadableError]:
        paths = {self._top / each for names in kin.values() for each in names}
        ignored = ignored_among(paths, self._access.base, self._access)
        barred = {}
        for name, names in kin.items():
            denial = next(filter(None, map(self._denial, sorted(names))), None)
            if denial is Denial.OUTSIDE_ROOTS:
                barred[name] = UnreadableError(OUTSIDE)
            elif denial or names & encrypted:
                barred[name] = UnreadableError.denied(denial or Denial.CREDENTIAL)
            # Only later names count: source that has moved out of a folder that is now ignored keeps its history.
            elif any(self._top / each in ignored for each in _reached(name, self._later)):
                barred[name] = UnreadableError(IGNORED)
        return barred

    def _denial(self, name: str) -> Denial | None:
        path = self._top / name
        sources = [Path(os.path.realpath(path)), *(self._top / each for each in self._copied_from.get(name, ()))]
        if Denial.CREDENTIAL in map(self._access.denial_reason, sources):
            return Denial.CREDENTIAL
        return self._access.denial_reason(path)

    async def _trace(self, names: Collection[str]) -> None:
        """Read the commits in which these files appear or vanish, then those of the other names that turn up."""
        commits = self._commits
        if not self._traced:
            self._note_renames(
                await commits.changes("--cached", commits.checked_out or commits.head, command="diff-index")
            )
        # A rename after the head counts too, since it can only hold more back.
        tips = [tip for tip in (*commits.tips, commits.checked_out) if tip]
        options = (
            "--format=%H",
            "--no-patch",
            "--full-history",
            "-c",
            "--no-renames",
            "--no-follow",
            "--diff-filter=AD",
        )
        while pending := {kin for name in names for kin in _reached(name, self._earlier, self._later)} - self._traced:
            output = await commits.git.run("log", "--root", *options, *tips, "--", *sorted(pending))
            unread = set(output.decode().split()) - self._commits_read
            if unread:
                await self._read(unread)
            self._traced |= pending

    async def _read(self, ids: set[str]) -> None:
        listed = "\n".join(ids).encode() + b"\n"
        renames, copies = await asyncio.gather(
            self._commits.changes("--stdin", "-m", "-l0", "--diff-filter=R", stdin=listed),
            self._commits.changes("--stdin", "-C100%", "--find-copies-harder", "--diff-filter=C", stdin=listed),
        )
        self._note_renames(renames)
        for copy in copies:
            if copy.blob not in _EMPTY_BLOBS:
                self._copied_from[copy.name].add(copy.old_name)
        self._commits_read |= ids

    def _note_renames(self, changes: list[FileChange]) -> None:
        for change in changes:
            if change.old_name != change.name and change.blob not in _EMPTY_BLOBS:
                self._earlier[change.name].add(change.old_name)
                self._later[change.old_name].add(change.name)


def _reached(name: str, *links: Mapping[str, set[str]]) -> set[str]:
    """A name, and all that these links lead to from it."""
    found = {name}
    pending = [name]
    while pending:
        current = pending.pop()
        fresh = {other for each in links for other in each.get(current, ())} - found
        found |= fresh
        pending += fresh
    return found
