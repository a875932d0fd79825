"""Searching entries as one searches the web: all words, "a phrase", or, -without."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final, get_args

from knowledge.model import KnowledgeEntry, TaskSize
from knowledge.semantic import SemanticRanker
from knowledge.words import stems

RESULTS: Final = 50

_TERM = re.compile(r'(-?)(?:["\u201c]([^"\u201d]*)["\u201d]?|(\S+))')
_CONTENT_WEIGHT = 0.4  # against 1 for a word among the entry's keywords
_SIZES = get_args(TaskSize)


@dataclass
class _Clause:
    """One alternative of a query: runs of stems, one word long unless they were quoted."""

    wanted: list[list[str]] = field(default_factory=list)
    unwanted: list[list[str]] = field(default_factory=list)

    def score(self, entry: KnowledgeEntry) -> tuple[float, float]:
        """The words' mean weight; and, to break ties, how much of the entry they make up."""
        for run in self.wanted:
            if not _has(entry, run):
                return 0, 0
        if not self.wanted or any(_has(entry, run) for run in self.unwanted):
            return 0, 0
        words = [word for run in self.wanted for word in run]
        weight = sum(1 if word in entry.keywords else _CONTENT_WEIGHT for word in words) / len(words)
        uses = sum(entry.keywords[word] + entry.words[word] for word in words)
        return round(weight, 6), uses / (entry.keywords.total() + entry.words.total())


def search(
    entries: Sequence[KnowledgeEntry], queries: Sequence[str], size: TaskSize | None, ranker: SemanticRanker
) -> list[KnowledgeEntry]:
    """The entries that match, best first, each by its best query. This blocks.

    `size` keeps the entries of that size or larger, and those without one.
    """
    sizes = {None, *_SIZES[_SIZES.index(size) if size else 0 :]}
    sized = [entry for entry in entries if entry.task_size in sizes]
    if "*" in map(str.strip, queries):
        return sized[::-1]
    clauses = [clause for query in queries for clause in _parse(query)]
    scores = {entry.id: max((clause.score(entry) for clause in clauses), default=(0, 0)) for entry in sized}
    ranked = sorted((entry for entry in sized if scores[entry.id][0]), key=lambda entry: scores[entry.id], reverse=True)
    # Operators ask for exact matches, so only plain queries are widened.
    return ranker.widen(ranked, sized, [query for query in queries if _is_plain(query)])


def _is_plain(query: str) -> bool:
    return bool(stems(query)) and not any(minus or phrase for minus, phrase, _ in _TERM.findall(query))


def _parse(query: str) -> list[_Clause]:
    clauses = [_Clause()]
    for minus, phrase, word in _TERM.findall(query):
        if word.lower() == "or" and not minus:
            clauses.append(_Clause())
        elif run := stems(phrase or word):
            if minus:
                clauses[-1].unwanted.append(run)
            else:
                clauses[-1].wanted += [run] if phrase else [[stem] for stem in run]
    return clauses


def _has(entry: KnowledgeEntry, run: list[str]) -> bool:
    if len(run) == 1:
        return run[0] in entry.keywords or run[0] in entry.words
    phrase = f" {' '.join(run)} "
    texts = (entry.context, entry.content)
    return all(_has(entry, [word]) for word in run) and any(phrase in f" {' '.join(stems(t))} " for t in texts)
