"""The rule indexes that a process keeps, for the projects and scopes that it met lately."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from knowledge.committed import CommittedDocuments
from knowledge.documents import ProjectDocuments
from knowledge.model import Knowledge
from knowledge.relevance import RuleIndex
from workspace.file_access import FileAccess

_KEPT = 16


class RuleIndexCache:
    """Keeps the indexes of design documents and of stored knowledge from call to call."""

    def __init__(self) -> None:
        self._documents = lru_cache(_KEPT)(ProjectDocuments)
        self._committed = lru_cache(_KEPT)(CommittedDocuments)
        self._entries: tuple[Knowledge | None, Callable[..., RuleIndex] | None] = (None, None)

    def documents(self, folder: Path, access: FileAccess) -> ProjectDocuments:
        """The documents of a folder that the caller may read. Nothing outside it is read, so callers share them."""
        return self._documents(folder, replace(access, base=folder, roots=(folder,)))

    def committed(self, folder: Path, commit: str) -> CommittedDocuments:
        """The documents of a folder, as a commit that the caller may read holds them."""
        return self._committed(folder, commit)

    def entries(self, knowledge: Knowledge, scopes: Sequence[str]) -> RuleIndex:
        """The index of the stored rules that apply in these scopes. Building it blocks."""
        indexed, index_of = self._entries
        if indexed is not knowledge or index_of is None:
            index_of = lru_cache(_KEPT)(lambda *scopes: RuleIndex(knowledge.visible_from(*scopes)))
            self._entries = (knowledge, index_of)
        return index_of(*scopes)
