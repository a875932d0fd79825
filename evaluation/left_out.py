"""Keeping out of a replay the committed files that git now ignores, and those whose content the clone lacks."""

import asyncio
import os
import re
from dataclasses import replace

from evaluation.history import Commit
from workspace.file_access import FileAccess
from workspace.git.command import Git
from workspace.walk import ignored_among

_ADDED_FILES = ("--format=", "--name-only", "-z", "--root", "-c", "--no-renames", "--diff-filter=A")


async def leave_out_files(source: Git, scratch: Git, change: Commit) -> str:
    """Make the scratch repository ignore them, and return the commit to check out. Raises GitError.

    Ignore rules do not hold for tracked files. So the parent and the change are committed again without them, on top of
    the parent.
    """
    paths = {source.top / name: name for name in await scratch.names("log", *_ADDED_FILES, change.id, "--")}
    access = FileAccess(source.top, environment=source.environment)
    names = {paths[path] for path in await asyncio.to_thread(ignored_among, paths, source.top, access)}
    names |= await _missing(scratch, change)
    if not names:
        return change.id
    exclude = scratch.top / ".git" / "info" / "exclude"
    exclude.parent.mkdir(exist_ok=True)
    exclude.write_bytes(os.fsencode("".join(f"{_as_pattern(name)}\n" for name in names)))
    base = change.parents
    if base:
        base = [await _commit_without(scratch, names, base[0], base, "Leave out some files", change.time)]
    return await _commit_without(scratch, names, change.id, base, change.message, change.time)


async def _missing(git: Git, change: Commit) -> set[str]:
    """The files of a change and its parent that cannot be checked out."""
    commits = [change.id, *change.parents]
    listed = await git.run("rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", *commits, "--")
    blobs = set(listed.decode().replace("?", "").split())
    rows = [row.partition("\t") for each in commits if blobs for row in await git.names("ls-tree", "-r", "-z", each)]
    return {name for facts, _, name in rows if facts.split()[2] in blobs}


def _as_pattern(name: str) -> str:
    """The line of an ignore file that matches this name."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name).replace("\n", "?").replace("\r", "?")


async def _commit_without(git: Git, names: set[str], commit: str, parents: list[str], message: str, time: int) -> str:
    """A new commit with another's files, less these. Its id is the same each time, so cached answers still fit."""
    facts = {"NAME": "Confer", "EMAIL": "", "DATE": f"@{time} +0000"}
    identity = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in facts.items()}
    git = replace(git, environment={**git.environment, **identity}).with_scratch_index(git.top / ".git" / "other-index")
    await git.run("read-tree", commit)
    await git.run("update-index", "--force-remove", "-z", "--stdin", stdin=os.fsencode("\0".join([*names, ""])))
    tree = (await git.run("write-tree")).decode().strip()
    links = [word for parent in parents for word in ("-p", parent)]
    return (await git.run("commit-tree", "--no-gpg-sign", *links, tree, stdin=message.encode())).decode().strip()
