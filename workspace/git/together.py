"""Which files have changed together in a project's recent commits."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from workspace.git.command import Git

_COMMITS = 1000
_SWEEPING = 15  # files; a larger commit reformats or renames, and ties nothing together
_DOUBT = 2  # commits that are taken to have gone the other way, so that one coincidence is no habit


class Companion(NamedTuple):
    """How often a file has changed with another."""

    of: str  # the other file
    together: int  # commits
    out_of: int  # those that changed the other file

    @property
    def share(self) -> float:
        return self.together / (self.out_of + _DOUBT)


@dataclass(frozen=True)
class RecentCommits:
    """The files of each recent commit, relative to the folder that git was opened in."""

    commits: Sequence[frozenset[str]] = ()

    @classmethod
    async def read(cls, git: Git, head: str) -> Self:
        """Read the commits that lead up to `head`, which is an id. Raises GitError."""
        options = (f"--max-count={_COMMITS}", "--no-merges", "--min-parents=1", "--no-renames", "--relative")
        output = await git.run("log", *options, "--name-only", "-z", "--format=%x00", head, "--")
        # No name is empty, so two NULs in a row can only begin a commit.
        commits = (os.fsdecode(entry).strip("\0").removeprefix("\n").split("\0") for entry in output.split(b"\0\0"))
        return cls([frozenset(names) for names in commits if len(names) <= _SWEEPING])

    def companions(self, paths: Collection[str]) -> dict[str, Companion]:
        """The other files that have changed with some of these, each with the one that it follows most closely."""
        counts: dict[str, Counter[str]] = {path: Counter() for path in paths}
        for commit in self.commits:
            for path in commit.intersection(counts):
                counts[path].update(commit)
        pairs = [
            (other, Companion(path, together, count[path]))
            for path, count in counts.items()
            for other, together in count.items()
            if other not in counts
        ]
        return dict(sorted(pairs, key=lambda pair: (pair[1].share, pair)))
