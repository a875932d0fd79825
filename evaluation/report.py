"""An evaluation's outcome, in the one form that the terminal and `--json` both show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, Self

from evaluation.mining import Case
from evaluation.planning import Plan
from evaluation.running import Results
from evaluation.scores import Choice, Score, choose, score_model, score_panel, sum_if_known
from foundation.text import counted

CAVEAT: Final = (
    "Caught means a finding on a line that was later fixed. It may be about something else, and more findings hit"
    " more lines, so read the two figures together."
)
_COUNTED_AS = {
    "failed": "failed, which counts neither as caught nor as missed",
    "incomplete": "ended incomplete, which counts as missed unless a finding was on the lines",
}


@dataclass(frozen=True)
class Report:
    """The figures, and all that must be said beside them."""

    plan: Plan
    results: Results
    models: Sequence[Score]
    panel: Score | None  # None for a lone model
    choice: Choice | None

    @classmethod
    def of(cls, plan: Plan, results: Results) -> Self:
        models = [score_model(reviewer, plan.cases, results.trials) for reviewer in plan.reviewers]
        panel = score_panel(plan.reviewers, plan.cases, results.trials) if len(models) > 1 else None
        return cls(plan, results, models, panel, choose([*models, panel]) if panel else None)

    @property
    def is_finished(self) -> bool:
        """Whether every model answered on every case."""
        return all(len(score.trials) == len(self.plan.cases) for score in self.models)

    @property
    def warnings(self) -> list[str]:
        """The plan's, then each model's reviews that were not complete, with the commonest cause."""
        warnings = list(self.plan.warnings)
        for reviewer in self.plan.reviewers:
            own = [trial for (_, whose), trial in self.results.trials.items() if whose == reviewer]
            for status, meaning in _COUNTED_AS.items():
                problems = Counter(trial.problem for trial in own if trial.status == status)
                for cause, _ in problems.most_common(1):
                    warnings.append(f"{counted(problems.total(), 'review')} by {reviewer.label} {meaning}: {cause}")
        if self.results.stopped_by:
            warnings.append(f"The evaluation stopped early. {self.results.stopped_by}")
        if not self.is_finished:
            warnings.append("Run the same command again, without --fresh, to ask for only what is missing.")
        return warnings

    def to_json(self) -> dict[str, Any]:
        panel = {"panel": self.panel.to_json()} if self.panel else {}
        choice = {"choice": self.choice._asdict()} if self.choice else {}
        return {
            "status": "complete" if self.is_finished else "partial",
            "cases": len(self.plan.cases),
            "models": [score.to_json() for score in self.models],
            **panel,
            **choice,
            "spent_usd": round(self.results.spent_usd, 8),
            "note": CAVEAT,
            "warnings": self.warnings,
            "changes": [case_to_json(case) | {"reviews": self._reviews_of(case)} for case in self.plan.cases],
        }

    def _reviews_of(self, case: Case) -> list[dict[str, Any]]:
        reviews = []
        for reviewer in self.plan.reviewers:
            trial = self.results.trials.get((case.change.id, reviewer))
            if trial is None:
                continue
            findings = [{"file": each.file, "line": each.line, "title": each.title} for each in trial.findings]
            review = {"model": reviewer.label, "status": trial.status, "caught": trial.catches(case)}
            reviews.append(review | {"findings": findings} | ({"problem": trial.problem} if trial.problem else {}))
        return reviews


def estimate_to_json(plan: Plan) -> dict[str, Any]:
    """How many reviews are still to be asked for, and what they are likely to cost."""

    def figures(costs: Sequence[float | None]) -> dict[str, Any]:
        usd = sum_if_known(costs)
        return {"reviews": len(costs), "cost_usd": None if usd is None else round(usd, 6)}

    models = [{"model": reviewer.label} | figures(plan.estimates_of(reviewer)) for reviewer in plan.reviewers]
    return figures(list(plan.estimates.values())) | {"models": models}


def case_to_json(case: Case) -> dict[str, Any]:
    """A change, its fixes and its faulty lines."""
    return {
        "commit": case.change.id,
        "subject": case.change.subject,
        "fixes": [{"commit": fix.id, "subject": fix.subject} for fix in case.fixes],
        "lines": [{"file": place.path, "line": place.line} for place in sorted(case.faulty)],
    }
