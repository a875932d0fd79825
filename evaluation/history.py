"""Reading a repository's commits, their files, and who wrote a line."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from foundation.decoding import decode
from workspace.git.blobs import read_blobs
from workspace.git.command import Git

_FORMAT = ("--no-notes", "--encoding=UTF-8", "--format=%H%n%P%n%ct%n%B", "-z")
_BLAMED = re.compile(rb"^([0-9a-f]{40,64}) (\d+) (\d+)\b.*?^filename ([^\n]+)$", re.MULTILINE | re.DOTALL)
_AROUND = 5  # lines; git sees that code was moved only if it is asked about enough of it


class Commit(NamedTuple):
    """A commit's header and message."""

    id: str
    parents: list[str]
    time: int
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0].strip()


class ChangedFile(NamedTuple):
    """One file of a commit."""

    path: str
    old_path: str
    lines: int  # added and removed


class Origin(NamedTuple):
    """Where a line was written: the commit, and the line's file and number in that commit."""

    commit: str
    path: str
    line: int


async def read_commits(git: Git, start: str, most: int) -> list[Commit]:
    """A commit and its ancestors, newest first."""
    output = await git.run("log", *_FORMAT, f"--max-count={most}", start, "--")
    commits = []
    for entry in filter(None, output.decode(errors="replace").split("\0")):
        commit_id, parents, time, message = entry.split("\n", 3)
        commits.append(Commit(commit_id, parents.split(), int(time or 0), message.strip()))
    return commits


async def changed_files(git: Git, commit: Commit) -> list[ChangedFile]:
    """The files that a commit changed, with renames followed."""
    options = ("-r", "-M", "--root", "--no-commit-id", "--numstat", "-z")
    entries = iter(await git.names("diff-tree", *options, commit.id))
    files = []
    for entry in entries:
        added, removed, path = entry.split("\t", 2)
        old_path, path = (path, path) if path else (next(entries), next(entries))
        files.append(ChangedFile(path, old_path, 0 if added == "-" else int(added) + int(removed)))
    return files


async def versions_of(git: Git, commit: Commit, file: ChangedFile) -> tuple[str, str]:
    """A file's text before a commit and after it. Both are empty if it cannot be read as text."""
    if not (file.path + file.old_path).isprintable():
        return "", ""
    names = [f"{commit.id}^:{file.old_path}", f"{commit.id}:{file.path}"]
    blobs = await read_blobs(git, names)
    old, new = (decode(blobs.get(name, b"")) for name in names)
    return (old.text, new.text) if old and new else ("", "")


async def blame(git: Git, commit: str, path: str, lines: Iterable[int]) -> dict[int, Origin]:
    """Where these lines of a file, and those near them, were written. To move or indent a line is not to write it."""
    ranges = [f"-L{max(1, line - _AROUND)},{line + _AROUND}" for line in sorted(lines)]
    # No list of ignored commits: the file that a user's config names may not exist in this repository.
    options = ("--line-porcelain", "-w", "-M", "-C", "--no-textconv", "--no-ignore-revs-file")
    output = await git.run("blame", *options, *ranges, commit, "--", path)
    return {
        int(line): Origin(origin.decode(), os.fsdecode(name), int(first_line))
        for origin, first_line, line, name in _BLAMED.findall(output)
    }
