"""Keeping one stall of a back end from costing every operation its whole time-out."""

import time

from storage.base import StoreError

_REMEMBERED_SECONDS = 10
_SHORT_WAIT = 0.5


class Stalls:
    """Remembers a back end's latest time-out, and shortens the waits that follow it."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self._until = 0.0
        self.latest: StoreError | None = None

    @property
    def wait(self) -> float:
        """How long an operation may take: less soon after a stall, but enough to notice that it has passed."""
        return _SHORT_WAIT if time.monotonic() < self._until else self._wait

    def note(self, failure: StoreError) -> None:
        """Record a time-out."""
        self.latest = failure
        if time.monotonic() >= self._until:  # short waits do not prolong it, or a slow link could never heal
            self._until = time.monotonic() + _REMEMBERED_SECONDS

    def clear(self) -> None:
        """Record that the back end works again."""
        self._until = 0

    def raise_since(self, known: StoreError | None) -> None:
        """Raise if there was a time-out after `known`, which was `latest` when the caller began to queue.

        Whoever queued behind an operation that stalled has waited long enough.
        """
        if self.latest is not known:
            raise StoreError(str(self.latest))
