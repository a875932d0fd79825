"""The workflows that answer with findings.

The review's own modules are imported on first use, since a server lists its tools before it needs them.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from consultation.consultant import Consultant
from consultation.question import Question
from foundation.errors import ConferError
from review.scope import with_messages, with_scope
from tools.base import Reply
from tools.call import Call
from tools.review_requests import ReviewRequest
from tools.steps import WorkflowRun
from tools.workflow import WorkflowTool
from workspace.git.sides import ChangeScope

if TYPE_CHECKING:
    from workspace.git.change import Change


V = TypeVar("V", bound=ReviewRequest)


@dataclass(frozen=True, kw_only=True)
class ReviewTool(WorkflowTool[V]):
    """A workflow whose models answer with findings, which are checked and merged."""

    async def finish(self, run: WorkflowRun[V], call: Call, consultant: Consultant) -> Reply:
        narrowing = {"narrowed_to": run.request.only} if run.request.only else {}
        try:
            return narrowing | await super().finish(run, call, consultant)
        except ConferError as error:
            error.details |= narrowing
            raise

    async def question(self, run: WorkflowRun[V], request: V, consultant: Consultant) -> Question:
        question = replace(await super().question(run, request, consultant), blind=request.blind)
        return await with_scope(question, request.only, consultant)

    async def consult(self, question: Question, request: V, call: Call, consultant: Consultant) -> Reply:
        from tools.review_run import answer_with_review

        return await answer_with_review(self.name, question, request, call, consultant)


async def find_change(question: Question, scope: ChangeScope, consultant: Consultant) -> "Change | None":
    """The change that git shows in the question's project, or None if there is none."""
    from review.change import change_to_review

    return await change_to_review(question, scope, consultant)


def about_change(question: Question, change: "Change", consultant: Consultant) -> Question:
    """The question with a git change as its subject, and so something to find related code for."""
    finds_code = question.finds_code or bool(change.context.excerpts)
    question = replace(question, evidence=change.context, revision=change.revision, finds_code=finds_code)
    return with_messages(question, change.messages, consultant)


def no_changes_reply(question: Question, scope: ChangeScope) -> Reply:
    """The reply for a project in which there is nothing to review."""
    remedy = "" if scope.compare_to else " To review commits, give compare_to."
    content = f"No changes to review in {question.project.folder}, so no model was asked.{remedy}"
    return {"content": content, "no_changes": True}
