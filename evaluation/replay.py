"""The real review of a past change, run through a dispatcher that knows nothing of what came after it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from accounting.runs import Run
from conf.settings import ThinkingMode
from conversation.caller import Caller
from evaluation.mining import Case
from evaluation.scratch import check_out
from evaluation.sealed_store import SealedStore
from evaluation.trials import Reviewer, Trial, case_prefix
from foundation.errors import ConferError, ConfigError, RefusedError
from foundation.redaction import redact
from protocol.opening import open_dispatcher
from providers.types import total
from review.finding import Finding
from review.review import Review
from runtime.dispatcher import Dispatcher
from runtime.invocation import Invocation
from tools.base import Reply
from tools.services import Services
from workspace.excerpt import Cause
from workspace.git.command import Git

TOOL = "precommit"
_CALLER = Caller("eval", "human")  # the name under which `confer usage --by caller` shows the spend
_NO_LIMIT_USD = 1e9  # the estimate that the user accepted covers reviews in parts


class PassedOverError(ConferError):
    """A review would not show any model the faulty lines, so the case measures nothing."""


class Attempt(NamedTuple):
    """A trial, and what making it took."""

    trial: Trial
    spent_usd: float  # now; answers from an earlier attempt are part of the trial's cost only
    refusal: RefusedError | None = None  # by the budget


@dataclass(frozen=True)
class Replay:
    """One case, checked out and ready to be reviewed by any number of models at once."""

    case: Case
    folder: Path
    dispatcher: Dispatcher
    thinking: ThinkingMode | None

    async def estimate(self, reviewer: Reviewer) -> float | None:
        """What a review is likely to cost; None if the price is unknown. Raises PassedOverError and ConfigError."""
        call, reply = await self._call(reviewer, dry_run=True)
        skipped = {each.path for each in call.log.run.omitted if each.cause in (Cause.GENERATED, Cause.EXCLUDED)}
        files = {self.folder / place.path for place in self.case.faulty}
        is_hidden = all(str(file) in skipped or not file.exists() for file in files)
        if is_hidden or reply.get("no_changes") or reply.get("code") == "NO_SOURCE_CHANGED":
            raise PassedOverError("a review passes over its faulty file")
        if reply.get("code") == ConfigError.code:
            raise ConfigError(reply["content"])
        # A review that cannot be planned will fail in the same way, at no cost, and is then reported.
        usd: float | None = reply["estimate"].get("cost_usd") if "estimate" in reply else 0
        return usd

    async def review(self, reviewer: Reviewer) -> Attempt:
        """Have one model review the change."""
        call, reply = await self._call(reviewer, dry_run=False)
        run = call.log.run
        if reply["status"] == "error":
            is_refused = reply["code"] == "BUDGET_EXCEEDED"
            refusal = RefusedError(reply["content"], code=reply["code"]) if is_refused else None
            return Attempt(Trial("failed", problem=self._relative(reply["content"])), run.spent_usd, refusal)
        review = Review.from_json(reply)
        findings = [self._portable(finding, reviewer) for finding in review.findings]
        trial = Trial("complete", findings, _cost(run), _seconds(run))
        if not review.incomplete and reply["status"] == "complete":
            return Attempt(trial, run.spent_usd)
        # What the budget or a provider cut short says nothing about the model. The answers that it did give are cached.
        error = run.refusal or next((each.error for each in run.calls if each.outcome == "error"), None)
        if error:
            return Attempt(Trial("failed", problem=self._relative(str(error))), run.spent_usd, run.refusal)
        reasons = dict.fromkeys(self._relative(each.reason) for each in review.coverage.unreviewed)
        problem = "; ".join(reasons) or "an answer could not be read"
        return Attempt(replace(trial, status="incomplete", problem=problem), run.spent_usd)

    async def _call(self, reviewer: Reviewer, *, dry_run: bool) -> tuple[Invocation, Reply]:
        arguments = {
            "path": str(self.folder),
            "compare_to": "HEAD~1" if self.case.change.parents else None,
            "model": reviewer.model_id,
            "thinking_mode": self.thinking,
            "max_cost_usd": _NO_LIMIT_USD,
            "dry_run": dry_run,
        }
        call = self.dispatcher.begin(TOOL, _CALLER)
        return call, await self.dispatcher.run(call, arguments)

    def _portable(self, finding: Finding, reviewer: Reviewer) -> Finding:
        """The finding as it holds in any checkout."""
        file = Path(finding.file)
        name = file.relative_to(self.folder) if file.is_relative_to(self.folder) else file
        return replace(finding, file=name.as_posix(), found_by=[reviewer.model_id])

    def _relative(self, text: str) -> str:
        return redact(text.replace(str(self.folder), "."), self.dispatcher.services.secrets)[0]


@dataclass(frozen=True)
class Stage:
    """A place in the scratch folder where cases are replayed, one after another.

    It keeps its path and its cache, so that each case needs only its changed files to be indexed.
    """

    services: Services  # the user's
    source: Git
    folder: Path
    thinking: ThinkingMode | None

    @asynccontextmanager
    async def replay(self, case: Case, *, depth: int) -> AsyncIterator[Replay]:
        """Check a case out with `depth` commits of history, and start services that serve it alone."""
        checkout = self.folder / "project"
        await check_out(self.source, case.change, checkout, depth=depth)
        own = self.services.settings
        changes = {
            "folders": replace(own.folders, cache=self.folder / "cache"),
            "project": None,
            "fallback_models": (),  # another model's answer would be credited to this one
            "cache_seconds": self.services.threads.ttl,
        }
        store = SealedStore(self.services.store, case_prefix(case))
        async with open_dispatcher(own.model_copy(update=changes), store) as dispatcher:
            yield Replay(case, checkout, dispatcher, self.thinking)


def _cost(run: Run) -> float | None:
    """What the review's answers cost, whenever they were paid for."""
    usage = total(call.usage for call in run.calls)
    costs = [usage.cost_usd if usage else 0, *(call.first_usd for call in run.calls)]
    known = [usd for usd in costs if usd is not None]
    return sum(known) if len(known) == len(costs) else None


def _seconds(run: Run) -> float:
    """How long some request was under way. What Confer did before and between them is no fault of the model's."""
    seconds = sum(call.first_seconds for call in run.calls)
    counted_until = 0.0
    for start, end in sorted((call.started_at, call.started_at + call.seconds) for call in run.calls):
        seconds += max(0, end - max(start, counted_until))
        counted_until = max(counted_until, end)
    return seconds
