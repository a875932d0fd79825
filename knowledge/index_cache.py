"""The indexes that a process keeps, for the projects and scopes that it met lately."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from knowledge.documents import Shelf
from knowledge.model import Knowledge
from knowledge.relevance import Index
from workspace.file_access import Reach

_KEPT = 16


class Library:
    def __init__(self) -> None:
        self._shelves = lru_cache(_KEPT)(Shelf)
        self._entries: tuple[Knowledge | None, dict[str, Index]] = (None, {})

    def shelf(self, folder: Path, reach: Reach) -> Shelf:
        """For a folder that is within the caller's reach. Nothing outside it is read, so all callers share it."""
        return self._shelves(folder, replace(reach, base=folder, roots=(folder,)))

    def entries(self, knowledge: Knowledge, scope: str) -> Index:
        """This blocks."""
        indexed, by_scope = self._entries
        if indexed is not knowledge or len(by_scope) > _KEPT:
            by_scope = {}
            self._entries = (knowledge, by_scope)
        if scope not in by_scope:
            by_scope[scope] = Index(knowledge.visible_from(scope))
        return by_scope[scope]
