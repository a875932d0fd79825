"""Who wrote what, and who was refused: one log for each UTC day. It holds no message text."""

import logging
import time
from typing import Any

from accounting.ledger import first_day, utc_day
from storage.base import Store, StoreError

log = logging.getLogger("confer.audit")

_PREFIX = "audit/"
_RETENTION_SECONDS = 400 * 86400
_BATCH = 2000


class Audit:
    """Writes and reads the audit log."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def record(self, event: str, agent: str, session_id: str | None = None, **metadata: object) -> None:
        """Add an entry. If the store is down it goes to the log file, since the action has already happened."""
        entry = {
            "timestamp": time.time(),
            "event_type": event,
            "agent_id": agent,
            "session_id": session_id,
            "metadata": metadata,
        }
        try:
            await self._store.append(_PREFIX + utc_day(), [entry], ttl=_RETENTION_SECONDS)
        except StoreError:
            log.warning("audit entry not stored", extra={"fields": entry})

    async def read(
        self,
        days: int,
        *,
        agent: str | None = None,
        event: str | None = None,
        session_id: str | None = None,
        limit: int | None = None,
    ) -> list[dict[str, Any]]:
        """The latest `limit` matching entries for today and the days before it, oldest first."""
        since = _PREFIX + first_day(days)
        given = {"agent_id": agent, "event_type": event, "session_id": session_id}
        wanted = [(key, value) for key, value in given.items() if value is not None]
        found: list[dict[str, Any]] = []
        for day in reversed([info for info in await self._store.logs(_PREFIX) if info.name >= since]):
            for start in reversed(range(0, day.length, _BATCH)):
                for _, entry in reversed(await self._store.read(day.name, after=start, limit=_BATCH)):
                    if all(entry[key] == value for key, value in wanted):
                        found.append(entry)
                    if len(found) == limit:
                        return found[::-1]
        return found[::-1]
