"""Where a pull request stands once a run's review has been joined with the earlier ones."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from publish.pull_request.comments import Summary
from publish.pull_request.history import History
from publish.pull_request.reading import READING, Reading, short_digest
from publish.pull_request.state import LastRun, State
from publish.pull_request.tracking import Tracked, Tracker
from review.coverage import LAST_PASS
from review.review import Review

_SUMMARY_CHARS = 3000


@dataclass(frozen=True)
class Run:
    """What one call of the reviewing tool came to."""

    review: Review
    reading: Reading | None  # None if the call failed
    models: str
    cost_usd: float | None  # None if a price is unknown

    @classmethod
    def of_reply(cls, reply: Mapping[str, Any]) -> Self:
        return cls(
            Review.from_json(reply),
            Reading(**reply[READING]) if READING in reply and reply["status"] == "complete" else None,
            reply.get("metadata", {}).get("model_used", ""),
            reply["usage"].get("cost_usd") if "usage" in reply else 0,
        )

    @property
    def unread(self) -> set[str]:
        """The files that this run did not judge, though it should have. A gap that names none counts against all."""
        coverage = self.review.coverage
        named = {omission.path for omission in coverage.unreviewed}
        is_vague = self.review.incomplete and (not named or LAST_PASS in named or coverage.unlisted)
        return named.union(self.reading.sent) if is_vague and self.reading else named

    @property
    def judged(self) -> set[str]:
        """The files whose new code it read in full."""
        return set(self.reading.sent) - self.unread if self.reading else set()


@dataclass(frozen=True)
class Conclusion:
    """Every finding of a pull request, and the summary as it is before any new thread is started."""

    tracked: Sequence[Tracked]
    summary: Summary


def conclude(run: Run, history: History, tracker: Tracker, *, head: str, terms: str) -> Conclusion:
    """Join a run with the history. `terms` is a digest of the options that it had. This blocks."""
    tracked = tracker.track(run.review, history, run.judged)
    dismissed = [each.finding for each in tracked if each.status == "dismissed"]
    unread = run.unread
    covered = run.reading.digests.keys() - unread if run.reading else set()
    reviewed = len(covered) if run.reading else len(history.state.read)
    review = replace(
        run.review,
        findings=[each.finding for each in tracked if each.status == "open"],
        dismissed=len(dismissed),
        dismissed_findings=dismissed,
        coverage=replace(run.review.coverage, reviewed=reviewed),
    )
    state = _next_state(history.state, run, tracked, terms)
    summary = Summary(
        head=head,
        review=review,
        state=state,
        links={each.finding.id: each.thread.first.url for each in tracked if each.thread},
        fixed=state.fixed + sum(each.status == "fixed" for each in tracked if each.thread),
        reviewed=reviewed,
        skipped=sorted(set(tracker.changed) - covered - unread) if run.reading else (),
        has_failed=run.reading is None,
    )
    return Conclusion(tracked, summary)


def _next_state(state: State, run: Run, tracked: Sequence[Tracked], terms: str) -> State:
    listed = [each for each in tracked if not each.thread]
    is_priced = state.total_usd is not None and run.cost_usd is not None
    changes: dict[str, object] = {
        "records": [each.record for each in listed if each.record.status == "open"],
        "fixed": state.fixed + sum(each.status == "fixed" for each in listed),
        "total_usd": round((state.total_usd or 0) + (run.cost_usd or 0), 8) if is_priced else None,
    }
    if run.reading:
        changes |= {"terms": terms, "read": _read(state.read_under(terms), run.reading, run.unread)}
    if run.reading and run.models:
        summary = run.review.summary[:_SUMMARY_CHARS]
        files = len(run.judged)
        changes["last_run"] = LastRun(summary=summary, files=files, models=run.models, cost_usd=run.cost_usd)
    return state.model_copy(update=changes)


def _read(earlier: Mapping[str, str], reading: Reading, unread: Collection[str]) -> dict[str, str]:
    """What counts as read from now on. A file that was missed stays as it was, so the next run takes it up."""
    read = {
        short_digest(name): earlier.get(short_digest(name), "") if name in unread else digests
        for name, digests in reading.digests.items()
    }
    return {name: digests for name, digests in read.items() if digests}
