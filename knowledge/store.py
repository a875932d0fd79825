"""Knowledge in the store, which can change only one record at a time.

Entries lie in small pages that never change. One head record holds the scopes and lists the pages. A writer stores
new copies of the pages that it touches and then swaps the head by compare-and-set, so any change is atomic, and is
checked against exactly the state that it replaces. A reader fetches the head, and only the pages that are new to it.
"""

import asyncio
import random
import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from knowledge.model import Knowledge, KnowledgeEntry, Scope
from storage.base import ConflictError, Record, Store, StoreError

T = TypeVar("T")
_Page = tuple[KnowledgeEntry, ...]

_HEAD = "knowledge/head"
_PAGES = "knowledge/page/"  # then the head's version that the page was written for, and a random part
_PAGE_ENTRIES = 32
_FEW_PAGES = 8  # beyond this, one scan is cheaper than a round trip for each


@dataclass(frozen=True)
class _State:
    version: int = 0
    stamp: str | None = None  # unlike the version, never repeats after a store is emptied or restored
    pages: dict[str, _Page] = field(default_factory=dict)
    knowledge: Knowledge = field(default_factory=Knowledge)


class KnowledgeStore:
    """Reads and changes the knowledge that all processes share."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._state = _State()
        self._writing = asyncio.Lock()  # spares this process's writers from racing each other
        self._orphan_pages: set[str] = set()  # pages that no head can list any more

    async def read(self) -> Knowledge:
        """The present state, which the caller must not change. It is the same object until someone writes."""
        return (await self._current()).knowledge

    async def change(self, edit: Callable[[Knowledge], T]) -> T:
        """Apply `edit` wholly or not at all. It runs again if another process writes first."""
        async with self._writing:
            while True:
                state = await self._current()
                draft = state.knowledge.copy()
                result = edit(draft)
                committed = await self._commit(state, draft)
                await self._delete_orphan_pages()
                if committed:
                    return result
                await asyncio.sleep(random.uniform(0, 0.01))

    async def _current(self) -> _State:
        head = await self._store.get(_HEAD)
        while head and (head.version, head.value["stamp"]) != (self._state.version, self._state.stamp):
            pages = await self._pages_of(head)
            if pages is not None:
                self._state = _restore(head.version, head.value, pages)
                return self._state
            newer = await self._store.get(_HEAD)  # a writer may have replaced a page meanwhile
            if newer and newer.version == head.version:
                raise StoreError("Part of the stored knowledge is missing. Restore the store from a backup.")
            head = newer
        if head is None and self._state.stamp:
            self._state = _State()
        return self._state

    async def _pages_of(self, head: Record) -> dict[str, _Page] | None:
        listed = head.value["pages"]
        known = self._state.pages
        wanted = {key for key in listed if key not in known}
        if len(wanted) > _FEW_PAGES or not known:
            records = await self._store.scan(_PAGES)
            # What a killed writer left. A page for a later version may yet be committed.
            unlisted = {record.key for record in records} - set(listed)
            self._orphan_pages |= {key for key in unlisted if int(key.split("/")[2]) <= head.version}
        else:
            records = list(filter(None, [await self._store.get(key) for key in wanted]))
        pages = dict(known)
        for record in records:
            if record.key in wanted:
                pages[record.key] = tuple(map(_entry, record.value))
                await asyncio.sleep(0)
        return {key: pages[key] for key in listed} if wanted <= pages.keys() else None

    async def _commit(self, state: _State, draft: Knowledge) -> bool:
        pages: dict[str, _Page] = {}
        for key, page in _paginate(state, draft):
            if key is None:
                key = f"{_PAGES}{state.version + 1}/{secrets.token_hex(6)}"
                await self._store.put(key, [asdict(entry) for entry in page])
            pages[key] = page
        stamp = secrets.token_hex(8)
        scopes = {name: vars(scope) for name, scope in draft.scopes.items()}
        head = {"stamp": stamp, "namespaces": draft.namespaces, "scopes": scopes, "pages": list(pages)}
        try:
            self._state = _restore(await self._store.put(_HEAD, head, version=state.version), head, pages)
        except ConflictError:
            self._orphan_pages |= pages.keys() - state.pages.keys() - (await self._current()).pages.keys()
            return False
        self._orphan_pages |= state.pages.keys() - pages.keys()
        return True

    async def _delete_orphan_pages(self) -> None:
        with suppress(StoreError):  # the change stands, and the next one tries again
            for key in list(self._orphan_pages):
                await self._store.delete(key)
                self._orphan_pages.discard(key)


def _paginate(state: _State, draft: Knowledge) -> Iterator[tuple[str | None, _Page]]:
    """The draft's pages, with a key for those that are stored already. New entries fill up the last."""
    added = [entry for key, entry in draft.entries.items() if key not in state.knowledge.entries]
    last = next(reversed(state.pages), None)
    for key, page in state.pages.items():
        kept = tuple(draft.entries[entry.id] for entry in page if entry.id in draft.entries)
        if key == last and added and len(kept) < _PAGE_ENTRIES:
            added[:0] = kept
        elif kept:
            yield key if kept == page else None, kept
    for start in range(0, len(added), _PAGE_ENTRIES):
        yield None, tuple(added[start : start + _PAGE_ENTRIES])


def _entry(value: dict[str, Any]) -> KnowledgeEntry:
    value["suppressed_by"] = tuple(value["suppressed_by"])
    return KnowledgeEntry(**value)


def _restore(version: int, head: dict[str, Any], pages: dict[str, _Page]) -> _State:
    scopes = {name: Scope(scope["description"], tuple(scope["parents"])) for name, scope in head["scopes"].items()}
    entries = {entry.id: entry for page in pages.values() for entry in page}
    return _State(version, head["stamp"], pages, Knowledge(head["namespaces"], scopes, entries))
