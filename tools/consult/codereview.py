"""codereview: faults in files, or in what a branch changes."""

import re
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from consultation.project import Project
from consultation.question import Evidence
from review.pipeline import FINDINGS, ReviewRequest
from tools.arguments import Mark
from tools.base import EarlyReply
from tools.call import Call
from tools.consult.changes import change_evidence
from tools.steps import RunChecks, SelectedTests
from tools.workflow import WorkflowTool
from workspace.git.sides import ChangeScope

ReviewType = Literal["full", "security", "performance", "quick"]

_UNCOMMITTED = re.compile(r"\buncommitted\b", re.IGNORECASE)
# Not "the password change handler", nor "the diff algorithm".
_OWN_CHANGE = re.compile(
    r"\b(?:my|our) (?:\w+ )?(?:changes|edits)\b"
    r"|\b(?:my|our|the|this|these) (?:(?:local|staged|pending|current|latest|recent) )?(?:changes?|diff|edits|patch)"
    r"(?:[ \t]*$|[.,;:?!]| (?:for|before|to|in|and|that|I|again|now|once|please|with)\b)",
    re.IGNORECASE | re.MULTILINE,
)


class CodeReviewRequest(ReviewRequest):
    compare_to: Annotated[str, Mark.KEPT] = Field("", description="Branch, commit or A..B")
    review_type: Annotated[ReviewType, Mark.KEPT] = "full"
    run_checks: RunChecks = False
    select: SelectedTests = []
    focus_on: Annotated[str, Mark.UNLISTED, Mark.KEPT] = ""
    standards: Annotated[str, Mark.UNLISTED, Mark.KEPT] = ""
    review_validation_type: Annotated[Literal["external", "internal"], Mark.UNLISTED] = "external"


def _asks_for_change(prompt: str, call: Call) -> bool:
    """On a thread about named files, "my changes" are those made to them, and they are sent again anyway."""
    has_named = any(excerpt.origin in ("named", "inline") for turn in call.thread.turns for excerpt in turn.excerpts)
    return bool(_UNCOMMITTED.search(prompt) or (not has_named and _OWN_CHANGE.search(prompt)))


async def branch_change(request: CodeReviewRequest, call: Call, project: Project) -> Evidence:
    if ref := request.compare_to.strip():
        return await change_evidence(request, call, project, ChangeScope(ref))
    follows = call.thread.latest("own_change", tool=call.tool)  # its diff on the thread may be out of date
    has_subject = request.files or request.inline_files or project.file
    if has_subject or not (project.repository and (follows or _asks_for_change(request.prompt, call))):
        return Evidence(data={"own_change": False} if follows else {})
    try:
        evidence = await change_evidence(request, call, project, ChangeScope())
    except EarlyReply:  # nothing is uncommitted, so the words are about older code or the earlier answer
        if follows:
            call.warn("Nothing is uncommitted any more, so the model has only the earlier diff.")
        return Evidence()
    call.warn("The uncommitted change was reviewed. For other code, give `files` or `compare_to`.")
    return replace(evidence, data={"own_change": True})


TOOL = WorkflowTool(
    name="codereview",
    description="Review files, or all that changed since compare_to, for bugs and risks. Returns findings with"
    " checked citations. Several models find more.",
    request=CodeReviewRequest,
    task="Review this code.",
    phases=(
        "Read the code and its callers, and note what it is meant to do.",
        "Try to break it: edge cases, failures, untrusted input, concurrency.",
    ),
    brief=lambda request: {
        "Kind": "" if request.review_type == "full" else request.review_type,
        "Focus": request.focus_on,
        "Standards": request.standards,
        "Compared to": request.compare_to,
    },
    skip=lambda request: "the review is internal" if request.review_validation_type == "internal" else None,
    evidence=branch_change,
    report=FINDINGS,
)
