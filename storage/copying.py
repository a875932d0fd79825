"""Copying one store into another. Nothing is ever overwritten, so an interrupted copy can simply be run again."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from foundation.text import first_of
from storage.base import ConflictError, Entry, LogInfo, Record, Store, StoreError, encode

# Both are small, since other processes wait while a store serves one read or write.
_BATCH = 25
_WRITE_BYTES = 1_000_000
_CLOCK_SLACK = 60  # seconds by which two stores' idea of one expiry may differ


class Copied(NamedTuple):
    """How much a copy moved."""

    logs: int
    entries: int
    records: int


async def copy_store(source: Store, target: Store) -> Copied:
    """Copy every log and record, then compare the two stores.

    Sequence numbers, times and lifetimes carry over. Records' versions start again.
    """
    logs = await source.logs("")
    records = await source.scan("")
    clashes = await _differing(source, target, logs, records, complete=False)
    if clashes:
        raise ConflictError(
            f"The target already holds different data under {first_of(clashes)}. Nothing was copied."
            " Use an empty target."
        )
    for log in logs:
        async for entries in _batches(source, log.name, await target.length(log.name), log.length):
            if _expired(log):
                continue
            for values in _in_small_writes(entries):
                await target.append(log.name, values, ttl=_ttl(log), at=log.updated_at)
    for record in records:
        with suppress(ConflictError):  # it is there already, and the check below compares it
            await target.put(record.key, record.value, ttl=_ttl(record), version=0)
    # Listed afresh, so that a write during the copy is noticed.
    logs = await source.logs("")
    records = await source.scan("")
    faults = await _differing(source, target, logs, records, complete=True)
    if faults:
        raise StoreError(
            f"The copy differs from its source in {first_of(faults)}. Stop every server that uses either store, and"
            " copy again."
        )
    return Copied(len(logs), sum(log.length for log in logs), len(records))


async def _differing(
    source: Store, target: Store, logs: list[LogInfo], records: list[Record], *, complete: bool
) -> list[str]:
    """What the target contradicts; with `complete`, also what it lacks or would keep for too short a time."""
    their_logs = {log.name: log for log in await target.logs("")}
    their_records = {record.key: record for record in await target.scan("")}
    names = []
    for log in logs:
        theirs = their_logs.get(log.name)
        lacking = theirs is None or theirs.length < log.length or _expires_sooner(theirs, log)
        contradicts = theirs and not await _agree(source, target, log.name, min(log.length, theirs.length))
        if (contradicts or (complete and lacking)) and not _expired(log):
            names.append(log.name)
    for record in records:
        held = their_records.get(record.key)
        lacking = held is None or _expires_sooner(held, record)
        contradicts = held and encode(held.value) != encode(record.value)
        if (contradicts or (complete and lacking)) and not _expired(record):
            names.append(record.key)
    return names


async def _agree(source: Store, target: Store, log: str, length: int) -> bool:
    """Whether the first `length` entries of a log are the same in both stores."""
    async for entries in _batches(source, log, 0, length):
        if encode(entries) != encode(await target.read(log, after=entries[0].seq - 1, limit=len(entries))):
            return False
    return True


async def _batches(store: Store, log: str, after: int, length: int) -> AsyncIterator[list[Entry]]:
    for start in range(after, length, _BATCH):
        if entries := await store.read(log, after=start, limit=min(_BATCH, length - start)):
            yield entries


def _in_small_writes(entries: list[Entry]) -> Iterator[list[Any]]:
    """The entries' values, in groups that are small enough for one write."""
    values: list[Any] = []
    size = 0
    for entry in entries:
        values.append(entry.value)
        size += len(encode(entry.value))
        if size >= _WRITE_BYTES or entry is entries[-1]:
            yield values
            values = []
            size = 0


def _ttl(item: LogInfo | Record) -> float | None:
    return None if item.expires_at is None else item.expires_at - time.time()


def _expired(item: LogInfo | Record) -> bool:
    return item.expires_at is not None and item.expires_at <= time.time()


def _expires_sooner(copy: LogInfo | Record, original: LogInfo | Record) -> bool:
    return copy.expires_at is not None and copy.expires_at + _CLOCK_SLACK < (original.expires_at or float("inf"))
