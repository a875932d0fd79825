"""Who wrote what, and who was refused: one log for each UTC day. It holds no message text."""

import logging
import time
from typing import Any

from conversation.ledger import utc_day
from storage.base import Store, StoreError

log = logging.getLogger("confer.audit")

_PREFIX = "audit/"
_KEPT = 400 * 86400


class Audit:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def record(self, event: str, agent: str, session_id: str | None = None, **metadata: object) -> None:
        """The deed is already done, so if the store is down the entry goes to the log file instead."""
        entry = {
            "timestamp": time.time(),
            "event_type": event,
            "agent_id": agent,
            "session_id": session_id,
            "metadata": metadata,
        }
        try:
            await self._store.append(_PREFIX + utc_day(), [entry], ttl=_KEPT)
        except StoreError:
            log.warning("audit entry not stored", extra={"fields": entry})

    async def read(self, days: int) -> list[dict[str, Any]]:
        """Entries for today and the days before it, oldest first."""
        since = _PREFIX + utc_day(max(0, time.time() - (days - 1) * 86400))
        names = [info.name for info in await self._store.logs(_PREFIX) if info.name >= since]
        return [entry.value for name in names for entry in await self._store.read(name)]
