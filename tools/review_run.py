"""Running the review that a request asks for, and putting its outcome into a reply."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from consultation.consultant import Consultant, DryRun
from consultation.estimate import Estimate, RequestEstimate
from consultation.question import Question
from foundation.errors import InputError
from review.finding import SEVERITIES
from review.pipeline import ReviewOptions, ReviewOutcome, as_review_question, run_review
from review.planning import ReviewPlan, plan_review, unaffordable
from review.proofs.limits import ProofLimits
from tools.base import Reply
from tools.call import Call
from tools.replies import dry_run_keys, needs_files_reply
from tools.review_requests import CheckedReviewRequest, ReviewRequest
from tools.workflow import describe_options
from workspace.context import Context

if TYPE_CHECKING:
    from review.proofs.stage import Prover


async def answer_with_review(
    tool: str, question: Question, request: ReviewRequest, call: Call, consultant: Consultant
) -> Reply:
    """Review what the question holds, with the checks and proofs that the request wants."""
    async with _prover(question, request, call, consultant) as prover:
        return await _review(as_review_question(question, tool), request, call, consultant, prover)


async def _review(
    question: Question, request: ReviewRequest, call: Call, consultant: Consultant, prover: "Prover | None"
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


def review_dry_run_reply(plan: ReviewPlan, consultant: Consultant, proofs: Sequence[RequestEstimate] = ()) -> Reply:
    """What all the parts of a review would send and cost, with its proofs."""
    sent = [label for part in plan.plans for label in consultant.dry_run(part).would_send]
    parts = {"parts": len(plan.plans)} if len(plan.plans) > 1 else {}
    return dry_run_keys(DryRun(Estimate([*plan.estimate.requests, *proofs]), list(dict.fromkeys(sent)))) | parts


def review_reply(outcome: ReviewOutcome, consultant: Consultant) -> Reply:
    """The keys of a review, which may be no more than a request for files."""
    review, result = outcome
    if not result.files_needed:
        return review.to_json()
    reply = review.to_json() | needs_files_reply(result, consultant)
    if review.findings:  # it is more than a request for files
        return reply | {"status": "complete"}
    return reply | {"content": "\n\n".join(answer.text for answer in result.answers)}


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
