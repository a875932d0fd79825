"""Fuzzy search over messages. It ranks above the store, so every back end gives the same results."""

import asyncio
import math
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from rapidfuzz import fuzz, process

from conversation.caller import Caller
from sessions.candidates import Candidate, Candidates
from sessions.index import RECENT_THREADS
from sessions.messages import Filter, SessionMessage
from sessions.sessions import Sessions
from sessions.visible import VisibleMessages
from storage.base import LogInfo

_ALL_WORDS = 90.0  # every word is there, but not as that phrase
_SLICE_CHARS = 100_000  # RapidFuzz keeps the interpreter's lock, so a thread would not spare the event loop
_SLICE_PURPOSES = 1000
_PURPOSE_SCORE = 70
_PREVIEW_CHARS = 160
_CONTENT_CHARS = 1000


class MessageHit(NamedTuple):
    """A message that matches a search, with the view of its thread in which it was found."""

    score: float
    message: SessionMessage
    visible: VisibleMessages


async def threads_about(query: str, logs: Sequence[LogInfo], sessions: Sessions, caller: Caller) -> list[LogInfo]:
    """Those of the listed threads whose purpose matches the query, in their order."""
    purposes = [(log, visible.thread.purpose) async for log, visible in sessions.opened(logs[:RECENT_THREADS], caller)]
    older = await sessions.index.look_up(logs[RECENT_THREADS:])
    purposes += [(log, thread.purpose) for log, thread in older.items()]
    found = []
    for start in range(0, len(purposes), _SLICE_PURPOSES):
        batch = purposes[start : start + _SLICE_PURPOSES]
        scores = _scores(query.lower(), [purpose.lower() for _, purpose in batch], _PURPOSE_SCORE)
        found += [batch[index][0] for index, _ in sorted(scores)]
        await asyncio.sleep(0)
    return found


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
        only = only or Filter()
        if session_id:
            self.searched = await self._look_in(await sessions.read(session_id, caller), only)
        else:
            logs = await sessions.logs(caller)
            async for _, visible in sessions.opened(logs[:RECENT_THREADS], caller):
                self.searched += await self._look_in(visible, only)
            await self._look_in_older(logs[RECENT_THREADS:], sessions, caller, only)
        return [self._result(hit) for hit in self._hits]

    async def _look_in_older(self, logs: Sequence[LogInfo], sessions: Sessions, caller: Caller, only: Filter) -> None:
        """Open the threads that hold the phrase, then those with its words, then the nearest, while they can rank."""
        candidates = await Candidates.among(logs, sessions.index, caller, only)
        self.searched += candidates.message_count
        opened: set[LogInfo] = set()

        async def look(found: Iterator[Candidate], best_score: float) -> None:
            for log, latest in found:
                if self._outranks(best_score, latest):
                    return
                if log not in opened:
                    opened.add(log)
                    async for _, visible in sessions.opened([log], caller):
                        await self._look_in(visible, only)

        words = self._query.split()
        await look(await candidates.with_all([self._query]), 100)
        if len(words) > 1 and not self._outranks(_ALL_WORDS, math.inf):
            await look(await candidates.with_all(words), _ALL_WORDS)
        if not self._outranks(_ALL_WORDS, 0):  # with enough that hold every word, no typo is suspected
            await look(await candidates.nearest(words), 100)

    def _outranks(self, score: float, at: float) -> bool:
        """Whether the hits so far leave no room for one with this score, written at this time."""
        return len(self._hits) == self._limit and (self._hits[-1].score, self._hits[-1].message.at) >= (score, at)

    async def _look_in(self, visible: VisibleMessages, only: Filter) -> int:
        """Rank a thread's messages, and return how many there were."""
        messages = visible.select(only)
        for batch in self._slices(messages):
            self._rank(visible, batch)
            await asyncio.sleep(0)
        return len(messages)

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
