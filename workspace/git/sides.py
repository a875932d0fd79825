"""Which two states of a repository a change lies between."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from foundation.errors import InputError
from workspace.git.command import Git

_RANGE = re.compile(r"(.*?)(\.\.\.?)(.*)")
DEEPEN = "Fetch the whole history with `git fetch --unshallow`, or set `fetch-depth: 0` for actions/checkout."


@dataclass(frozen=True)
class ChangeScope:
    """What counts as the change. `compare_to` is a ref, whose fork point is the old side, or a range of commits."""

    compare_to: str | None = None
    staged: bool = True
    unstaged: bool = True
    untracked: bool = True
    depth: int = 5  # how far down to look for further repositories


@dataclass(frozen=True)
class Sides:
    """The old and the new state that a change lies between."""

    old: str  # the id of a commit, or of the empty tree
    new: str | None  # None for the index or the work tree
    head: str  # the newest commit of the change, or the one that it would be made on; empty if there is none
    warning: str | None = None


class Base(NamedTuple):
    """The commit that the change in a folder is compared with."""

    folder: Path
    commit: str


class Revision(NamedTuple):
    """Where a change lies in its repository's history. All is empty for code that git did not show."""

    base: str = ""
    head: str = ""
    rules_from: Sequence[Base] = ()  # one for each repository; none for uncommitted work, whose rules are on the disk


async def find_sides(git: Git, scope: ChangeScope) -> Sides:
    """Resolve a scope to commits. Raises InputError where the change cannot be told from other people's."""
    if not scope.compare_to:
        head = await git.commit("HEAD")
        old = head or (await git.run("hash-object", "-t", "tree", "--stdin")).decode().strip()
        return Sides(old, None, head or "")
    spanned = _RANGE.fullmatch(scope.compare_to)
    base, dots, tip = spanned.groups() if spanned else (scope.compare_to, "", "")
    old = await _required_commit(git, base or "HEAD")
    new = await _required_commit(git, tip or "HEAD")
    if dots != "..":  # what the other branch gained since the fork is not part of this change
        old = await _fork_point(git, old, new, base)
    is_committed = dots or not (scope.staged or scope.unstaged)
    return Sides(old, new if is_committed else None, new, await _lag_warning(git, base))


def base_of(compare_to: str) -> str:
    """The ref that a change is compared with: the one given, or the start of a range."""
    spanned = _RANGE.fullmatch(compare_to)
    return (spanned[1] if spanned else compare_to) or "HEAD"


async def _required_commit(git: Git, ref: str) -> str:
    if commit := await git.commit(ref):
        return commit
    trunks = [name for name in ("main", "master", "origin/main", "origin/master") if await git.commit(name)]
    example = f", such as {trunks[0]}" if trunks else ""
    remedy = f"Compare to a commit, A..B, a tag or a branch{example}."
    if await is_shallow(git):
        remedy += f" This clone is shallow, so it may never have been fetched. {DEEPEN}"
    raise InputError(f"{ref[:200]!r} names no commit in {git.folder}. {remedy}")


async def _fork_point(git: Git, old: str, new: str, base: str) -> str:
    if fork := await git.lookup("merge-base", old, new):
        return fork
    # A shallow clone hides a commit's parents from merge-base, but the commit itself still names them.
    commit_header = (await git.run("cat-file", "commit", new)).partition(b"\n\n")[0]
    if f"parent {old}".encode() in commit_header.splitlines():
        return old
    if await is_shallow(git):
        raise InputError(
            f"This clone is shallow and lacks the commit where the branch left {base}, so its change cannot be told"
            f" from what {base} gained since. {DEEPEN}"
        )
    raise InputError(f"{base} shares no history with this branch. To compare the two all the same, give {base}..HEAD.")


async def is_shallow(git: Git) -> bool:
    """Whether the clone lacks the older part of its history."""
    return await git.lookup("rev-parse", "--is-shallow-repository") == "true"


async def _lag_warning(git: Git, base: str) -> str | None:
    """Warn if the base is a local branch that lacks commits of its upstream: they may pass for part of the change."""
    branch = f"refs/heads/{base.removeprefix('refs/heads/')}"
    if not await git.commit(branch):
        return None
    upstream = await git.lookup("for-each-ref", "--count=1", "--format=%(upstream:short)", branch) or f"origin/{base}"
    newest = await git.commit(upstream)
    behind = int(await git.lookup("rev-list", "--count", f"{branch}..{newest}") or 0) if newest else 0
    if not behind:
        return None
    commits = "1 commit" if behind == 1 else f"{behind} commits"
    return (
        f"{base} is {commits} behind {upstream}, so other people's work may be reviewed as part of this change."
        f" Compare to {upstream}, or update {base}."
    )
