"""precommit: faults in a change that git shows."""

from typing import Annotated, Literal

from pydantic import Field

from consultation.project import Project
from consultation.question import Evidence
from foundation.errors import InputError
from review.pipeline import FINDINGS, ReviewRequest
from tools.arguments import Mark
from tools.call import Call
from tools.consult.changes import change_evidence
from tools.consult.codereview import ReviewType
from tools.steps import RunChecks, SelectedTests
from tools.workflow import WorkflowTool
from workspace.git.sides import ChangeScope


class PrecommitRequest(ReviewRequest):
    compare_to: Annotated[str, Mark.KEPT] = Field("", description="Branch, commit or A..B")
    include_staged: Annotated[bool, Mark.KEPT] = True
    include_unstaged: Annotated[bool, Mark.KEPT] = True
    include_untracked: Annotated[bool | None, Mark.KEPT] = None  # by default they count as unstaged
    run_checks: RunChecks = False
    select: SelectedTests = []
    max_depth: Annotated[int, Mark.UNLISTED, Mark.KEPT] = Field(ChangeScope.depth, ge=0, le=20)
    review_type: Annotated[ReviewType | None, Mark.UNLISTED, Mark.KEPT] = None
    focus_on: Annotated[str, Mark.UNLISTED, Mark.KEPT] = ""
    precommit_type: Annotated[Literal["external", "internal"], Mark.UNLISTED] = "external"


async def pending_change(request: PrecommitRequest, call: Call, project: Project) -> Evidence:
    untracked = request.include_unstaged if request.include_untracked is None else request.include_untracked
    scope = ChangeScope(
        request.compare_to.strip(), request.include_staged, request.include_unstaged, untracked, request.max_depth
    )
    if not (scope.compare_to or scope.staged or scope.unstaged or scope.untracked):
        raise InputError("Every kind of change is excluded. Set include_staged or include_unstaged, or compare_to.")
    return await change_evidence(request, call, project, scope)


TOOL = WorkflowTool(
    name="precommit",
    description="Review a change before you commit or merge. Runs git in path itself: staged, unstaged and untracked"
    " by default. Say in prompt what the change is meant to do.",
    request=PrecommitRequest,
    task="Review this change before it is committed.",
    phases=(
        "Read the diff, and compare it with what was asked for.",
        "Check what the change breaks or leaves undone elsewhere: callers, tests, docs, migrations.",
    ),
    brief=lambda request: {"Kind": request.review_type, "Focus": request.focus_on, "Compared to": request.compare_to},
    skip=lambda request: "the validation is internal" if request.precommit_type == "internal" else None,
    evidence=pending_change,
    report=FINDINGS,
)
