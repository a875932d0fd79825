"""From trials to figures for each model and for the panel, and to the choice that is worth paying for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from statistics import median
from typing import Any, Final, NamedTuple

from evaluation.mining import Case
from evaluation.planning import Pair
from evaluation.statistics import Interval, is_clearly_worse, wilson_interval
from evaluation.trials import Reviewer, Status, Trial
from review.merging import merge

PANEL: Final = "panel"


@dataclass(frozen=True)
class Score:
    """How one model, or the panel, did. A case whose review failed or was never asked counts neither way."""

    name: str
    trials: Mapping[str, Trial]  # by change; only those with an answer
    caught: frozenset[str]
    failed: int
    not_asked: int

    @property
    def incomplete(self) -> int:
        return sum(trial.status == "incomplete" for trial in self.trials.values())

    @property
    def findings(self) -> int:
        return sum(len(trial.findings) for trial in self.trials.values())

    @property
    def interval(self) -> Interval:
        return wilson_interval(len(self.caught), len(self.trials))

    @property
    def cost_usd(self) -> float | None:
        return sum_if_known([trial.cost_usd for trial in self.trials.values()])

    @property
    def seconds(self) -> float | None:
        """The median time of a review."""
        return median(trial.seconds for trial in self.trials.values()) if self.trials else None

    def per_review(self, amount: float | None) -> float | None:
        return amount / len(self.trials) if self.trials and amount is not None else None

    def to_json(self) -> dict[str, Any]:
        return {
            "model": self.name,
            "reviews": len(self.trials),
            "caught": len(self.caught),
            "interval": [round(share, 3) for share in self.interval],
            "findings": self.findings,
            "findings_per_review": _rounded(self.per_review(self.findings), 2),
            "cost_usd": _rounded(self.cost_usd, 8),
            "median_seconds": _rounded(self.seconds, 2),
            "incomplete": self.incomplete,
            "failed": self.failed,
            "not_asked": self.not_asked,
        }


class Choice(NamedTuple):
    """The cheapest that is not clearly worse than the best, and how the two compare case by case."""

    model: str
    best: str
    cases: int  # that all who were compared have reviewed
    lost: int  # caught by the best alone
    won: int  # caught by this one alone
    may_miss: float  # the largest share of faults that the best may catch and this one miss
    clearly_worse: Sequence[str]
    not_compared: Sequence[str]  # they reviewed too few of the cases
    unpriced: Sequence[str]  # taken to be the dearest


def score_model(reviewer: Reviewer, cases: Sequence[Case], trials: Mapping[Pair, Trial]) -> Score:
    """One model's figures."""
    return _score(reviewer.label, cases, [trials.get((case.change.id, reviewer)) for case in cases])


def score_panel(reviewers: Sequence[Reviewer], cases: Sequence[Case], trials: Mapping[Pair, Trial]) -> Score:
    """The figures of all the models together. Members never see each other, so their own answers are the panel's."""
    members = [[trials.get((case.change.id, reviewer)) for reviewer in reviewers] for case in cases]
    score = _score(PANEL, cases, [_together(each) for each in members])
    # From the members' own lines, since a merged finding shows only one report's.
    caught = frozenset().union(*(score_model(reviewer, cases, trials).caught for reviewer in reviewers))
    return Score(PANEL, score.trials, caught.intersection(score.trials), score.failed, score.not_asked)


def choose(scores: Sequence[Score]) -> Choice | None:
    """Compare on the cases that all have reviewed. None if there is nothing to compare, or nothing was caught."""
    most = max(len(score.trials) for score in scores)
    compared = [score for score in scores if 2 * len(score.trials) > most]
    if len(compared) < 2:
        return None
    shared = set.intersection(*(set(score.trials) for score in compared))
    caught = {score.name: score.caught & shared for score in compared}
    costs = {score.name: sum_if_known([score.trials[change].cost_usd for change in shared]) for score in compared}
    price = {name: inf if usd is None else round(usd, 8) for name, usd in costs.items()}
    best = min(caught, key=lambda name: (-len(caught[name]), price[name]))
    if not caught[best]:
        return None
    lost = {name: len(caught[best] - own) for name, own in caught.items()}
    won = {name: len(own - caught[best]) for name, own in caught.items()}
    worse = [name for name in caught if is_clearly_worse(lost[name], won[name])]
    # Few cases prove nothing against anyone, but what caught nothing is not worth any price.
    fit = [name for name in caught if caught[name] and name not in worse]
    model = min(fit, key=lambda name: (price[name], -len(caught[name])))
    return Choice(
        model=model,
        best=best,
        cases=len(shared),
        lost=lost[model],
        won=won[model],
        may_miss=0 if model == best else round(wilson_interval(lost[model], len(shared)).high, 3),
        clearly_worse=worse,
        not_compared=[score.name for score in scores if score.name not in caught],
        unpriced=[name for name, usd in costs.items() if usd is None],
    )


def sum_if_known(costs: Sequence[float | None]) -> float | None:
    """The sum; None if any cost is unknown."""
    return None if None in costs else sum(usd or 0 for usd in costs)


def _score(name: str, cases: Sequence[Case], trials: Sequence[Trial | None]) -> Score:
    answered = [(case, trial) for case, trial in zip(cases, trials, strict=True) if trial and trial.status != "failed"]
    not_asked = trials.count(None)
    return Score(
        name,
        trials={case.change.id: trial for case, trial in answered},
        caught=frozenset(case.change.id for case, trial in answered if trial.catches(case)),
        failed=len(cases) - len(answered) - not_asked,
        not_asked=not_asked,
    )


def _together(members: Sequence[Trial | None]) -> Trial | None:
    """The panel's trial of one case. Without every member's answer it would be some other panel's."""
    trials = [trial for trial in members if trial]
    if len(trials) < len(members):
        return None
    if any(trial.status == "failed" for trial in trials):
        return Trial("failed")
    status: Status = "complete" if all(trial.status == "complete" for trial in trials) else "incomplete"
    findings = merge([trial.findings for trial in trials])
    cost_usd = sum_if_known([trial.cost_usd for trial in trials])
    return Trial(status, findings, cost_usd, max(trial.seconds for trial in trials))


def _rounded(amount: float | None, digits: int) -> float | None:
    return None if amount is None else round(amount, digits)
