"""A project's documents as a commit holds them, so that a branch cannot write the rules for its own review."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from knowledge.documents import (
    AGENT_FILES,
    LEAVES_PROJECT,
    MOST_DOCUMENTS,
    DesignRules,
    Document,
    assemble,
    committed_matches,
    within_limits,
)
from workspace.file_access import FileAccess
from workspace.git.command import Git
from workspace.git.tree import Tree
from workspace.project_file import ProjectFile
from workspace.reading import UnreadableError, masked_text


@dataclass(frozen=True)
class CommittedRules:
    """All that one commit says to a reviewer."""

    design: DesignRules
    agent_files: Mapping[Path, Document]  # AGENTS.md and the like, wherever they lie

    def instructions_for(self, files: Iterable[Path], project: Path) -> DesignRules:
        """The rules of the agents' files above these files and below the project's top, nearest first. This blocks."""
        above = sorted({folder for file in files for folder in file.parents} - {project}, reverse=True)
        wanted = [folder / name for folder in above for name in AGENT_FILES]
        found = {str(path): self.agent_files[path] for path in wanted if path in self.agent_files}
        return assemble(found, [], project, for_all_code=True)


class CommittedDocuments:
    """Reads one commit's rules once, however many parts of a review ask for them."""

    def __init__(self, folder: Path, commit: str) -> None:
        self._folder = folder
        self._commit = commit
        self._lock = asyncio.Lock()
        self._rules: CommittedRules | None = None

    async def rules(self, access: FileAccess) -> CommittedRules:
        """The rules. Raises GitError, or ConfigError for a bad `.confer.toml`."""
        async with self._lock:
            self._rules = self._rules or await self._read(access)
            return self._rules

    async def _read(self, access: FileAccess) -> CommittedRules:
        tree = await Tree.read(await Git.open(self._folder, access, access.environment), self._commit)
        settings = await tree.project_file(self._folder, access)
        listed, agent_files = await asyncio.to_thread(self._list, tree, settings)
        names = [*listed[:MOST_DOCUMENTS], *agent_files[:MOST_DOCUMENTS]]
        targets = {name: await tree.resolve(name) for name in names}
        contents = await tree.contents(filter(None, targets.values()))
        top = tree.git.top

        def document(name: str) -> Document:
            target = targets[name]
            if target is None or not (top / target).is_relative_to(self._folder):
                return Document(None, top / name, fault=LEAVES_PROJECT)
            return _document(top / target, contents.get(target), access)

        def build() -> CommittedRules:
            sizes = {str(top / name): len(contents.get(targets.get(name) or "", b"")) for name in listed}
            fitting, left_out = within_limits(sizes)
            documents = {path: document(Path(path).relative_to(top).as_posix()) for path in fitting}
            nested = {top / name: document(name) for name in agent_files[:MOST_DOCUMENTS]}
            return CommittedRules(assemble(documents, left_out, self._folder, settings), nested)

        return await asyncio.to_thread(build)

    def _list(self, tree: Tree, settings: ProjectFile) -> tuple[Sequence[str], Sequence[str]]:
        """The names of the design documents, and of the agents' files."""
        prefix = "".join(f"{part}/" for part in self._folder.relative_to(tree.git.top).parts)
        names = [name.removeprefix(prefix) for name in tree.entries if name.startswith(prefix)]
        listed = committed_matches(names, settings.design_globs)
        by_default = settings.design_globs is None
        agent_files = [name for name in names if by_default and name.rpartition("/")[2] in AGENT_FILES]
        return [prefix + name for name in listed], [prefix + name for name in agent_files]


def _document(path: Path, content: bytes | None, access: FileAccess) -> Document:
    try:
        if denial := access.denial_reason(path):
            raise UnreadableError.denied(denial)
        if content is None:
            raise UnreadableError("too large, or missing from this clone")
        return Document.of(None, path, masked_text(content, path, access))
    except UnreadableError as error:
        return Document(None, path, fault=str(error))
