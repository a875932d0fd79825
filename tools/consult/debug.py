"""debug: the root cause of a bug."""

from review.pipeline import FINDINGS, ReviewRequest
from tools.steps import RunChecks, SelectedTests, when_certain
from tools.workflow import WorkflowTool


class DebugRequest(ReviewRequest):
    run_checks: RunChecks = False
    select: SelectedTests = []


TOOL = WorkflowTool(
    name="debug",
    description="Find a bug's root cause. Put the symptom and full error or traceback in prompt.",
    request=DebugRequest,
    task="",
    phases=(
        "Reproduce the failure, and read the code on the path to it.",
        "Test your hypothesis against the code, and look for evidence that contradicts it.",
    ),
    skip=when_certain,
    report=FINDINGS,
    needs_code=False,
)
