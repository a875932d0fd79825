"""Adding what embeddings find to what words found."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from foundation.errors import ConferError
from retrieval.embeddings import Embedder, fuse

_SECONDS = 3  # for texts not yet embedded, in one search
_NEAR = 0.25  # the cosine from which a text that shares no word is taken to bear on a question
_NEAR_BEST = 0.75  # and its least share of the best cosine


class _Text(Hashable, Protocol):
    @property
    def gist(self) -> str: ...


T = TypeVar("T", bound=_Text)


@dataclass
class SemanticRanker:
    """One call's use of the embedder. Without one, or if it fails, rankings stay as they are."""

    embedder: Embedder | None
    warn: Callable[[str], None]

    def widen(self, ranked: list[T], candidates: Sequence[T], questions: Sequence[str]) -> list[T]:
        """Add the candidates that embeddings find near a question, and fuse both rankings. This blocks."""
        if self.embedder is None or not candidates or not questions:
            return ranked
        items = list(dict.fromkeys([*ranked, *candidates]))  # the likeliest are embedded first
        gists = [item.gist for item in items]
        best = dict[int, float]()
        try:
            for question in questions:
                cosines = self.embedder.similarities_within(_SECONDS / len(questions), question, gists)
                floor = max(_NEAR, max(cosines.values(), default=0) * _NEAR_BEST)
                best |= {at: cosine for at, cosine in cosines.items() if cosine >= max(floor, best.get(at, 0))}
        except ConferError as error:
            self.warn(str(error))
            return ranked
        if len(cosines) < len(items):
            self.warn(
                f"Only {len(cosines):,} of {len(items):,} texts are embedded so far; the rest were ranked by words."
            )
        return fuse([items[at] for at in sorted(best, key=lambda at: -best[at])], ranked)
