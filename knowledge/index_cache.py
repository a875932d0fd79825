"""The indexes that a process keeps, for the projects and scopes that it met lately."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from knowledge.documents import ProjectDocuments
from knowledge.model import Knowledge
from knowledge.relevance import RuleIndex
from workspace.file_access import FileAccess

_KEPT = 16


class RuleIndexCache:
    def __init__(self) -> None:
        self._documents = lru_cache(_KEPT)(ProjectDocuments)
        self._entries: tuple[Knowledge | None, dict[str, RuleIndex]] = (None, {})

    def documents(self, folder: Path, access: FileAccess) -> ProjectDocuments:
        """For a folder that is within the caller's reach. Nothing outside it is read, so all callers share it."""
        return self._documents(folder, replace(access, base=folder, roots=(folder,)))

    def entries(self, knowledge: Knowledge, scope: str) -> RuleIndex:
        """This blocks."""
        indexed, by_scope = self._entries
        if indexed is not knowledge or len(by_scope) > _KEPT:
            by_scope = {}
            self._entries = (knowledge, by_scope)
        if scope not in by_scope:
            by_scope[scope] = RuleIndex(knowledge.visible_from(scope))
        return by_scope[scope]
