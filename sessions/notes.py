"""Each agent's own notes: JSON values by key, global or tied to a session."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Final
from urllib.parse import quote
from weakref import WeakValueDictionary

from accounting.audit import Audit
from conf import limits
from conversation.caller import Caller
from conversation.threads import Threads
from foundation.errors import InputError, NotFoundError
from sessions.messages import iso
from sessions.sessions import require_storable
from storage.base import ConflictError, Record, Store, StoreError

EVERY_SCOPE: Final = "all"
_CHANGES_KEPT = 1000


class Notes:
    """Stores the values behind the memory tools. An agent sees only its own."""

    def __init__(self, store: Store, threads: Threads, audit: Audit) -> None:
        self._store = store
        self._threads = threads
        self._audit = audit
        self._writing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def set(
        self,
        caller: Caller,
        key: str,
        value: Any,
        *,
        session_id: str | None = None,
        seconds: float | None = None,
        overwrite: bool = True,
        metadata: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Store a value under a key, for `seconds` if that is given, and describe the note without its value."""
        require_storable("value", value)
        require_storable("metadata", metadata)
        if session_id:
            await self._threads.load(session_id, caller, turns=False)
        name = _scope(caller, session_id) + key
        now = time.time()
        note = {"key": key, "session_id": session_id, "value": value, "metadata": metadata or {}, "updated_at": now}

        def replacing(old: Any) -> Any:
            return note | {"created_at": old["created_at"] if old else now}

        async def claim() -> Any:
            try:
                await self._store.put(name, replacing(None), ttl=seconds, version=0)
            except ConflictError:
                raise _taken(key) from None
            return replacing(None)

        async with self._writing.setdefault(caller.name, asyncio.Lock()):  # or a burst would all find room
            old = await self._store.get(name)
            if old and not overwrite:
                raise _taken(key)
            if not old or _size(note) > _size(old.value):
                await self._require_room(caller, name, note)
            stored = await (self._store.update(name, replacing, ttl=seconds) if overwrite else claim())
        await self._changed("memory_set", caller, session_id, key)
        return _shown(Record(name, stored, 0, seconds and now + seconds), value=False)

    async def get(self, caller: Caller, key: str, session_id: str | None = None) -> dict[str, Any]:
        """The note under a key in exactly this scope. Raises NotFoundError."""
        record = await self._store.get(_scope(caller, session_id) + key)
        if record is None:
            raise _missing(key, session_id)
        return _shown(record, value=True)

    async def listing(
        self, caller: Caller, session_id: str | None = None, prefix: str = "", *, values: bool = False
    ) -> list[dict[str, Any]]:
        """The caller's notes in a scope, sorted by key. `session_id` may be EVERY_SCOPE."""
        start = _owner(caller) if session_id == EVERY_SCOPE else _scope(caller, session_id) + prefix
        records = [record for record in await self._store.scan(start) if record.value["key"].startswith(prefix)]
        return [_shown(record, value=values) for record in sorted(records, key=lambda record: record.value["key"])]

    async def delete(self, caller: Caller, key: str, session_id: str | None = None) -> None:
        if not await self._store.delete(_scope(caller, session_id) + key):
            raise _missing(key, session_id)
        await self._changed("memory_deleted", caller, session_id, key)

    async def revision(self, caller: Caller, *, after: int = 0, seconds: float = 0) -> int:
        """A number that differs after each change to the caller's notes.

        It mostly rises. With `seconds`, this waits for it to pass `after`.
        """
        return await self._store.wait(_owner(caller), after=after, timeout=seconds)

    async def _require_room(self, caller: Caller, name: str, note: Mapping[str, Any]) -> None:
        """Raise InputError if the note would take the agent past a limit."""
        sizes = {record.key: _size(record.value) for record in await self._store.scan(_owner(caller))}
        growth = _size(note) - sizes.get(name, 0)
        used = sum(sizes.values())
        if (name not in sizes and len(sizes) >= limits.NOTES) or used + growth > limits.NOTES_CHARS:
            raise InputError(
                f"You have {len(sizes):,} notes of {used:,} characters, and the limits are {limits.NOTES:,} and"
                f' {limits.NOTES_CHARS:,}. Nothing was stored. See them with list_memory and session_id "all", and'
                " make room with delete_memory.",
                code="MEMORY_FULL",
            )

    async def _changed(self, event: str, caller: Caller, session_id: str | None, key: str) -> None:
        # Only a log can be waited on, so one of the same name counts the changes. It starts again now and then.
        with suppress(StoreError):
            if await self._store.append(_owner(caller), [0], ttl=86400) > _CHANGES_KEPT:
                await self._store.drop(_owner(caller))
        await self._audit.record(event, caller.name, session_id, key=key)


def _taken(key: str) -> InputError:
    cause = f"The key {key!r} is already set, and overwrite is false."
    return InputError(f"{cause} Read it with get_memory, or choose another.", code="KEY_EXISTS")


def _size(note: Mapping[str, Any]) -> int:
    return len(str(note["value"])) + len(str(note["metadata"] or ""))


def _owner(caller: Caller) -> str:
    return f"memory/{quote(caller.name, safe='')}/"


def _scope(caller: Caller, session_id: str | None) -> str:
    return f"{_owner(caller)}{quote(session_id or '', safe='')}/"


def _shown(record: Record, *, value: bool) -> dict[str, Any]:
    note = record.value
    return {
        "key": note["key"],
        **({"value": note["value"], "metadata": note["metadata"]} if value else {}),
        "scope": "session" if note["session_id"] else "global",
        "session_id": note["session_id"],
        "created_at": iso(note["created_at"]),
        "updated_at": iso(note["updated_at"]),
        "expires_at": iso(record.expires_at),
    }


def _missing(key: str, session_id: str | None) -> NotFoundError:
    place = f"for session {session_id}" if session_id else "globally"
    return NotFoundError(
        f"You have no key {key!r} {place}: it was never set there, was deleted, or expired. Scopes do not fall back"
        ' to each other; list_memory with session_id "all" shows every key.',
        code="MEMORY_NOT_FOUND",
    )
