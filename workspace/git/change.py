"""What has changed in a repository and in those inside it, as excerpts under the rules for any file."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from conf import limits
from conf.errors import ConferError, InputError
from conf.text import decode, well_formed
from workspace.diffs import mask_key_lines
from workspace.excerpt import DIFF_SUFFIX, Excerpt, Omission
from workspace.files import Gathered, UnreadableError, read_bytes, read_text
from workspace.git.command import Git
from workspace.git.patches import Patch, split_patches
from workspace.reach import CREDENTIAL, Reach, repository_of

_RANGE = re.compile(r"(.*?)(\.\.\.?)(.*)")
_INSTALLED = ("node_modules", "__pycache__", ".venv")
_LOCK_FILE = re.compile(r".*\.lock|package-lock\.json|pnpm-lock\.yaml|go\.sum")


@dataclass(frozen=True)
class Scope:
    """`compare_to` is a ref, whose fork point is the old side, or a range of commits."""

    compare_to: str | None = None
    staged: bool = True
    unstaged: bool = True
    untracked: bool = True
    depth: int = 5  # how far down to look for further repositories


@dataclass
class Change(Gathered):
    changed: dict[str, list[tuple[int, int]]] = field(default_factory=dict)  # only where the disk has those lines
    partly_staged: list[str] = field(default_factory=list)  # a commit would not hold what is shown of these


async def read_change(folder: Path, scope: Scope, reach: Reach, environment: Mapping[str, str]) -> Change:
    """`folder` is in a repository, or holds some."""
    reader = _Reader(reach, environment)
    if await asyncio.to_thread(repository_of, folder):
        await reader.read(folder, scope)
        return reader.change
    found = await asyncio.to_thread(lambda: list(_repositories_under(folder, scope.depth)))
    if not found:
        raise InputError(f"{folder} is not a git repository and holds none. Give the repository's folder as `path`.")
    failures = [await reader.read_nested(repository, scope) for repository in found]
    if failures[0] and all(failures):
        raise failures[0]
    return reader.change


def _repositories_under(folder: Path, depth: int) -> Iterator[Path]:
    with suppress(OSError):
        for child in sorted(folder.iterdir()) if depth else ():
            if child.is_dir() and not child.is_symlink() and child.name not in _INSTALLED and child.name[0] != ".":
                yield from [child] if os.path.lexists(child / ".git") else _repositories_under(child, depth - 1)


@dataclass
class _Reader:
    reach: Reach
    environment: Mapping[str, str]
    change: Change = field(default_factory=Change)
    size: int = 0

    async def read(self, folder: Path, scope: Scope) -> None:
        git = await Git.open(folder, self.reach, self.environment)
        old, new = await _sides(git, scope)
        excluded = (f"--exclude={name}/" for name in _INSTALLED)
        (patches, stale), tracked, others = await asyncio.gather(
            self._patches(git, scope, old, new),
            git.names("ls-files", "-z", "--full-name", "--stage"),
            git.names("ls-files", "-z", "--full-name", "--others", "--exclude-standard", *excluded),
        )
        untracked = [name for name in others if not name.endswith("/")] if scope.untracked and not new else []
        await asyncio.to_thread(self._add_all, git.top, patches, stale, untracked)
        submodules = [entry.partition("\t")[2] for entry in tracked if entry.startswith("160000 ")]
        for name in dict.fromkeys([*submodules, *(name for name in others if name.endswith("/"))]):
            inner = git.top / name
            depth = scope.depth - (len(inner.parts) - len(folder.parts))
            if not new and depth >= 0 and os.path.realpath(inner) == str(inner) and os.path.lexists(inner / ".git"):
                since = patches[name].old_submodule_commit if name in patches else None
                await self.read_nested(inner, replace(scope, compare_to=since, depth=depth))

    async def read_nested(self, folder: Path, scope: Scope) -> ConferError | None:
        """One repository among several: its failure is an omission."""
        try:
            await self.read(folder, scope)
        except ConferError as error:
            self.change.omitted.append(Omission(well_formed(str(folder)), str(error)))
            return error
        return None

    async def _patches(self, git: Git, scope: Scope, old: str, new: str | None) -> tuple[dict[str, Patch], set[str]]:
        """The patches, and the files whose new side is not what is on the disk."""

        async def diff(*arguments: str) -> dict[str, Patch]:
            return await asyncio.to_thread(split_patches, await git.diff(*arguments))

        if new:
            return await diff("diff-tree", "-r", old, new), set(await diff("diff-index", new))
        unstaged = await diff("diff-files", "-0")
        if not scope.unstaged:
            return await diff("diff-index", "--cached", old) if scope.staged else {}, set(unstaged)
        if not (scope.staged or scope.compare_to):
            return unstaged, set()
        whole, staged = await asyncio.gather(diff("diff-index", old), diff("diff-index", "--cached", old))
        if not scope.compare_to:
            self.change.partly_staged += [well_formed(str(git.top / name)) for name in staged if name in unstaged]
        undone = {name: patch for name, patch in staged.items() if name not in whole and not scope.compare_to}
        return whole | undone, set(undone)  # an edit that is staged, and undone on disk, would still be committed

    def _add_all(self, top: Path, patches: Mapping[str, Patch], stale: set[str], untracked: list[str]) -> None:
        for count, name in enumerate(dict.fromkeys([*patches, *untracked])):
            path = top / name
            try:
                if self.size > limits.CALL_FILE_BYTES or count >= limits.FOLDER_FILES:
                    raise UnreadableError("the change is too large for one call")
                if _LOCK_FILE.fullmatch(path.name):
                    raise UnreadableError("generated lock file; name it in `files` to send it")
                if name in patches:
                    self._add_patch(top, patches[name], on_disk=name not in stale)
                else:
                    self._add_whole(path)
            except UnreadableError as error:
                self.change.omitted.append(Omission(well_formed(str(path)), str(error)))

    def _add_patch(self, top: Path, patch: Patch, *, on_disk: bool) -> None:
        path = top / patch.name
        if refusal := self.reach.refusal(path) or self.reach.refusal(top / patch.old_name):
            raise UnreadableError(refusal)
        if patch.unmerged:
            raise UnreadableError("unresolved merge conflict")
        on_disk = on_disk and os.path.realpath(path) == str(path) and os.path.isfile(path)  # noqa: PTH113
        if patch.binary and on_disk and b"\0" in read_bytes(path, self.reach, limits.FILE_BYTES):
            return self._add_whole(path)  # git takes UTF-16 text for binary
        text = None if patch.binary else decode(patch.text)
        if text is None:
            raise UnreadableError("binary file")
        if "PRIVATE KEY" in text or "PRIVATE KEY" in self._current_text(path):
            text = mask_key_lines(text)
        name = well_formed(str(path))
        self.change.add_text(name + DIFF_SUFFIX, text, self.reach, "diff", numbered=False)
        self.size += len(text)
        if on_disk and (lines := patch.changed):
            self.change.changed[name] = lines
        return None

    def _current_text(self, path: Path) -> str:
        """Raises only for a file whose content shows it to be a credential."""
        try:
            return "" if path.is_symlink() else read_text(path, self.reach)[0]
        except UnreadableError as error:
            if str(error) == CREDENTIAL:
                raise
            return ""

    def _add_whole(self, path: Path) -> None:
        if path.is_symlink():
            raise UnreadableError("symbolic link")
        text, masked = read_text(path, self.reach)
        excerpt = Excerpt(well_formed(str(path)), text, origin="diff", reason="part of the change")
        self.change.excerpts.append(excerpt)
        self.change.changed[excerpt.path] = [(1, excerpt.end)]
        self.size += len(text)
        if masked:
            self.change.redactions[excerpt.path] = masked


async def _sides(git: Git, scope: Scope) -> tuple[str, str | None]:
    """The ids of the old side, and of the new one unless that is the index or the work tree."""
    if not scope.compare_to:
        head = await git.commit("HEAD")
        return head or (await git.run("hash-object", "-t", "tree", "--stdin")).decode().strip(), None
    spanned = _RANGE.fullmatch(scope.compare_to)
    first, dots, last = spanned.groups() if spanned else (scope.compare_to, "", "")
    old, new = await _required(git, first or "HEAD"), await _required(git, last or "HEAD")
    if dots != "..":  # what the other branch gained since the fork is not part of this change
        old = await git.lookup("merge-base", old, new) or old
    return old, new if dots or not (scope.staged or scope.unstaged) else None


async def _required(git: Git, ref: str) -> str:
    if commit := await git.commit(ref):
        return commit
    trunks = [name for name in ("main", "master", "origin/main", "origin/master") if await git.commit(name)]
    example = f", such as {trunks[0]}" if trunks else ""
    remedy = f"Compare to a commit, A..B, a tag or a branch{example}."
    raise InputError(f"{ref[:200]!r} names no commit in {git.folder}. {remedy}")
