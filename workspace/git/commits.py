"""The commits that lead up to what is under review. Nothing here is masked, and no other commit can be named."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from foundation.decoding import decode
from workspace.file_access import FileAccess
from workspace.git.command import Git
from workspace.git.sides import is_shallow

Lines = tuple[int, int]  # the first and the last

# A name and steps back from it. Git's other forms reach reflogs (`@{1}`), the index (`:0:`) and every ref (`:/text`).
_REVISION = re.compile(r"(?P<name>@|\w[\w./+@-]{0,200})(?P<steps>(?:[~^]\d{0,6}){0,20})")
_LOG_OPTIONS = ("--no-patch", "--no-notes", "--no-ext-diff", "--no-textconv", "--no-color", "--encoding=UTF-8")
_LOG_FORMAT = "--format=%H%n%as%n%an%n%B%x00"
_BLAMED_LINE = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+)", re.MULTILINE)
_SHORT_ID = 10


class Commit(NamedTuple):
    """What a commit says about itself."""

    id: str
    date: str
    author: str
    message: str


class FileChange(NamedTuple):
    """What a commit did to one file. A side on which the file does not exist has no blob."""

    old_name: str
    name: str
    old_blob: str | None
    blob: str | None


def short_id(commit: str) -> str:
    return commit[:_SHORT_ID]


@dataclass(frozen=True)
class Commits:
    """A repository's history as far as `head`. Names of files start at the top of the work tree."""

    git: Git
    head: str  # what HEAD means here; empty before the first commit
    tips: Sequence[str]  # the head, and the commits that it is compared with
    checked_out: str  # what HEAD means to git
    cut_off: Sequence[str]  # the oldest commits of a shallow clone, which seem to add every file

    @classmethod
    async def open(cls, folder: Path, access: FileAccess, head: str = "", bases: Sequence[str] = ()) -> Self:
        """The history behind `head`, or else HEAD, and behind `bases`. Raises what `Git.open` does."""
        git = await Git.open(folder, access, access.environment)
        # A replacement ref could graft any commit in, and an empty `.git` would hand over to the repository above.
        fences = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_CEILING_DIRECTORIES": str(git.top.parent)}
        git = replace(git, folder=git.top, environment={**git.environment, **fences})
        checked_out = await git.commit("HEAD") or ""
        head = head or checked_out
        others = [await git.commit(base) for base in bases if base and base != head]  # a base may be the empty tree
        tips = [tip for tip in (head, *others) if tip]
        oldest = await git.run("rev-list", "--max-parents=0", *tips, "--") if tips and await is_shallow(git) else b""
        return cls(git, head, tips, checked_out, oldest.decode().split())

    async def resolve(self, revision: str) -> str | None:
        """The commit that a model's words name. None if there is none, and just the same if it is out of reach."""
        parts = _REVISION.fullmatch(revision)
        if not (parts and self.head):
            return None
        named = self.head if parts["name"] in ("HEAD", "@") else await self.git.commit(parts["name"])
        if named is None or await self.git.run("rev-list", "--max-count=1", named, "--not", *self.tips, "--"):
            return None
        return await self.git.commit(named + parts["steps"]) if parts["steps"] else named

    async def log(self, tip: str, names: Sequence[str], most: int, since: str = "") -> list[Commit]:
        """The latest commits up to `tip`, and after `since`, that changed these files or folders."""
        return await self._log(f"--max-count={most}", "--no-follow", *_span(since, tip), "--", *names)

    async def log_of_lines(
        self, tip: str, name: str, lines: Sequence[Lines], most: int, since: str = ""
    ) -> list[Commit]:
        """The same for some lines of a file, as `tip` numbers them. They are followed across renames."""
        ranges = (f"-L{first},{last}:{name}" for first, last in lines)
        return await self._log(f"--max-count={most}", "--no-follow", "-M", *ranges, *_span(since, tip))

    async def describe(self, ids: Sequence[str]) -> list[Commit]:
        """These commits, newest first."""
        return await self._log("--no-walk", "--stdin", stdin="\n".join(ids).encode() + b"\n") if ids else []

    async def blame(self, tip: str, name: str, lines: Lines) -> Mapping[int, str]:
        """The commit that last changed each of these lines."""
        # The config can name any file as the list of revisions to ignore, and git would quote it in an error.
        options = ("--porcelain", "--no-textconv", "--no-ignore-revs-file", f"-L{lines[0]},{lines[1]}")
        output = await self.git.run("blame", *options, tip, "--", name)
        return {int(number): commit.decode() for commit, number in _BLAMED_LINE.findall(output)}

    async def sides_of(self, commit: str) -> list[str]:
        """What diff-tree compares to show a commit. A merge is compared with its first parent."""
        parent = await self.git.commit(f"{commit}^")
        return [parent, commit] if parent else ["--root", commit]

    async def changes(self, *arguments: str, command: str = "diff-tree", stdin: bytes = b"") -> list[FileChange]:
        """The files that differ between the sides that the arguments give, with renames paired up."""
        quiet = ("-r", "--no-commit-id") if command == "diff-tree" else ()
        output = await self.git.run(command, *quiet, "--raw", "-z", "--no-abbrev", "-M", *arguments, "--", stdin=stdin)
        fields = iter(os.fsdecode(output).split("\0")[:-1])
        changes = []
        for facts in fields:
            _, _, old_blob, blob, status = facts.split()
            old_name = next(fields)
            name = next(fields) if status[0] in "RC" else old_name
            changes.append(FileChange(old_name, name, _blob_or_none(old_blob), _blob_or_none(blob)))
        return changes

    async def blob_of(self, commit: str, name: str) -> str | None:
        """The id of a regular file's content in a commit. A folder, a link and a submodule have none."""
        for row in await self.git.names("ls-tree", "-z", commit, "--", name):
            facts, _, listed = row.partition("\t")
            if listed == name and facts.startswith("100"):
                return facts.split()[2]
        return None

    async def _log(self, *arguments: str, stdin: bytes = b"") -> list[Commit]:
        output = await self.git.run("log", *_LOG_OPTIONS, _LOG_FORMAT, *arguments, stdin=stdin)
        commits = []
        for record in output.split(b"\0")[:-1]:
            commit, date, author, message = (_text(field) for field in record.lstrip(b"\n").split(b"\n", 3))
            commits.append(Commit(commit, date, author, message))
        return commits


def _span(since: str, tip: str) -> list[str]:
    return [tip, f"^{since}"] if since else [tip]


def _blob_or_none(object_id: str) -> str | None:
    return object_id if object_id.strip("0") else None


def _text(field: bytes) -> str:
    decoded = decode(field)
    return decoded.text.strip() if decoded else ""
