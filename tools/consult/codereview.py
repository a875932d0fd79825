"""codereview: faults in files, or in what a branch changes."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from consultation.consultant import Consultant
from consultation.question import Question
from conversation.threads import Thread
from tools.arguments import Mark
from tools.base import Reply
from tools.call import Call
from tools.review_requests import CheckedReviewRequest
from tools.reviewing import ReviewTool, about_change, find_change, no_changes_reply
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


class CodeReviewRequest(CheckedReviewRequest):
    """What to compare the code with, and what to look for."""

    compare_to: Annotated[str, Mark.KEPT] = Field("", description="Branch, commit or A..B")
    review_type: Annotated[ReviewType, Mark.KEPT] = "full"
    focus_on: Annotated[str, Mark.UNLISTED, Mark.KEPT] = ""
    standards: Annotated[str, Mark.UNLISTED, Mark.KEPT] = ""
    review_validation_type: Annotated[Literal["external", "internal"], Mark.UNLISTED] = "external"

    def prompt_options(self) -> Mapping[str, object]:
        return {
            "Kind": "" if self.review_type == "full" else self.review_type,
            "Focus": self.focus_on,
            "Standards": self.standards,
            "Compared to": self.compare_to,
        }

    def skip_reason(self) -> str | None:
        return "the review is internal" if self.review_validation_type == "internal" else None


class CodeReviewTool(ReviewTool[CodeReviewRequest]):
    """A review of files, of a branch, or of the uncommitted change if the prompt speaks of it."""

    async def consult(
        self, question: Question, request: CodeReviewRequest, call: Call, consultant: Consultant
    ) -> Reply:
        scope = ChangeScope(request.compare_to.strip())
        if scope.compare_to:
            change = await find_change(question, scope, consultant)
            if change is None:
                return no_changes_reply(question, scope)
            question = about_change(question, change, consultant)
        else:
            asked = await _with_own_change(question, request.prompt, consultant)
            if asked is None:
                return no_changes_reply(question, scope)
            question = asked
        return await super().consult(question, request, call, consultant)


async def _with_own_change(question: Question, prompt: str, consultant: Consultant) -> Question | None:
    """Make the uncommitted change the subject, if the call names no code and asks for it or follows up on it.

    None if the call is narrowed to paths in which nothing has changed.
    """
    asker = question.asker
    follows = asker.thread.latest(lambda data: data.own_change, tool=asker.tool)  # its diff there may be out of date
    names_code = question.files or question.inline_files
    is_narrowed = question.scope and question.scope.only and not asker.thread.turns  # nothing else is there to narrow
    means_change = follows or is_narrowed or _asks_for_change(prompt, asker.thread)
    if names_code or not (question.project.repository and means_change):
        return replace(question, data=replace(question.data, own_change=False)) if follows else question
    change = await find_change(question, ChangeScope(), consultant)
    if change is None:  # nothing is uncommitted, so the words are about older code or the earlier answer
        if follows:
            consultant.log.warn("Nothing is uncommitted any more, so the model has only the earlier diff.")
        return None if is_narrowed else question
    consultant.log.warn("The uncommitted change was reviewed. For other code, give `files` or `compare_to`.")
    return replace(about_change(question, change, consultant), data=replace(question.data, own_change=True))


def _asks_for_change(prompt: str, thread: Thread) -> bool:
    """Whether a prompt means the uncommitted change. On a thread about named files, "my changes" are those to them."""
    has_named = any(excerpt.origin in ("named", "inline") for turn in thread.turns for excerpt in turn.excerpts)
    return bool(_UNCOMMITTED.search(prompt) or (not has_named and _OWN_CHANGE.search(prompt)))


TOOL = CodeReviewTool(
    name="codereview",
    description="Review files, or all that changed since compare_to, for bugs and risks. Returns findings with"
    " checked citations. Several models find more.",
    request=CodeReviewRequest,
    task="Review this code.",
    phases=(
        "Read the code and its callers, and note what it is meant to do.",
        "Try to break it: edge cases, failures, untrusted input, concurrency.",
    ),
)
