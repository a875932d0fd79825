"""Re-ranking the likeliest files by what they mean, with the optional embedding model."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from retrieval.embeddings import Embedder
from retrieval.ranking import Hit
from workspace.excerpt import Excerpt

_FILES = 12


def rerank(hits: Sequence[Hit], question: str, read: Callable[[str], Excerpt | None], embedder: Embedder) -> list[Hit]:
    """Scale each file's score by how near its best unit is to the question. Raises ConfigError.

    Scores are scaled, where fusing would use ranks alone, so that a clear lead by words survives.
    """
    best: dict[str, str] = {}
    for hit in hits:
        if hit.path not in best and len(best) < _FILES and (file := read(hit.path)):
            best[hit.path] = f"{hit.path} {hit.unit.title}\n{file.part(hit.unit.start, hit.unit.end).text}"
    nearness = dict(zip(best, embedder.similarities(question, list(best.values())), strict=True))
    nearest = max(nearness.values(), default=0)
    farthest = min(nearness.values(), default=0)
    scaled = (replace(hit, score=hit.score * 2 ** (nearness.get(hit.path, farthest) - nearest)) for hit in hits)
    return sorted(scaled, key=lambda hit: -hit.score)
