"""Daily spending limits that hold across processes.

Each model request holds the most that it may cost, and its answer is limited to that. Spend is the day's ledger plus
the holds of running calls. A hold is released only after its run is in the ledger, and every change to the holds is a
compare-and-set, so two calls can never both take the last dollar.
"""

import asyncio
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from accounting.ledger import DAY_PREFIX, UNFINISHED_PREFIX, utc_day
from accounting.liveness import Presence, is_alive
from accounting.runs import Run
from conf.settings import Settings
from conversation.caller import Caller
from foundation.errors import RefusedError
from storage.base import ConflictError, Store, StoreError

_HOLDS = "budget/requests"
_PATIENCE_SECONDS = 15  # for running calls to give back what they hold but do not need
_POLL_SECONDS = 0.25
_SPARE_REQUESTS = 2
_LEEWAY = 0.04  # of the limit. Prompts almost never come to their ceiling, so that margin may reach this far past it.

Stored = dict[str, dict[str, Any]]  # holds by id


class Quote(NamedTuple):
    """What one attempt may cost, in dollars."""

    likely: float  # with an answer of the usual length; without this much it is refused
    safe: float  # the same, however many tokens the provider makes of the prompt
    most: float  # and with the longest answer that the model can give


@dataclass
class Hold:
    """One model request's claim on the budget, through all its retries and fallbacks."""

    id: str = field(default_factory=lambda: secrets.token_hex(8))
    spent_usd: float = 0  # by its earlier attempts
    granted_usd: float = 0  # to the next one


class _Room(NamedTuple):
    """How one limit stands."""

    name: str
    limit: float
    likely: float  # spent, or likely to be by running requests
    held: float  # spent, or held by them
    running: int
    margin: float  # what they hold only in case their prompts come to the ceiling


class Budget:
    def __init__(self, store: Store, settings: Settings, presence: Presence) -> None:
        self._store = store
        self._presence = presence
        self._limit = settings.daily_budget_usd
        self._turn = asyncio.Lock()
        self._settling: set[asyncio.Task[None]] = set()
        self._day = ""
        self._lines = 0
        self._spent: Counter[str] = Counter()  # by caller
        self._ended: set[str] = set()  # the ids of those runs

    def applies(self, caller: Caller) -> bool:
        return self._limit is not None or caller.daily_usd is not None

    async def grant(self, run: Run, caller: Caller, wanted: Sequence[tuple[Hold, Quote]]) -> None:
        """Set what each hold's next attempt may spend, or refuse them all."""
        run.held = True
        quotes = [quote for _, quote in wanted]
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while full := await self._try_to_grant(run, caller, wanted):
            if time.monotonic() > deadline:
                raise _refusal(full, sum(quote.safe for quote in quotes), full.held)
            await asyncio.sleep(_POLL_SECONDS)

    def settle(self, hold: Hold, usd: float) -> None:
        """Reduce the hold of a request that has ended to what it cost. Its answer does not wait for the store."""
        task = asyncio.create_task(self._settle(hold, usd))
        self._settling.add(task)
        task.add_done_callback(self._settling.discard)

    async def _settle(self, hold: Hold, usd: float) -> None:
        def settled(holds: Stored | None) -> Stored:
            change = {"usd": usd, "likely": usd, "running": False}
            return {key: held | change if key == hold.id else held for key, held in (holds or {}).items()}

        async with self._turn:
            with suppress(StoreError):  # then it is held until the run ends
                await self._store.update(_HOLDS, settled)

    async def _settled(self) -> None:
        if self._settling:
            await asyncio.wait(self._settling)

    async def release(self, run: Run) -> None:
        """Drop the holds of a run that is in the ledger."""

        def others(holds: Stored | None) -> Stored:
            return {key: held for key, held in (holds or {}).items() if held["run"] != run.id}

        await self._settled()
        async with self._turn:
            await self._store.update(_HOLDS, others)

    async def _try_to_grant(self, run: Run, caller: Caller, wanted: Sequence[tuple[Hold, Quote]]) -> _Room | None:
        """Returns the limit to wait for, if running requests hold the money but are unlikely to spend it."""
        quotes = [quote for _, quote in wanted]
        likely = sum(quote.likely for quote in quotes)
        await self._settled()
        async with self._turn:
            while True:
                record = await self._store.get(_HOLDS)
                notes = {note.value["id"]: note.value for note in await self._store.scan(UNFINISHED_PREFIX)}
                await self._read_ledger()  # last, so that a run that ends meanwhile is not missed
                holds = self._in_force(record.value if record else {}, notes)
                holds |= {hold.id: self._stored(run, hold.spent_usd) for hold, _ in wanted}
                rooms = self._rooms(caller, holds, notes)
                for room in rooms:
                    if room.likely + likely > room.limit:
                        raise _refusal(room, likely, room.likely)
                tightest = min(rooms, key=lambda room: room.limit - room.held)
                shares = _shares(quotes, tightest)
                if shares is None:
                    return tightest
                for (hold, quote), usd in zip(wanted, shares, strict=True):
                    hold.granted_usd = usd
                    claim = {"usd": hold.spent_usd + usd, "likely": hold.spent_usd + quote.likely, "running": True}
                    holds[hold.id] |= claim | {"margin": quote.safe - quote.likely}
                try:
                    await self._store.put(_HOLDS, holds, version=record.version if record else 0)
                except ConflictError:
                    continue
                return None

    def _stored(self, run: Run, spent_usd: float) -> dict[str, Any]:
        owner = {"run": run.id, "caller": run.caller, "process": self._presence.identity(), "at": time.time()}
        return owner | {"usd": spent_usd, "likely": spent_usd, "running": False}

    def _in_force(self, holds: Stored, notes: Mapping[str, Any]) -> Stored:
        """Without the holds of runs that have ended, or whose process has."""
        alive = cache(is_alive)
        kept = {}
        for key, held in holds.items():
            beat_at = max(held["at"], notes.get(held["run"], {}).get("noted_at", 0))
            if held["run"] not in self._ended and alive(held["process"], beat_at):
                kept[key] = held
        return kept

    def _rooms(self, caller: Caller, holds: Stored, notes: Mapping[str, Any]) -> list[_Room]:
        def room(name: str, limit: float, only: str | None) -> _Room:
            own = [held for held in holds.values() if only in (None, held["caller"])]
            noted = {run: _cost(note) for run, note in notes.items() if only in (None, note["caller"])}
            noted = {run: usd for run, usd in noted.items() if self._counts_today(notes[run])}
            spent = self._spent.total() if only is None else self._spent[only]
            margins = [held["margin"] for held in own if held["running"]]
            likely = spent + _taken(own, "likely", noted)
            return _Room(name, limit, likely, spent + _taken(own, "usd", noted), len(margins), sum(margins))

        rooms = []
        if self._limit is not None:
            rooms.append(room("CONFER_DAILY_BUDGET_USD", self._limit, None))
        if caller.daily_usd is not None:
            rooms.append(room("this token's daily limit", caller.daily_usd, caller.name))
        return rooms

    def _counts_today(self, note: Mapping[str, Any]) -> bool:
        if note["id"] in self._ended:
            return False
        return utc_day(note["noted_at"]) == self._day or is_alive(note.get("process", ""), note["noted_at"])

    async def _read_ledger(self) -> None:
        if self._day != utc_day():
            self._day = utc_day()
            self._lines = 0
            self._spent.clear()
            self._ended.clear()
        for seq, run in await self._store.read(DAY_PREFIX + self._day, after=self._lines):
            self._lines = seq
            if run["id"] not in self._ended:  # a write that was retried may have gone through twice
                self._spent[run["caller"]] += _cost(run)
                self._ended.add(run["id"])


def _cost(run: Mapping[str, Any]) -> Any:
    return sum(call["cost_usd"] or call.get("priced_usd", 0) for call in run["calls"])


def _taken(holds: Sequence[Mapping[str, Any]], figure: str, noted: Mapping[str, float]) -> float:
    """The holds' sum. A run that has outgrown its holds, or whose process died, counts for its noted cost."""
    by_run: defaultdict[str, float] = defaultdict(float)
    for held in holds:
        by_run[held["run"]] += held[figure]
    return sum(max(by_run[run], noted.get(run, 0)) for run in {*by_run, *noted})


def _shares(quotes: Sequence[Quote], room: _Room) -> list[float] | None:
    """What each request is granted of the free money. None if they must wait for running ones to end."""
    likely = [quote.likely for quote in quotes]
    safe = [quote.safe for quote in quotes]
    free = room.limit - room.held
    leeway = min(room.limit * _LEEWAY, room.margin + sum(safe) - sum(likely))
    if sum(safe) > free + leeway:
        return None if room.running else _spread(likely, safe, free)
    # A lone request may hold half. The busier it is, the more is left for those that may follow.
    fair = free * len(quotes) / (len(quotes) + room.running + 1)
    return _spread(safe, [quote.most for quote in quotes], min(fair, free - _SPARE_REQUESTS * max(safe)))


def _spread(least: Sequence[float], most: Sequence[float], usd: float) -> list[float]:
    """Each gets its least, and the same part of the way to its most as far as `usd` goes."""
    if usd >= sum(most):
        return list(most)
    part = (usd - sum(least)) / (sum(most) - sum(least)) if usd > sum(least) else 0
    return [low + (high - low) * part for low, high in zip(least, most, strict=True)]


def _refusal(room: _Room, usd: float, taken: float) -> RefusedError:
    wait = int(86400 - time.time() % 86400) + 1
    later = f", or retry after midnight UTC, in {wait // 3600} h {wait % 3600 // 60} min" if usd <= room.limit else ""
    if later and room.running:
        wait = min(wait, 60)
        later = ", or retry when the running calls have ended"
    return RefusedError(
        f"This call would cost about ${usd:.4f}, and ${taken:.4f} of the daily budget of ${room.limit:g} ({room.name})"
        f" is spent or held by running calls. Use a cheaper model or fewer files, or raise the limit{later}.",
        code="BUDGET_EXCEEDED",
        retry_after_seconds=wait,
    )
