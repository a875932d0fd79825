"""What became of each model's findings: a log for each UTC day. It holds ids and no text, so it outlives threads."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Final, Literal, NamedTuple

from accounting.ledger import first_day, utc_day
from storage.base import Store, StoreError

OUTCOMES: Final = ("gone", "dismissed", "refuted")

_PREFIX = "finding-outcomes/"
_KEPT_SECONDS = 400 * 86400
_UNDOES = {"reported": "gone", "restored": "dismissed"}
_PRECEDENCE = ("dismissed", "refuted", "gone")  # a finding that was shown to be wrong is not one that was mended


class Event(NamedTuple):
    """Something that happened to a finding. `restored` is a dismissal that was undone."""

    finding: str
    what: Literal["reported", "gone", "dismissed", "restored", "refuted"]
    models: Sequence[str] = ()  # those that reported it


class Outcomes:
    """Writes those events, and sums them up."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def record(self, events: Sequence[Event], warn: Callable[[str], None]) -> None:
        """Append events in one write. They are only figures, so a failure is a warning."""
        if not events:
            return
        try:
            await self._store.append(_PREFIX + utc_day(), [[each._asdict() for each in events]], ttl=_KEPT_SECONDS)
        except StoreError:
            warn("The store is failing, so `confer usage` will not count these findings.")

    async def by_model(self, days: int) -> dict[str, Counter[str]]:
        """For each model, how many `findings` it made in these days, and how many of them had each outcome."""
        models: defaultdict[str, set[str]] = defaultdict(set)
        outcomes: defaultdict[str, set[str]] = defaultdict(set)
        for event in await self._events(days):
            models[event.finding].update(event.models)
            if event.what in _UNDOES:
                outcomes[event.finding].discard(_UNDOES[event.what])
            else:
                outcomes[event.finding].add(event.what)
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for finding, reporters in models.items():
            outcome = [name for name in _PRECEDENCE if name in outcomes[finding]][:1]
            for model in reporters:
                counts[model].update(["findings", *outcome])
        return dict(counts)

    async def _events(self, days: int) -> list[Event]:
        logs = [log.name for log in await self._store.logs(_PREFIX) if log.name >= _PREFIX + first_day(days)]
        return [Event(**event) for log in logs for entry in await self._store.read(log) for event in entry.value]
