"""dismiss: stop a finding from coming back."""

from pydantic import Field

from tools.arguments import Arguments
from tools.base import Reply, SimpleTool
from tools.call import Call


class DismissRequest(Arguments):
    """Which finding of which repository, and why."""

    finding_id: str = Field(description="Its id in a review")
    reason: str = Field(description="Why it is wrong; reviewers are told")
    path: str = Field("", description="The repository")


async def dismiss(request: DismissRequest, call: Call) -> Reply:
    """Dismiss a finding for its repository."""
    from review.memory.dismissing import Dismissals  # not at start-up

    dismissals = await Dismissals.open(request.path or ".", call.caller, call.services, call.warn)
    made = await dismissals.add(request.finding_id, request.reason)
    return {"content": f"Dismissed in {dismissals.root} until its code changes.", "dismissal": made.to_json()}


TOOL = SimpleTool(
    name="dismiss",
    description="Dismiss a review's finding that you checked and found wrong, or that the user accepts. It stays out"
    " of that repository's reviews until its code changes.",
    request=DismissRequest,
    read_only=False,
    answer=dismiss,
)
