"""Keeping one stall of a back end from costing every operation its whole time-out."""

import time

from storage.base import StoreError

_REMEMBERED_SECONDS = 10
_SHORT_WAIT = 0.5


class Stalls:
    def __init__(self, wait: float) -> None:
        self._wait = wait
        self._until = 0.0
        self.latest: StoreError | None = None

    @property
    def wait(self) -> float:
        """How long an operation may take: less soon after a stall, but enough to notice that it has passed."""
        return _SHORT_WAIT if time.monotonic() < self._until else self._wait

    def note(self, failure: StoreError) -> None:
        self.latest = failure
        if time.monotonic() >= self._until:  # short waits do not prolong it, or a slow link could never heal
            self._until = time.monotonic() + _REMEMBERED_SECONDS

    def clear(self) -> None:
        self._until = 0

    def raise_since(self, known: StoreError | None) -> None:
        """Whoever queued behind an operation that stalled has waited long enough, and fails with it."""
        if self.latest is not known:
            raise StoreError(str(self.latest))
