"""Asking git for the diff of each tracked file in a change."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from foundation.decoding import decode
from foundation.text import well_formed
from workspace.diffs.parser import FileDiff, file_diffs
from workspace.git.command import Git
from workspace.git.filters import Filtered, compare_filtered, filters_of
from workspace.git.sides import ChangeScope, Sides

_STAGED_NOTE = "(This is the staged version, which a commit would hold. The version on the disk follows.)"


@dataclass(frozen=True)
class Patches:
    """The diffs of a repository's tracked files. Names start at the top of the work tree."""

    # A file has several if it changed its type, or if its staged version has lines that the disk lacks.
    diffs: Mapping[str, Sequence[FileDiff]]
    stale: Collection[str] = ()  # the new side of these is not what is on the disk
    partly_staged: Collection[str] = ()
    undecided: Collection[str] = ()  # filtered files that may or may not have changed


async def read_patches(git: Git, scope: ChangeScope, sides: Sides) -> Patches:
    """The diffs between the two sides, of the kinds of change that the scope includes."""
    if sides.new:
        committed, on_disk = await asyncio.gather(
            _diff(git, "diff-tree", "-r", sides.old, sides.new), _diff(git, "diff-index", sides.new)
        )
        return Patches(committed, stale=set(on_disk))
    if not scope.unstaged:
        staged = await _diff(git, "diff-index", "--cached", sides.old) if scope.staged else {}
        return Patches(staged, stale=set(await _diff(git, "diff-files", "-0")))
    return await _up_to_work_tree(git, scope, sides.old)


async def _up_to_work_tree(git: Git, scope: ChangeScope, old: str) -> Patches:
    differing = await _diff(git, "diff-files", "-0")
    filtered = await compare_filtered(git, await filters_of(git, differing))
    only_touched = {name for name, state in filtered.items() if state is not Filtered.EDITED}
    undecided = [name for name, state in filtered.items() if state is Filtered.UNKNOWN]
    unstaged = {name: diffs for name, diffs in differing.items() if name not in only_touched}
    if not (scope.staged or scope.compare_to):
        return Patches(unstaged, undecided=undecided)
    staged = await _diff(git, "diff-index", "--cached", old)
    # Git looks at every file on the disk for this, which is needless if one of the two steps changes nothing.
    whole = await _diff(git, "diff-index", old) if staged and differing else staged or differing
    diffs = {name: each for name, each in whole.items() if name not in only_touched}
    # Without a base, the subject is the next commit, which would hold a staged edit even if the disk has undone it.
    from_index = {
        name: each
        for name, each in staged.items()
        if name not in diffs and (name in only_touched or not scope.compare_to)
    }
    partly_staged = [] if scope.compare_to else [name for name in staged if name in unstaged]
    for name in partly_staged:
        if name in diffs and _added(staged[name]) - _added(diffs[name]):
            first, *rest = staged[name]
            diffs[name] = [replace(first, header=[_STAGED_NOTE, *first.header]), *rest, *diffs[name]]
    return Patches(diffs | from_index, set(from_index), partly_staged, undecided)


def _added(diffs: Sequence[FileDiff]) -> set[str]:
    return {line.text for diff in diffs for line in diff.lines if line.kind == "added"}


async def _diff(git: Git, *arguments: str) -> dict[str, list[FileDiff]]:
    return await asyncio.to_thread(diffs_by_name, await git.diff(*arguments))


def diffs_by_name(output: bytes) -> dict[str, list[FileDiff]]:
    """Parse git's output. Each file has its own encoding, so the bytes are kept until it is known whose they are."""
    diffs: dict[str, list[FileDiff]] = {}
    for diff in file_diffs(output.decode("utf-8", "surrogateescape")):
        diffs.setdefault(diff.path, []).append(_decoded(diff))
    return diffs


def _decoded(diff: FileDiff) -> FileDiff:
    """The diff with its lines read in the file's own encoding, if that is not UTF-8."""
    if well_formed(diff.text) == diff.text:  # no byte had to be escaped
        return diff
    # A lone carriage return ends a line for `decode`, but not for git.
    decoded = decode(diff.text.replace("\r", " ").encode("utf-8", "surrogateescape"))
    if decoded is None:  # it is mostly control characters; its other bytes become U+FFFD
        return replace(diff, guessed_encoding="utf-8")
    reread = file_diffs(decoded.text)
    return replace(diff, hunks=reread[0].hunks, guessed_encoding=decoded.guessed_encoding) if reread else diff
