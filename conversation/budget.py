"""Daily spending limits that hold across processes.

Spend is the day's ledger plus the holds of running calls. A hold is released only after its run is in the ledger,
and every change to the holds is a compare-and-set, so two calls can never both take the last dollar.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from conf.errors import RefusedError
from conf.settings import Settings
from conversation.caller import Caller
from conversation.jobs import DEAD_AFTER
from conversation.ledger import DAY_PREFIX, UNFINISHED_PREFIX, utc_day
from storage.base import ConflictError, Store

_HOLDS = "budget/holds"


class Budget:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._limit = settings.daily_budget_usd
        self._hold_seconds = settings.answer_seconds * 2  # for a process that died before it noted its run
        self._turn = asyncio.Lock()
        self._day, self._lines = "", 0
        self._spent: Counter[str] = Counter()  # by caller
        self._ended: set[str] = set()  # the ids of those runs

    def applies(self, caller: Caller) -> bool:
        return self._limit is not None or caller.daily_usd is not None

    async def hold(self, run_id: str, caller: Caller, usd: float) -> None:
        """Set the run's hold to `usd`, or refuse."""
        async with self._turn:
            while True:
                record = await self._store.get(_HOLDS)
                others = (record.value if record else {}).items()
                holds = {run: held for run, held in others if run != run_id and held["until"] > time.time()}
                taken = await self._taken(holds, run_id)
                _require(usd, taken.total(), self._limit, "CONFER_DAILY_BUDGET_USD")
                _require(usd, taken[caller.name], caller.daily_usd, "this token's daily limit")
                holds[run_id] = {"caller": caller.name, "usd": usd, "until": time.time() + self._hold_seconds}
                try:
                    await self._store.put(_HOLDS, holds, version=record.version if record else 0)
                except ConflictError:
                    continue
                return

    async def release(self, run_id: str) -> None:
        async with self._turn:
            await self._store.update(_HOLDS, lambda holds: {k: v for k, v in (holds or {}).items() if k != run_id})

    async def _taken(self, holds: Mapping[str, Any], but: str) -> Counter[str]:
        """By caller. A run that has outgrown its hold, or whose process died, counts for what it was noted to cost."""
        runs = {run: (held["caller"], held["usd"]) for run, held in holds.items()}
        for key, run, *_ in await self._store.scan(UNFINISHED_PREFIX):
            alive = run["noted_at"] > time.time() - DEAD_AFTER
            held = holds.get(run["id"], {}).get("usd", 0) if alive else 0
            today = key.startswith(UNFINISHED_PREFIX + utc_day())
            runs[run["id"]] = run["caller"], max(_cost(run) if alive or today else 0, held)
        await self._read_ledger()  # last, so that a run that ends meanwhile is not missed
        taken = Counter(self._spent)
        for caller, usd in (runs[run] for run in runs if run != but and run not in self._ended):
            taken[caller] += usd
        return taken

    async def _read_ledger(self) -> None:
        if self._day != utc_day():
            self._day, self._lines, self._spent, self._ended = utc_day(), 0, Counter(), set()
        for seq, run in await self._store.read(DAY_PREFIX + self._day, after=self._lines):
            self._lines = seq
            self._spent[run["caller"]] += _cost(run)
            self._ended.add(run["id"])


def _cost(run: Mapping[str, Any]) -> Any:
    return sum(call["cost_usd"] or 0 for call in run["calls"])


def _require(usd: float, taken: float, limit: float | None, name: str) -> None:
    if limit is not None and taken + usd > limit:
        wait = int(86400 - time.time() % 86400) + 1
        later = f", or retry after midnight UTC, in {wait // 3600} h {wait % 3600 // 60} min" if usd <= limit else ""
        raise RefusedError(
            f"This call would cost about ${usd:.4f}, and ${taken:.4f} of the daily budget of ${limit:g} ({name}) is"
            f" spent or held by running calls. Use a cheaper model or fewer files, or raise the limit{later}.",
            code="BUDGET_EXCEEDED",
            retry_after_seconds=wait,
        )
