"""Threads as lists of messages, cached so that a read costs only what was added since the last."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Final

from cachetools import LRUCache

from conversation.caller import Caller
from conversation.threads import Thread, Threads
from conversation.turns import Turn
from sessions.messages import Audience, SessionMessage
from storage.base import LogInfo

CACHE_BYTES: Final = 64 * 1024 * 1024
_OVERHEAD = 900  # a message's own fields and its place in each view, roughly
_READERS = 32
_BATCH = 500  # turns parsed before other calls get their turn


@dataclass
class Transcript:
    """Every message of a thread, whoever may read it. Only `VisibleMessages` should look inside."""

    thread: Thread  # without its turns
    messages: list[SessionMessage] = field(default_factory=list)
    audiences: set[Audience] = field(default_factory=set)
    size: int = 0
    listed_as: LogInfo | None = None
    _readable: LRUCache[Caller, tuple[int, list[SessionMessage]]] = field(default_factory=lambda: LRUCache(_READERS))

    def readable_by(self, caller: Caller) -> list[SessionMessage]:
        """The messages that the caller may read. For a recent reader, only the new ones are checked."""
        checked, readable = self._readable.get(caller, (0, []))
        readable += [message for message in self.messages[checked:] if caller.can_read(*message.audience)]
        self._readable[caller] = len(self.messages), readable
        return readable.copy()

    def extend(self, turns: Iterable[Turn]) -> None:
        """Add the turns that it does not have yet."""
        for turn in turns:
            if turn.id > len(self.messages):  # a concurrent read may have added it
                message = SessionMessage.of(turn, self.thread.id)
                self.messages.append(message)
                self.audiences.add(message.audience)
                texts = message.content, message.words, message.words_with_metadata, *message.files
                self.size += _OVERHEAD + sum(text.__sizeof__() for text in texts)


class Transcripts:
    """Loads transcripts, and caches the latest up to a size in bytes."""

    def __init__(self, threads: Threads, capacity: int = CACHE_BYTES) -> None:
        self._threads = threads
        self._cached: LRUCache[str, Transcript] = LRUCache(capacity, getsizeof=lambda transcript: transcript.size)

    async def load(self, thread_id: str, caller: Caller, listed_as: LogInfo | None = None) -> Transcript:
        """The thread as it is in the store now. A fresh listing that shows no change saves asking again."""
        transcript = self._cached.get(thread_id)
        if transcript is None or not (transcript.thread.is_session or caller.owns(transcript.thread.created_by)):
            transcript = await self._load_whole(thread_id, caller)
        elif (listed_as is None or listed_as != transcript.listed_as) and not await self._catch_up(transcript):
            self._cached.pop(thread_id, None)
            transcript = await self._load_whole(thread_id, caller)
        transcript.listed_as = listed_as or transcript.listed_as
        self._cache(transcript)
        return transcript

    async def _load_whole(self, thread_id: str, caller: Caller) -> Transcript:
        thread = await self._threads.load(thread_id, caller, turns=False)
        transcript = Transcript(thread, size=_OVERHEAD + len(thread.purpose) + len(str(thread.metadata)))
        await self._read_rest(transcript)
        return transcript

    async def _catch_up(self, transcript: Transcript) -> bool:
        """Add the new turns. Return False if the last known one is gone, as after a deletion elsewhere."""
        if not transcript.messages:
            return False
        last = transcript.messages[-1]
        turns = await self._threads.turns_after(transcript.thread, last.id - 1, _BATCH)
        if not turns or turns[0].at != last.at:
            return False
        transcript.extend(turns)
        if len(turns) == _BATCH:
            await self._read_rest(transcript)
        return True

    async def _read_rest(self, transcript: Transcript) -> None:
        while True:
            turns = await self._threads.turns_after(transcript.thread, len(transcript.messages), _BATCH)
            transcript.extend(turns)
            if len(turns) < _BATCH:
                return

    def _cache(self, transcript: Transcript) -> None:
        self._cached.pop(transcript.thread.id, None)
        if transcript.size <= self._cached.maxsize:
            self._cached[transcript.thread.id] = transcript
