"""The search index: the words of older threads, without their files, so that a search need not open every thread.

Each thread has one record, which expires and is erased with it. The index only says which threads are worth opening:
what a caller is shown always comes from the thread itself.
"""

import asyncio
import base64
import time
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final, Self

from conversation.caller import Caller
from conversation.threads import INDEX_PREFIX, LOG_PREFIX, Threads
from foundation.errors import NotFoundError
from sessions.membership import thread_id_of
from sessions.messages import Audience, SessionMessage
from sessions.transcripts import Transcript, Transcripts
from storage.base import LogInfo, Store, StoreError

RECENT_THREADS: Final = 200  # these are always opened, so they need no index
_PROGRESS_KEY = "search-index-progress"  # every older thread that was last written before this time is indexed
_AT_ONCE = 20
_OPERATOR = Caller("confer")
_ONLY_LETTERS = bytes(byte if byte > 127 or chr(byte).isalpha() else ord(" ") for byte in range(256))


def searchable(text: str) -> bytes:
    """Text as the index holds it. One emoji would make a whole `str` four times as large."""
    return text.lower().encode(errors="replace")


def words_of(text: bytes) -> list[bytes]:
    """The runs of letters in searchable text, so that a name or a path falls into its parts."""
    return text.translate(_ONLY_LETTERS).split()


@dataclass
class Passage:
    """The words of all the messages of a thread that have one audience."""

    audience: Audience
    times: Sequence[float]  # one for each message
    compressed: str

    @classmethod
    def of(cls, messages: Sequence[SessionMessage]) -> Self:
        text = searchable("\n".join(message.words_with_metadata for message in messages))
        compressed = base64.b64encode(zlib.compress(text)).decode()
        return cls(messages[0].audience, [message.at for message in messages], compressed)

    @cached_property
    def text(self) -> bytes:
        compressed, self.compressed = self.compressed, ""  # or both forms would stay in memory
        return zlib.decompress(base64.b64decode(compressed))


@dataclass(frozen=True)
class IndexedThread:
    """What the index knows of a thread."""

    updated_at: float  # of its log, when it was indexed
    purpose: str
    passages: Sequence[Passage]

    @classmethod
    def of(cls, log: LogInfo, transcript: Transcript) -> Self:
        by_audience: dict[Audience, list[SessionMessage]] = {}
        for message in transcript.messages:
            by_audience.setdefault(message.audience, []).append(message)
        return cls(log.updated_at, transcript.thread.purpose, list(map(Passage.of, by_audience.values())))

    def is_current(self, log: LogInfo) -> bool:
        return abs(self.updated_at - log.updated_at) < 2e-6  # a copy to Redis rounds times to the microsecond

    def to_json(self) -> list[Any]:
        return [self.updated_at, self.purpose, [[each.audience, each.times, each.compressed] for each in self.passages]]

    @classmethod
    def from_json(cls, value: Sequence[Any]) -> Self:
        updated_at, purpose, passages = value
        return cls(updated_at, purpose, [Passage(Audience(*audience), *rest) for audience, *rest in passages])


class SearchIndex:
    """Builds the index, stores it for other processes, and keeps in memory what a search has needed."""

    def __init__(self, store: Store, threads: Threads) -> None:
        self._store = store
        self._transcripts = Transcripts(threads, capacity=0)
        self._known: dict[str, IndexedThread] = {}  # by the name of the log
        self._vocabulary: set[bytes] = set()
        self._in_vocabulary: dict[str, IndexedThread] = {}  # those of them whose words were added
        self._loading = asyncio.Lock()

    async def look_up(self, logs: Sequence[LogInfo]) -> dict[LogInfo, IndexedThread]:
        """These threads as the index has them. It is first brought up to date, and deleted threads are left out."""
        async with self._loading:
            outdated = self._outdated(logs)
            if len(outdated) > RECENT_THREADS:
                await self._load_stored()
            for batch in _batches(self._outdated(outdated)):
                for log, indexed in zip(batch, await asyncio.gather(*map(self._indexed, batch)), strict=True):
                    if indexed:
                        self._known[log.name] = indexed
            return {log: self._known[log.name] for log in logs if log.name in self._known}

    async def vocabulary(self, threads: Mapping[LogInfo, IndexedThread]) -> set[bytes]:
        """Every word of these threads, and of others that were looked up, for finding what a typo may have meant."""
        async with self._loading:
            new = [(log.name, each) for log, each in threads.items() if self._in_vocabulary.get(log.name) is not each]
            for start in range(0, len(new), RECENT_THREADS):
                for name, thread in new[start : start + RECENT_THREADS]:
                    self._in_vocabulary[name] = thread
                    for passage in thread.passages:
                        self._vocabulary.update(words_of(passage.text))
                await asyncio.sleep(0)
            return self._vocabulary

    async def catch_up(self) -> None:
        """Index the threads that have grown old since this last ran anywhere, and free this process's memory."""
        async with self._loading:
            self._known, self._vocabulary, self._in_vocabulary = {}, set(), {}
        older = sorted(await self._store.logs(LOG_PREFIX), key=lambda log: log.updated_at)[:-RECENT_THREADS]
        progress = await self._store.get(_PROGRESS_KEY) if older else None
        for batch in _batches([log for log in older if not progress or log.updated_at > progress.value]):
            await asyncio.gather(*map(self._indexed, batch))
            await self._store.put(_PROGRESS_KEY, batch[-1].updated_at)

    def _outdated(self, logs: Sequence[LogInfo]) -> list[LogInfo]:
        return [log for log in logs if log.name not in self._known or not self._known[log.name].is_current(log)]

    async def _load_stored(self) -> None:
        for record in await self._store.scan(INDEX_PREFIX):
            self._known[LOG_PREFIX + record.key.removeprefix(INDEX_PREFIX)] = IndexedThread.from_json(record.value)

    async def _indexed(self, log: LogInfo) -> IndexedThread | None:
        """A thread's entry, from the store if that is up to date. None if the thread is gone."""
        key = INDEX_PREFIX + thread_id_of(log)
        record = await self._store.get(key)
        if record and (stored := IndexedThread.from_json(record.value)).is_current(log):
            return stored
        try:
            indexed = IndexedThread.of(log, await self._transcripts.load(thread_id_of(log), _OPERATOR))
        except NotFoundError:
            return None
        with suppress(StoreError):  # a full disk need not stop a search
            await self._store.put(key, indexed.to_json(), ttl=log.expires_at and log.expires_at - time.time())
            if not await self._store.length(log.name):  # deleted meanwhile, so its words must go too
                await self._store.delete(key)
        return indexed


def _batches(logs: Sequence[LogInfo]) -> list[Sequence[LogInfo]]:
    return [logs[start : start + _AT_ONCE] for start in range(0, len(logs), _AT_ONCE)]
