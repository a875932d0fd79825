"""Fuzzy search over messages. It ranks above the store, so every back end gives the same results."""

import asyncio
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from rapidfuzz import fuzz, process

from conversation.caller import Caller
from sessions.messages import Filter, SessionMessage
from sessions.sessions import Sessions
from sessions.visible import VisibleMessages

_ALL_WORDS = 90.0  # every word is there, but not as that phrase
_SLICE_CHARS = 100_000  # RapidFuzz keeps the interpreter's lock, so a thread would not spare the event loop
_PREVIEW_CHARS = 160
_CONTENT_CHARS = 1000


class MessageHit(NamedTuple):
    """A message that matches a search, with the view of its thread in which it was found."""

    score: float
    message: SessionMessage
    visible: VisibleMessages


def similarity(query: str, text: str) -> float:
    """How well the query matches some part of the text, from 0 to 100."""
    return next((score for _, score in _scores(query.lower(), [text.lower()], 0)), 0)


def _scores(query: str, texts: Sequence[str], cutoff: float) -> Iterator[tuple[int, float]]:
    """The position and score of each text that reaches the cutoff."""
    words = query.split()
    width = len(query) + 1
    # The shorter string is sought in the longer one, so unpadded, "ok" would be a perfect match for "token".
    padded = [text if len(text) >= width else text.ljust(width, "\0") for text in texts]
    matches = process.extract_iter(query, padded, scorer=fuzz.partial_ratio, score_cutoff=cutoff)
    found = {index: score for _, score, index in matches}
    if len(words) > 1 and cutoff <= _ALL_WORDS:
        longest = max(words, key=len)
        for index, text in enumerate(texts):
            if longest in text and all(word in text for word in words):
                found[index] = max(found.get(index, 0), _ALL_WORDS)
    yield from found.items()


def _relevance(score: float) -> str:
    if score >= 80:
        return "high"
    return "medium" if score >= 60 else "low"


class MessageSearch:
    """One search, which keeps the best hits, newest first among equals. An empty query matches everything."""

    def __init__(self, query: str, *, threshold: float = 60, limit: int = 10, metadata: bool = True) -> None:
        self._query = query.strip().lower()
        self._threshold = threshold
        self._limit = limit
        self._words = attrgetter("words_with_metadata" if metadata else "words")
        self._hits: list[MessageHit] = []
        self.searched = 0

    async def run(
        self, sessions: Sessions, caller: Caller, session_id: str | None = None, only: Filter | None = None
    ) -> list[dict[str, Any]]:
        """Search one session, or every thread that the caller may find, and return the hits for the reply."""
        if session_id:
            await self._look_in(await sessions.read(session_id, caller), only)
        else:
            async for visible in sessions.everything(caller):
                await self._look_in(visible, only)
        return [self._result(hit) for hit in self._hits]

    async def _look_in(self, visible: VisibleMessages, only: Filter | None) -> None:
        messages = visible.select(only)
        self.searched += len(messages)
        for batch in self._slices(messages):
            self._rank(visible, batch)
            await asyncio.sleep(0)

    def _slices(self, messages: list[SessionMessage]) -> Iterator[list[SessionMessage]]:
        """Split messages into batches, newest first, each small enough to score without stalling other calls."""
        batch: list[SessionMessage] = []
        size = 0
        for message in reversed(messages):
            batch.append(message)
            size += len(message.words_with_metadata) + len(self._query)
            if size > _SLICE_CHARS:
                yield batch
                batch = []
                size = 0
        if batch:
            yield batch

    def _rank(self, visible: VisibleMessages, messages: list[SessionMessage]) -> None:
        # Only what could displace the last hit matters, and a higher cutoff is much quicker to test.
        cutoff = self._threshold
        if len(self._hits) == self._limit:
            last = self._hits[-1]
            cutoff = max(cutoff, last.score - 1e-6)
            if last.score == 100:
                messages = [message for message in messages if message.at >= last.message.at]
        if self._query:
            scores = _scores(self._query, list(map(self._words, messages)), cutoff)
            self._hits += [MessageHit(score, messages[index], visible) for index, score in scores]
        else:
            self._hits += [MessageHit(100, message, visible) for message in messages]
        self._hits.sort(key=lambda hit: (hit.score, hit.message.at, hit.message.id), reverse=True)
        del self._hits[self._limit :]

    def _result(self, hit: MessageHit) -> dict[str, Any]:
        return {
            "message": hit.visible.show(hit.message, _CONTENT_CHARS),
            "score": round(hit.score, 1),
            "match_preview": self._preview(hit.message.content),
            "relevance": _relevance(hit.score),
        }

    def _preview(self, content: str) -> str:
        match = len(content) > _PREVIEW_CHARS and fuzz.partial_ratio_alignment(self._query, content.lower())
        start = max(0, match.dest_start - _PREVIEW_CHARS // 4) if match else 0
        end = start + _PREVIEW_CHARS
        return ("…" if start else "") + " ".join(content[start:end].split()) + ("…" if end < len(content) else "")
