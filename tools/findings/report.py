"""The report of every reviewing tool."""

from typing import Annotated, Literal

from tools.arguments import Mark
from tools.workflow import Report, StepRequest


class ReviewRequest(StepRequest):
    severity_filter: Annotated[Literal["critical", "high", "medium", "low", "all"], Mark.KEPT] = "all"
    cross_check: bool = False
    blind: bool = False


FINDINGS = Report(prompts=("_findings", "_requests"))
