"""The arguments of the reviewing tools."""

from typing import Annotated, Literal

from pydantic import Field

from review.defaults import MOST_PROOFS, MOST_USD, PROOF_SEVERITY
from review.finding import Severity
from tools.arguments import Mark
from tools.steps import RunChecks, SelectedTests, StepRequest


class ReviewRequest(StepRequest):
    """The arguments of every reviewing tool."""

    only: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = Field(
        [], title="Narrow the change, diff or folders to these paths or globs", max_length=1000
    )
    severity_filter: Annotated[Literal["critical", "high", "medium", "low", "all"], Mark.KEPT] = "all"
    cross_check: bool = Field(False, description="Refute lone findings")
    prove: Annotated[bool, Mark.QUALITY] = Field(False, description="Add failing tests")
    prove_severity: Annotated[Severity, Mark.UNLISTED, Mark.KEPT] = Field(
        PROOF_SEVERITY, title="The least severity that `prove` tries"
    )
    max_proofs: Annotated[int, Mark.UNLISTED, Mark.KEPT] = Field(
        MOST_PROOFS, title="How many findings `prove` tries", ge=1, le=50
    )
    blind: bool = Field(False, description="Withhold your notes")
    show_dismissed: Annotated[bool, Mark.UNLISTED] = False
    max_cost_usd: Annotated[float, Mark.UNLISTED, Mark.KEPT] = Field(MOST_USD, gt=0)

    @property
    def least_severity(self) -> Severity:
        return "low" if self.severity_filter == "all" else self.severity_filter


class CheckedReviewRequest(ReviewRequest):
    """The arguments of a review that can be given the report of the project's own checks."""

    only: Annotated[list[str], Mark.KEPT] = Field([], description="Only these paths", max_length=1000)
    run_checks: RunChecks = False
    select: SelectedTests = []
