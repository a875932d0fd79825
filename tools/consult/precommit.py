"""precommit: faults in a change that git shows."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from consultation.consultant import Consultant
from consultation.question import Question
from foundation.errors import InputError
from tools.arguments import Mark
from tools.base import Reply
from tools.call import Call
from tools.consult.codereview import ReviewType
from tools.review_requests import CheckedReviewRequest
from tools.reviewing import ReviewTool, about_change, find_change, no_changes_reply
from workspace.git.sides import ChangeScope


class PrecommitRequest(CheckedReviewRequest):
    """Which kinds of change to review, and against what."""

    compare_to: Annotated[str, Mark.KEPT] = Field("", description="Branch, commit or A..B")
    include_staged: Annotated[bool, Mark.KEPT] = True
    include_unstaged: Annotated[bool, Mark.KEPT] = True
    include_untracked: Annotated[bool | None, Mark.KEPT] = None  # by default they count as unstaged
    max_depth: Annotated[int, Mark.UNLISTED, Mark.KEPT] = Field(ChangeScope.depth, ge=0, le=20)
    review_type: Annotated[ReviewType | None, Mark.UNLISTED, Mark.KEPT] = None
    focus_on: Annotated[str, Mark.UNLISTED, Mark.KEPT] = ""
    precommit_type: Annotated[Literal["external", "internal"], Mark.UNLISTED] = "external"

    def prompt_options(self) -> Mapping[str, object]:
        return {"Kind": self.review_type, "Focus": self.focus_on, "Compared to": self.compare_to}

    def skip_reason(self) -> str | None:
        return "the validation is internal" if self.precommit_type == "internal" else None


class PrecommitTool(ReviewTool[PrecommitRequest]):
    """A review whose subject is what git shows."""

    async def consult(self, question: Question, request: PrecommitRequest, call: Call, consultant: Consultant) -> Reply:
        scope = _scope(request)
        change = await find_change(question, scope, consultant)
        if change is None:
            return no_changes_reply(question, scope)
        return await super().consult(about_change(question, change, consultant), request, call, consultant)


def _scope(request: PrecommitRequest) -> ChangeScope:
    scope = ChangeScope(
        compare_to=request.compare_to.strip(),
        staged=request.include_staged,
        unstaged=request.include_unstaged,
        untracked=request.include_unstaged if request.include_untracked is None else request.include_untracked,
        depth=request.max_depth,
    )
    if not (scope.compare_to or scope.staged or scope.unstaged or scope.untracked):
        raise InputError("Every kind of change is excluded. Set include_staged or include_unstaged, or compare_to.")
    return scope


TOOL = PrecommitTool(
    name="precommit",
    description="Review a change before you commit or merge. Runs git in path itself: staged, unstaged and untracked"
    " by default. Say in prompt what the change is meant to do.",
    request=PrecommitRequest,
    task="Review this change before it is committed.",
    phases=(
        "Read the diff, and compare it with what was asked for.",
        "Check what the change breaks or leaves undone elsewhere: callers, tests, docs, migrations.",
    ),
)
