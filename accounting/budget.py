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
from accounting.liveness import ProcessLock, is_alive
from accounting.runs import Run
from conf.settings import Settings
from conversation.caller import Caller
from foundation.errors import RefusedError
from storage.base import ConflictError, Store, StoreError

HOLDS_KEY = "budget/requests"
_WAIT_SECONDS = 15  # for running calls to give back what they hold but do not need
_POLL_SECONDS = 0.25
_SPARE_REQUESTS = 2
_LEEWAY = 0.04  # of the limit. Prompts almost never come to their ceiling, so that margin may reach this far past it.

StoredHolds = dict[str, dict[str, Any]]  # holds by id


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


class _LimitStatus(NamedTuple):
    """How one limit stands."""

    name: str
    limit: float
    likely: float  # spent, or likely to be by running requests
    held: float  # spent, or held by them
    running: int
    margin: float  # what they hold only in case their prompts come to the ceiling


class Budget:
    """Grants model requests their share of the daily limits, and takes back what they do not spend."""

    def __init__(self, store: Store, settings: Settings, process_lock: ProcessLock) -> None:
        self._store = store
        self._process_lock = process_lock
        self._limit = settings.daily_budget_usd
        self._lock = asyncio.Lock()
        self._settling: set[asyncio.Task[None]] = set()
        self._day = ""
        self._lines = 0
        self._spent: Counter[str] = Counter()  # by caller
        self._ended: set[str] = set()  # the ids of those runs

    def applies(self, caller: Caller) -> bool:
        """Whether any daily limit binds this caller."""
        return self._limit is not None or caller.daily_usd is not None

    async def grant(self, run: Run, caller: Caller, wanted: Sequence[tuple[Hold, Quote]]) -> None:
        """Set what each hold's next attempt may spend, or refuse them all."""
        run.held = True
        quotes = [quote for _, quote in wanted]
        deadline = time.monotonic() + _WAIT_SECONDS
        while full := await self._try_to_grant(run, caller, wanted):
            if time.monotonic() > deadline:
                run.refusal = _over_budget(full, sum(quote.safe for quote in quotes), full.held)
                raise run.refusal
            await asyncio.sleep(_POLL_SECONDS)

    def settle(self, hold: Hold, usd: float) -> None:
        """Reduce the hold of a request that has ended to what it cost. Its answer does not wait for the store."""
        task = asyncio.create_task(self._settle(hold, usd))
        self._settling.add(task)
        task.add_done_callback(self._settling.discard)

    async def _settle(self, hold: Hold, usd: float) -> None:
        def settled(holds: StoredHolds | None) -> StoredHolds:
            change = {"usd": usd, "likely": usd, "running": False}
            return {key: held | change if key == hold.id else held for key, held in (holds or {}).items()}

        async with self._lock:
            with suppress(StoreError):  # then it is held until the run ends
                await self._store.update(HOLDS_KEY, settled)

    async def _wait_for_settlements(self) -> None:
        if self._settling:
            await asyncio.wait(self._settling)

    async def release(self, run: Run) -> None:
        """Drop the holds of a run that is in the ledger."""

        def others(holds: StoredHolds | None) -> StoredHolds:
            return {key: held for key, held in (holds or {}).items() if held["run"] != run.id}

        await self._wait_for_settlements()
        async with self._lock:
            await self._store.update(HOLDS_KEY, others)

    async def _try_to_grant(
        self, run: Run, caller: Caller, wanted: Sequence[tuple[Hold, Quote]]
    ) -> _LimitStatus | None:
        """Grant the holds and return None, or return the limit to wait for. Raises if waiting cannot help.

        Waiting helps when running requests hold the money but are unlikely to spend it.
        """
        quotes = [quote for _, quote in wanted]
        likely = sum(quote.likely for quote in quotes)
        await self._wait_for_settlements()
        async with self._lock:
            while True:
                record = await self._store.get(HOLDS_KEY)
                notes = {note.value["id"]: note.value for note in await self._store.scan(UNFINISHED_PREFIX)}
                await self._read_ledger()  # last, so that a run that ends meanwhile is not missed
                holds = self._in_force(record.value if record else {}, notes)
                holds |= {hold.id: self._new_hold(run, hold.spent_usd) for hold, _ in wanted}
                statuses = self._limit_statuses(caller, holds, notes)
                for status in statuses:
                    if status.likely + likely > status.limit:
                        run.refusal = _over_budget(status, likely, status.likely)
                        raise run.refusal
                tightest = min(statuses, key=lambda status: status.limit - status.held)
                shares = _shares(quotes, tightest)
                if shares is None:
                    return tightest
                for (hold, quote), usd in zip(wanted, shares, strict=True):
                    hold.granted_usd = usd
                    claim = {"usd": hold.spent_usd + usd, "likely": hold.spent_usd + quote.likely, "running": True}
                    holds[hold.id] |= claim | {"margin": quote.safe - quote.likely}
                try:
                    await self._store.put(HOLDS_KEY, holds, version=record.version if record else 0)
                except ConflictError:
                    continue
                return None

    def _new_hold(self, run: Run, spent_usd: float) -> dict[str, Any]:
        owner = {"run": run.id, "caller": run.caller, "process": self._process_lock.identity(), "at": time.time()}
        return owner | {"usd": spent_usd, "likely": spent_usd, "running": False}

    def _in_force(self, holds: StoredHolds, notes: Mapping[str, Any]) -> StoredHolds:
        """The holds that still count: not those of runs that have ended, or whose process has."""
        alive = cache(is_alive)
        in_force = {}
        for key, held in holds.items():
            beat_at = max(held["at"], notes.get(held["run"], {}).get("noted_at", 0))
            if held["run"] not in self._ended and alive(held["process"], beat_at):
                in_force[key] = held
        return in_force

    def _limit_statuses(self, caller: Caller, holds: StoredHolds, notes: Mapping[str, Any]) -> list[_LimitStatus]:
        """How each limit that binds the caller stands. `notes` are the unfinished runs, by id."""

        def status(name: str, limit: float, only: str | None) -> _LimitStatus:
            own = [held for held in holds.values() if only in (None, held["caller"])]
            noted = {run: _cost(note) for run, note in notes.items() if only in (None, note["caller"])}
            noted = {run: usd for run, usd in noted.items() if self._counts_today(notes[run])}
            spent = self._spent.total() if only is None else self._spent[only]
            margins = [held["margin"] for held in own if held["running"]]
            likely = spent + _taken(own, "likely", noted)
            return _LimitStatus(name, limit, likely, spent + _taken(own, "usd", noted), len(margins), sum(margins))

        statuses = []
        if self._limit is not None:
            statuses.append(status("CONFER_DAILY_BUDGET_USD", self._limit, None))
        if caller.daily_usd is not None:
            statuses.append(status("this token's daily limit", caller.daily_usd, caller.name))
        return statuses

    def _counts_today(self, note: Mapping[str, Any]) -> bool:
        """Whether an unfinished run's cost counts against today's limit."""
        if note["id"] in self._ended:
            return False
        return utc_day(note["noted_at"]) == self._day or is_alive(note.get("process", ""), note["noted_at"])

    async def _read_ledger(self) -> None:
        """Add the runs that have ended since the last look to today's spend."""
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
    """Sum one figure of the holds. A run that has outgrown them, or whose process died, counts for its noted cost."""
    by_run: defaultdict[str, float] = defaultdict(float)
    for held in holds:
        by_run[held["run"]] += held[figure]
    return sum(max(by_run[run], noted.get(run, 0)) for run in {*by_run, *noted})


def _shares(quotes: Sequence[Quote], status: _LimitStatus) -> list[float] | None:
    """What each request is granted of the free money. None if they must wait for running ones to end."""
    likely = [quote.likely for quote in quotes]
    safe = [quote.safe for quote in quotes]
    free = status.limit - status.held
    leeway = min(status.limit * _LEEWAY, status.margin + sum(safe) - sum(likely))
    if sum(safe) > free + leeway:
        return None if status.running else _spread(likely, safe, free)
    # A lone request may hold half. The busier it is, the more is left for those that may follow.
    fair = free * len(quotes) / (len(quotes) + status.running + 1)
    return _spread(safe, [quote.most for quote in quotes], min(fair, free - _SPARE_REQUESTS * max(safe)))


def _spread(least: Sequence[float], most: Sequence[float], usd: float) -> list[float]:
    """Share out `usd`: each gets its least, and the same fraction of the way to its most."""
    if usd >= sum(most):
        return list(most)
    part = (usd - sum(least)) / (sum(most) - sum(least)) if usd > sum(least) else 0
    return [low + (high - low) * part for low, high in zip(least, most, strict=True)]


def _over_budget(status: _LimitStatus, usd: float, taken: float) -> RefusedError:
    """The error for a call that the limit cannot pay for, saying when to try again."""
    wait = int(86400 - time.time() % 86400) + 1
    later = f", or retry after midnight UTC, in {wait // 3600} h {wait % 3600 // 60} min" if usd <= status.limit else ""
    if later and status.running:
        wait = min(wait, 60)
        later = ", or retry when the running calls have ended"
    return RefusedError(
        f"This call would cost about ${usd:.4f}, and ${taken:.4f} of the daily budget of ${status.limit:g}"
        f" ({status.name}) is spent or held by running calls."
        f" Use a cheaper model or fewer files, or raise the limit{later}.",
        code="BUDGET_EXCEEDED",
        retry_after_seconds=wait,
    )
