"""A project's index at one moment, read only as far as a search needs it."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from retrieval.cache import OutlineCache
from retrieval.outline import Outline


@dataclass(frozen=True)
class IndexSnapshot:
    """Outlines by path, relative to the project and with forward slashes. Its methods block, and raise CacheLostError.

    Those that an earlier process made stay in the cache until they are asked for, so that a small change costs little
    however large the project is.
    """

    outlines: Mapping[str, Outline]  # those in memory
    stored: Set[str] = frozenset()  # the paths of the others
    cache: OutlineCache | None = field(default=None, repr=False)
    warning: str | None = None  # why it does not cover the whole project

    @cached_property
    def paths(self) -> set[str]:
        return {*self.outlines, *self.stored}

    def in_memory(self) -> Self:
        """Only the part of it that needs no cache."""
        return replace(self, stored=frozenset())

    def load(self, paths: Iterable[str]) -> dict[str, Outline]:
        """The outlines of those of these files that are indexed, in their order."""
        wanted = list(paths)
        unread = [path for path in wanted if path in self.stored]
        read = self.cache.outlines(unread) if self.cache and unread else {}
        return {path: outline for path in wanted if (outline := read.get(path) or self.outlines.get(path))}

    def files_with(self, terms: Iterable[int], most: int) -> dict[int, list[str]]:
        """The files that hold each term. A term that is in more than `most` is left out."""
        wanted = frozenset(terms)
        found = self.cache.files_with(wanted, most) if self.cache and self.stored else {term: [] for term in wanted}
        found = {term: [path for path in paths if path in self.stored] for term, paths in found.items()}
        rare = set(found)
        for path, outline in self.outlines.items():
            is_shorter = len(rare) * 8 < len(outline.terms)  # a look-up costs about as much as passing eight terms
            for term in list(filter(outline.count, rare)) if is_shorter else rare.intersection(outline.terms):
                found[term].append(path)
                if len(found[term]) > most:
                    rare.remove(term)
        return {term: sorted(found[term]) for term in rare}
