"""A project's recent commits, and which files have changed together in them."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from workspace.git.command import Git

_COMMITS = 1000
_SWEEPING = 15  # files; a larger commit reformats or renames, and ties nothing together
_SUBJECT_CHARS = 200
_DOUBT = 2  # commits that are taken to have gone the other way, so that one coincidence is no habit


class Companion(NamedTuple):
    """How often a file has changed with another."""

    of: str  # the other file
    together: int  # commits
    out_of: int  # those that changed the other file

    @property
    def share(self) -> float:
        return self.together / (self.out_of + _DOUBT)


class Commit(NamedTuple):
    """One commit's first line, and the files that it changed."""

    subject: str
    files: frozenset[str]  # relative to the folder that git was opened in


@dataclass(frozen=True)
class RecentCommits:
    """The last commits, newest first."""

    commits: Sequence[Commit] = ()

    @classmethod
    async def read(cls, git: Git, head: str) -> Self:
        """Read the commits that lead up to `head`, which is an id. Raises GitError."""
        options = (f"--max-count={_COMMITS}", "--no-merges", "--min-parents=1", "--no-renames", "--relative")
        output = await git.run("log", *options, "--name-only", "-z", "--format=%x00>%s", head, "--")
        commits = []
        # No name is empty, nor is a subject with its mark, so two NULs in a row can only begin a commit.
        for entry in os.fsdecode(output).strip("\0").split("\0\0"):
            subject, _, listed = entry.partition("\0\n")
            names = listed.split("\0")
            if listed and len(names) <= _SWEEPING:
                commits.append(Commit(subject[1:_SUBJECT_CHARS], frozenset(names)))
        return cls(commits)

    def companions(self, paths: Collection[str]) -> dict[str, Companion]:
        """The other files that have changed with some of these, each with the one that it follows most closely."""
        counts: dict[str, Counter[str]] = {path: Counter() for path in paths}
        for commit in self.commits:
            for path in commit.files.intersection(counts):
                counts[path].update(commit.files)
        pairs = [
            (other, Companion(path, together, count[path]))
            for path, count in counts.items()
            for other, together in count.items()
            if other not in counts
        ]
        return dict(sorted(pairs, key=lambda pair: (pair[1].share, pair)))
