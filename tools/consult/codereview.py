"""codereview: faults in files."""

from typing import Annotated, Literal

from tools.arguments import Mark
from tools.findings.report import FINDINGS, ReviewRequest
from tools.workflow import WorkflowTool


class CodeReviewRequest(ReviewRequest):
    review_type: Annotated[Literal["full", "security", "performance", "quick"], Mark.KEPT] = "full"
    focus_on: Annotated[str, Mark.UNLISTED, Mark.KEPT] = ""
    standards: Annotated[str, Mark.UNLISTED, Mark.KEPT] = ""
    review_validation_type: Annotated[Literal["external", "internal"], Mark.UNLISTED] = "external"


TOOL = WorkflowTool(
    name="codereview",
    description="Review files for bugs and risks. Returns findings with checked citations.",
    request=CodeReviewRequest,
    task="Review this code.",
    phases=(
        "Read the code and its callers, and note what it is meant to do.",
        "Try to break it: edge cases, failures, untrusted input, concurrency.",
    ),
    brief=lambda request: {"Kind": request.review_type, "Focus": request.focus_on, "Standards": request.standards},
    skip=lambda request: "the review is internal" if request.review_validation_type == "internal" else None,
    report=FINDINGS,
)
