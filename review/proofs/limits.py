"""How many findings are proved, and at what cost."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from accounting.runs import Run
from consultation.drafts import Draft
from consultation.estimate import RequestEstimate
from foundation.errors import RefusedError
from review.finding import Severity
from review.planning import assumed_usd


class ProofLimits(NamedTuple):
    """What the caller allows."""

    least_severity: Severity
    most_proofs: int
    most_usd: float  # for the whole call, the review included


class CostLimit:
    """Keeps requests that run side by side within one call's limit, by their estimates."""

    def __init__(self, run: Run, most_usd: float) -> None:
        self._run = run
        self._most_usd = most_usd
        self._unbilled = 0.0  # requests that are under way, and those whose price is unknown

    @contextmanager
    def request(self) -> Iterator[Callable[[Draft], None]]:
        """Span one request. The function that this yields admits its prompt, or raises RefusedError."""
        held = 0.0

        def admit(draft: Draft) -> None:
            nonlocal held
            estimate = RequestEstimate.of("", draft.model, draft.prompt)
            usd = likely_usd(estimate, is_local=draft.model.local)
            if usd and self._run.spent_usd + self._unbilled + usd > self._most_usd:
                raise RefusedError(
                    f"At about ${usd:.2f} it would pass max_cost_usd of {self._most_usd:g}. Raise that (--max-cost).",
                    code="BUDGET_EXCEEDED",
                )
            self._unbilled += usd
            held = estimate.cost_usd or 0.0

        try:
            yield admit
        finally:
            self._unbilled -= held


def likely_usd(request: RequestEstimate, *, is_local: bool) -> float:
    """What a request counts for against a limit."""
    if request.cost_usd is None:
        return 0.0 if is_local else assumed_usd(request)
    return request.cost_usd
