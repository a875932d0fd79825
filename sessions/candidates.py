"""Choosing, from the index, the older threads that a search should open."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple, Self

from rapidfuzz import fuzz, process

from conversation.caller import Caller
from sessions.index import IndexedThread, SearchIndex, searchable, words_of
from sessions.messages import Audience, Filter
from storage.base import LogInfo

_NEAR_THREADS = 50
_TELLING_WORDS = 4  # the longest of a query; each costs a pass over the whole index
_SPELLINGS = 2
_SPELLING_SCORE = 75
_SLICE = 2000  # passages read before other calls get their turn


class Candidate(NamedTuple):
    """A thread that may hold a hit."""

    log: LogInfo
    latest: float  # the time of its latest message that may be one


class Candidates:
    """The older messages that one caller may read. What it may not read has no part in any choice or count."""

    def __init__(self, index: SearchIndex, indexed: Mapping[LogInfo, IndexedThread]) -> None:
        self._index = index
        self._indexed = indexed
        self._logs: list[LogInfo] = []  # the thread of each text, latest first
        self._texts: list[bytes] = []
        self._times: list[Sequence[float]] = []  # of the messages in each text
        self._found: dict[bytes, list[int]] = {}
        self.message_count = 0

    @classmethod
    async def among(cls, logs: Sequence[LogInfo], index: SearchIndex, caller: Caller, only: Filter) -> Self:
        """The candidates in these threads that pass the filter."""

        @cache
        def is_open(audience: Audience) -> bool:
            return caller.can_read(*audience) and only.admits_audience(audience)

        indexed = await index.look_up(logs)
        found = cls(index, indexed)
        has_times = only.since is not None or only.until is not None
        for position, (log, thread) in enumerate(indexed.items()):
            for passage in thread.passages:
                times = list(filter(only.admits_time, passage.times)) if has_times else passage.times
                if times and is_open(passage.audience):
                    found._logs.append(log)
                    found._texts.append(passage.text)
                    found._times.append(times)
                    found.message_count += len(times)
            if position % _SLICE == 0:
                await asyncio.sleep(0)
        return found

    async def with_all(self, phrases: Iterable[str]) -> Iterator[Candidate]:
        """The threads that hold every one of these phrases, latest first."""
        longest, *others = sorted(map(searchable, phrases), key=len, reverse=True)
        positions = await self._holders(longest)
        for phrase in others:
            positions = await self._holding(phrase, positions)
        return self._threads(positions)

    async def nearest(self, words: Iterable[str]) -> Iterator[Candidate]:
        """The few threads that come closest to holding these words, a rare one counting most and a typo allowed."""
        closeness: dict[int, float] = defaultdict(float)
        sought = set(map(searchable, words))
        tried: set[bytes] = set()
        while sought - tried and len(tried) < _TELLING_WORDS:
            word = min(sought - tried, key=lambda word: (-len(word), word))
            tried.add(word)
            holders = await self._holders(word)
            if not holders and words_of(word) == [word]:
                holders = await self._respelled(word)
            elif not holders:
                sought.update(words_of(word))  # a mistyped name or path is sought by its parts
            for position in holders:
                closeness[position] += 1 / len(holders)
        return self._threads(heapq.nlargest(_NEAR_THREADS, sorted(closeness), key=closeness.__getitem__))

    async def _respelled(self, word: bytes) -> list[int]:
        """The positions of the texts that hold one of the closest spellings of a word that none holds."""
        vocabulary = await self._index.vocabulary(self._indexed)
        matches = process.extract(word, vocabulary, scorer=fuzz.ratio, score_cutoff=_SPELLING_SCORE, limit=None)
        found = []
        for spelling, _, _ in matches:
            if holders := await self._holders(spelling):
                found.append(holders)
            if len(found) == _SPELLINGS:
                break
        # The closest spelling comes first, and a common word that is less close must not crowd it out.
        return sorted({position for holders in found for position in holders[: _NEAR_THREADS // _SPELLINGS]})

    async def _holders(self, sought: bytes) -> list[int]:
        """The positions of all the texts that hold something. The index is read once for each."""
        if sought not in self._found:
            self._found[sought] = await self._holding(sought, range(len(self._texts)))
        return self._found[sought]

    async def _holding(self, sought: bytes, positions: Sequence[int]) -> list[int]:
        found = []
        for start in range(0, len(positions), _SLICE):
            found += [position for position in positions[start : start + _SLICE] if sought in self._texts[position]]
            await asyncio.sleep(0)
        return found

    def _threads(self, positions: Iterable[int]) -> Iterator[Candidate]:
        """The thread of each of these texts, latest first. One that has several of them comes as often."""
        latest = {position: max(self._times[position]) for position in positions}
        for position in sorted(latest, key=latest.__getitem__, reverse=True):  # a search takes only the first few
            yield Candidate(self._logs[position], latest[position])
