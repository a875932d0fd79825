"""The work tree at one moment, as a commit in a folder of Confer's own. The repository itself gains nothing."""

import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from conf import limits
from workspace.file_access import FileAccess
from workspace.git.change import INSTALLED
from workspace.git.command import Git, snapshot_folder
from workspace.git.filters import Filtered, compare_filtered, filters_of
from workspace.git.ignore import WorkTree

_GITLINK = "160000"
_WRITING = {"core.splitIndex": "false", "core.safecrlf": "false"}  # half of a split index would go into .git
# With these fixed, and neither parent nor message, the same files always make the same commit.
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Confer"), ("EMAIL", "confer@localhost"), ("DATE", "@0 +0000"))
}
_MAKES_A_COMMIT = ("commit", "cherry-pick", "revert", "am:")  # how git begins such an entry of the reflog


@dataclass(frozen=True)
class Snapshot:
    """A repository's files, tracked or not, and where its history stood."""

    commit: str
    head: str  # empty before the first commit
    reflog_entries: int
    inner: Mapping[str, "Snapshot"] = field(default_factory=dict)  # submodules and nested repositories


class _Entry(NamedTuple):
    mode: str
    object_id: str


class _HeadMove(NamedTuple):
    commit: str
    parents: list[str]
    is_new_commit: bool


@dataclass(frozen=True)
class Snapshots:
    """The snapshots in one folder. Git sees them wherever `SNAPSHOTS_VARIABLE` names that folder."""

    folder: Path
    access: FileAccess

    async def take(self, top: Path) -> Snapshot:
        """Record the repository at `top`, without ignored files, credential files and those too large to review."""
        own = await Git.open(top, self.access, self.access.environment)
        await self._start_from_index(own)
        git = self._writing(own)
        tracked = await git.names("ls-files", "-z", "--stage")
        modified = await git.names("diff-files", "-z", "--name-only", "--ignore-submodules=all")
        excluded = (f"--exclude={name}/" for name in INSTALLED)
        others = await git.names("ls-files", "-z", "--others", "--exclude-standard", *excluded)
        filtered = await compare_filtered(git, await filters_of(git, modified))
        edited = [name for name in modified if filtered.get(name) is not Filtered.UNCHANGED]
        files = [name for name in dict.fromkeys([*edited, *others]) if not name.endswith("/")]
        gone = [name for name in files if not _is_file_or_link(top / name)]
        present = [name for name in files if self._is_worth_keeping(top / name)]
        await git.run("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(gone))
        await git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=_listed(present))
        # A conflict in a file that was left out would keep git from writing the tree.
        unmerged = [entry.partition("\t")[2] for entry in await git.names("ls-files", "-z", "--unmerged")]
        await git.run("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(unmerged))
        submodules = [entry.partition("\t")[2] for entry in tracked if entry.startswith(_GITLINK)]
        nested = dict.fromkeys([*submodules, *(name.removesuffix("/") for name in others if name.endswith("/"))])
        inner = {name: await self.take(top / name) for name in nested if self._is_inner_repository(top, name)}
        commit = await _commit(git, {name: _Entry(_GITLINK, each.commit) for name, each in inner.items()})
        head = await git.commit("HEAD") or ""
        return Snapshot(commit, head, len(await _reflog(git)) if head else 0, inner)

    async def base_of_own_work(self, top: Path, start: Snapshot | None, end: Snapshot) -> str:
        """A commit that differs from `end` by the edits and commits made here since `start`.

        What a pull, a merge or a switch of branch brought is somebody else's work, so this commit has it too.
        `start` is None for a repository that did not exist then.
        """
        if start and start.commit == end.commit:
            return end.commit
        git = self._writing(await Git.open(top, self.access, self.access.environment))
        empty = (await git.run("hash-object", "-t", "tree", "--stdin")).decode().strip()
        start = start or Snapshot(empty, "", 0)
        entries = await _brought_by_git(git, replace(start, head=start.head or empty), end)
        for name, inner in end.inner.items():
            entries[name] = _Entry(_GITLINK, await self.base_of_own_work(top / name, start.inner.get(name), inner))
        # The snapshots' own index stays that of the latest, so that a review finds it to agree with the disk.
        scratch = snapshot_folder(self.folder, top) / "base-index"
        git = replace(git, environment={**git.environment, "GIT_INDEX_FILE": str(scratch)})
        await git.run("read-tree", start.commit)
        return await _commit(git, entries)

    async def _start_from_index(self, own: Git) -> None:
        """Borrow the repository's objects and copy its index, so that only the files that differ are read."""
        places = await own.run("rev-parse", "--path-format=absolute", "--git-path", "objects", "--git-path", "index")
        objects, index = places.splitlines()
        folder = snapshot_folder(self.folder, own.top)
        (folder / "objects/info").mkdir(parents=True, exist_ok=True)
        (folder / "objects/info/alternates").write_bytes(objects + b"\n")
        (folder / "index").unlink(missing_ok=True)
        if Path(os.fsdecode(index)).exists():
            shutil.copy2(os.fsdecode(index), folder / "index")  # with its time, by which git spots a racing edit

    def _writing(self, own: Git) -> Git:
        git = own.with_snapshots(self.folder).with_config(_WRITING)
        return replace(git, environment={**git.environment, **_IDENTITY})

    def _is_worth_keeping(self, path: Path) -> bool:
        if self.access.denial_reason(path) or not _is_file_or_link(path):
            return False
        return path.is_symlink() or (os.access(path, os.R_OK) and path.stat().st_size <= limits.FILE_BYTES)

    def _is_inner_repository(self, top: Path, name: str) -> bool:
        inner = top / name
        if not os.path.lexists(inner / ".git") or inner.is_symlink() or self.access.denial_reason(inner):
            return False
        return not WorkTree(top, self.access.environment).is_own_worktree(inner)


def _is_file_or_link(path: Path) -> bool:
    is_behind_link = os.path.realpath(path.parent) != str(path.parent)
    return not is_behind_link and (os.path.islink(path) or os.path.isfile(path))  # noqa: PTH113, PTH114 - never raise


def _listed(lines: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(line) + b"\0" for line in lines)


async def _commit(git: Git, entries: Mapping[str, _Entry]) -> str:
    """Commit the index with these entries set in it."""
    lines = (f"{entry.mode} {entry.object_id}\t{name}" for name, entry in entries.items())
    await git.run("update-index", "-z", "--index-info", stdin=_listed(lines))
    tree = (await git.run("write-tree", "--missing-ok")).decode().strip()  # a partial clone lacks some objects
    return (await git.run("commit-tree", "--no-gpg-sign", tree)).decode().strip()


async def _reflog(git: Git) -> list[_HeadMove]:
    """Where HEAD has been, the oldest first."""
    moves = []
    for entry in reversed(await git.names("log", "-z", "--walk-reflogs", "--format=%H %P%x09%gs", "HEAD", "--")):
        ids, _, action = entry.partition("\t")
        commit, *parents = ids.split()
        moves.append(_HeadMove(commit, parents, action.startswith(_MAKES_A_COMMIT)))
    return moves


async def _brought_by_git(git: Git, start: Snapshot, end: Snapshot) -> dict[str, _Entry]:
    """The version that git put in place of each changed file, before any work was done on it."""
    moves = (await _reflog(git))[start.reflog_entries :] if end.head else []
    if all(move.is_new_commit for move in moves):
        return {}
    undecided = set(await _differences(git, start.commit, end.commit))
    undecided -= set(await _differences(git, start.head, start.commit))  # git leaves uncommitted work alone
    brought = {}

    async def settle(names: set[str], commit: str) -> None:
        versions = await _differences(git, start.head, commit) if names else {}
        brought.update({name: versions[name] for name in names & versions.keys()})
        undecided.difference_update(names)

    previous = start.head
    for move in moves:
        if move.is_new_commit:
            touched = undecided & set(await _differences(git, previous, move.commit))
            for merged in move.parents[1:]:  # of a merge, only what was resolved by hand
                touched &= set(await _differences(git, merged, move.commit))
            await settle(touched, previous)
        previous = move.commit
    await settle(set(undecided), end.head)
    return brought


async def _differences(git: Git, old: str, new: str) -> dict[str, _Entry]:
    """The new version of each file that differs. A deleted one has the mode that removes it from an index."""
    fields = await git.names("diff-tree", "-r", "-z", "--no-renames", old, new)
    return {name: _Entry(*about.split()[1:4:2]) for about, name in zip(fields[::2], fields[1::2], strict=True)}
