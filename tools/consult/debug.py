"""debug: the root cause of a bug."""

from tools.reviewing import CheckedReviewRequest, ReviewTool
from tools.steps import when_certain


class DebugRequest(CheckedReviewRequest):
    """A symptom, with what the caller has found so far."""

    def skip_reason(self) -> str | None:
        return when_certain(self)


TOOL = ReviewTool(
    name="debug",
    description="Find a bug's root cause. Put the symptom and full error or traceback in prompt.",
    request=DebugRequest,
    task="",
    phases=(
        "Reproduce the failure, and read the code on the path to it.",
        "Test your hypothesis against the code, and look for evidence that contradicts it.",
    ),
    needs_code=False,
)
