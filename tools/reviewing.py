"""The workflows that answer with findings."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from pydantic import Field

from consultation.consultant import Consultant
from consultation.question import Question
from foundation.errors import ConferError, InputError
from review.finding import SEVERITIES, Severity
from review.pipeline import ReviewOptions, as_review_question, run_review
from review.planning import MOST_USD, plan_review, unaffordable
from review.proofs.limits import MOST_PROOFS, PROOF_SEVERITY, ProofLimits
from review.scope import with_messages, with_scope
from tools.arguments import Mark
from tools.base import Reply
from tools.call import Call
from tools.replies import review_dry_run_reply, review_reply
from tools.steps import RunChecks, SelectedTests, StepRequest, WorkflowRun
from tools.workflow import WorkflowTool, describe_options
from workspace.context import Context
from workspace.git.change import Change
from workspace.git.sides import ChangeScope

if TYPE_CHECKING:
    from review.proofs.stage import Prover


class ReviewRequest(StepRequest):
    """The arguments of every reviewing tool."""

    only: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = Field(
        [], title="Narrow the change, diff or folders to these paths or globs", max_length=1000
    )
    severity_filter: Annotated[Literal["critical", "high", "medium", "low", "all"], Mark.KEPT] = "all"
    cross_check: bool = Field(False, description="Refute lone findings")
    prove: Annotated[bool, Mark.QUALITY] = Field(False, description="Add failing tests")
    prove_severity: Annotated[Severity, Mark.UNLISTED, Mark.KEPT] = Field(
        PROOF_SEVERITY, title="The least severity that `prove` tries"
    )
    max_proofs: Annotated[int, Mark.UNLISTED, Mark.KEPT] = Field(
        MOST_PROOFS, title="How many findings `prove` tries", ge=1, le=50
    )
    blind: bool = Field(False, description="Withhold your notes")
    show_dismissed: Annotated[bool, Mark.UNLISTED] = False
    max_cost_usd: Annotated[float, Mark.UNLISTED, Mark.KEPT] = Field(MOST_USD, gt=0)

    @property
    def least_severity(self) -> Severity:
        return "low" if self.severity_filter == "all" else self.severity_filter


class CheckedReviewRequest(ReviewRequest):
    """The arguments of a review that can be given the report of the project's own checks."""

    only: Annotated[list[str], Mark.KEPT] = Field([], description="Only these paths", max_length=1000)
    run_checks: RunChecks = False
    select: SelectedTests = []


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
        async with _prover(question, request, call, consultant) as prover:
            return await self._review(as_review_question(question, self.name), request, call, consultant, prover)

    async def _review(
        self, question: Question, request: V, call: Call, consultant: Consultant, prover: "Prover | None"
    ) -> Reply:
        if isinstance(request, CheckedReviewRequest) and request.run_checks:
            report = await _check_report(question, request.select, call, consultant)
            question = replace(question, evidence=question.evidence + report)
        plan = await plan_review(question, consultant, describe_options(request))
        if question.dry_run:
            if refusal := unaffordable(plan, request.max_cost_usd):
                call.warn(str(refusal))
            if request.cross_check:
                call.warn("The estimate leaves out the cross-check: up to one more call for each reviewer.")
            return review_dry_run_reply(plan, consultant, prover.estimate(plan) if prover else ())
        if refusal := unaffordable(plan, request.max_cost_usd):
            raise refusal
        options = ReviewOptions(request.least_severity, request.cross_check, request.show_dismissed, prover)
        return review_reply(await run_review(plan, options, consultant), consultant)


def about_change(question: Question, change: Change, consultant: Consultant) -> Question:
    """The question with a git change as its subject, and so something to find related code for."""
    finds_code = question.finds_code or bool(change.context.excerpts)
    question = replace(question, evidence=change.context, revision=change.revision, finds_code=finds_code)
    return with_messages(question, change.messages, consultant)


def no_changes_reply(question: Question, scope: ChangeScope) -> Reply:
    """The reply for a project in which there is nothing to review."""
    remedy = "" if scope.compare_to else " To review commits, give compare_to."
    content = f"No changes to review in {question.project.folder}, so no model was asked.{remedy}"
    return {"content": content, "no_changes": True}


@asynccontextmanager
async def _prover(
    question: Question, request: ReviewRequest, call: Call, consultant: Consultant
) -> AsyncIterator["Prover | None"]:
    """The prover, if the request wants one. What forbids running code is refused here, before anything is spent."""
    if not request.prove:
        yield None
        return
    from review.proofs.stage import Prover  # not at start-up, for a toolset that is off by default

    if question.project.folder is None:
        raise InputError("prove needs a project to run tests in. Give its folder as `path`.")
    level = min(request.prove_severity, request.least_severity, key=SEVERITIES.index)  # nothing hidden is paid for
    limits = ProofLimits(level, request.max_proofs, request.max_cost_usd)
    runners = call.services.check_runners
    async with runners.open(question.project, call, is_remote=call.caller.remote, written=True) as runner:
        yield Prover(runner, limits, consultant)


async def _check_report(question: Question, select: list[str], call: Call, consultant: Consultant) -> Context:
    """Check the working tree, for the reviewers to read the report. The reply's metadata gets the verdict."""
    if question.project.folder is None:
        raise InputError("run_checks needs a project to check. Give its folder as `path`.")
    runners = call.services.check_runners
    async with runners.open(question.project, call, is_remote=call.caller.remote, select=select) as runner:
        if question.dry_run:
            call.warn("A dry run runs no checks, so their report is not in the estimate.")
            return Context()
        results = await runner.check()
        changed = await runner.changed(question.evidence.changed)
    consultant.log.add_metadata({"checks": {"verdict": results.verdict, "isolation": results.isolation}})
    return Context.of(runner.report_excerpt("lint, tests and coverage of the working tree", results, changed))
