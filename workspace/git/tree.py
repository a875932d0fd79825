"""The files of one commit, read without checking it out."""

import asyncio
import os
import posixpath
import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from workspace.file_access import FileAccess
from workspace.git.attributes import ATTRIBUTES_FILE, CHECK_ATTR, Attributes, parse_attributes
from workspace.git.blobs import read_blobs
from workspace.git.command import Git
from workspace.project_file import NAME, ProjectFile, parse_project_file

_LINK_MODE = "120000"
_MOST_LINKS = 8


@dataclass(frozen=True)
class Tree:
    """A commit's files. Names start at the top of the work tree."""

    git: Git
    entries: Mapping[str, str]  # "mode type id", left as git wrote it since few of them are ever needed

    @classmethod
    async def read(cls, git: Git, commit: str) -> Self:
        """List a commit, or the empty tree."""
        entries = {}
        for row in await git.names("ls-tree", "-r", "-z", "--full-tree", commit):
            facts, _, name = row.partition("\t")
            entries[name] = facts
        return cls(git, entries)

    @cached_property
    def _folders(self) -> set[str]:
        folders: set[str] = set()
        for name in self.entries:
            folder = name.rpartition("/")[0]
            while folder and folder not in folders:
                folders.add(folder)
                folder = posixpath.dirname(folder)
        return folders

    def has(self, name: str) -> bool:
        """Whether the commit has this file or folder."""
        return name in self.entries or name in self._folders

    async def contents(self, names: Iterable[str]) -> dict[str, bytes]:
        """The content of these files. Those that are missing or too large are left out."""
        object_ids = {name: self.entries[name].split()[-1] for name in names if name in self.entries}
        blobs = await read_blobs(self.git, object_ids.values())
        return {name: blobs[object_id] for name, object_id in object_ids.items() if object_id in blobs}

    async def resolve(self, name: str) -> str | None:
        """The file that a name leads to within the commit, through any links. None if there is none."""
        for _ in range(_MOST_LINKS):
            if name not in self.entries:
                return None
            if not self.entries[name].startswith(_LINK_MODE):
                return name
            target = os.fsdecode((await self.contents([name])).get(name, b""))
            name = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
        return None

    async def project_file(self, folder: Path, access: FileAccess) -> ProjectFile:
        """The commit's `.confer.toml` in a folder, or an empty one. Raises ConfigError."""
        path = folder / NAME
        name = await self.resolve(path.relative_to(self.git.top).as_posix())
        if name is None:
            return ProjectFile(path)
        raw = (await self.contents([name])).get(name, b"")
        return await asyncio.to_thread(parse_project_file, Path(f"{path} (in the base commit)"), raw, access)

    async def attributes(self, names: Collection[str]) -> dict[str, Attributes]:
        """What the commit's own `.gitattributes` files say of these names, which need not be in it."""
        rows = [
            f"{facts}\t{name}\0"
            for name, facts in self.entries.items()
            if name.endswith(ATTRIBUTES_FILE) and posixpath.basename(name) == ATTRIBUTES_FILE
        ]
        if not (rows and names):
            return {}
        asked = b"".join(os.fsencode(f"{self.git.top / name}\0") for name in names)
        # Before version 2.40, git reads attributes only from the disk or an index.
        with tempfile.TemporaryDirectory(prefix="confer-index-") as scratch:
            git = self.git.with_scratch_index(Path(scratch, "index"))
            await git.run("update-index", "-z", "--index-info", stdin=os.fsencode("".join(rows)))
            output = await git.run(*CHECK_ATTR, "--cached", stdin=asked)
        return dict(zip(names, parse_attributes(output), strict=True))
