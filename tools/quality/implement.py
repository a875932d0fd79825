"""implement: a patch that the project's own checks have been run on."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from checks.check_runner import CheckRunner
from checks.report import CheckReport
from consultation.consultant import Consultant
from consultation.question import Question
from foundation.errors import InputError, RefusedError
from patching.task import EDITING, MOST_USD, ROUNDS, PatchLimits, require_affordable, with_existing_tests
from review.pipeline import ReviewOptions, as_review_question, run_review
from review.planning import plan_review, unaffordable
from storage.base import StoreError
from tools.arguments import Mark, ModelRequest, Panel, Selection
from tools.base import ModelTool, Reply
from tools.call import Call
from tools.quality.patches import patch_reply, unchecked_dry_run_reply, write_patch
from tools.questions import question_from
from tools.review_run import review_dry_run_reply, review_reply

TaskType = Literal["code_generation", "refactoring", "code_review"]


class ImplementRequest(ModelRequest):
    """A task, and how many rounds and dollars it may take."""

    prompt: str = Field(pattern=r"\S", description="The task")
    task_type: TaskType = "code_generation"
    models: Annotated[Panel, Mark.UNLISTED] = []  # only a review takes a panel
    select: Selection = []
    rounds: int = Field(ROUNDS, ge=1, le=10, description=f"Most attempts; {ROUNDS}")
    max_cost_usd: float = Field(MOST_USD, gt=0, description=f"For all attempts; {MOST_USD:g}")


async def implement(request: ImplementRequest, call: Call, consultant: Consultant) -> Reply:
    """Have a model write a patch, or review the code, with the project's checks at hand."""
    is_review = request.task_type == "code_review"
    if request.models and not is_review:
        raise InputError("One model writes a patch. Name it in `model`, and leave out `models`.")
    question = await _question(request, consultant)
    project = question.project
    if request.files and project.folder is None:
        raise InputError("The files are in no git repository. Give their project's folder as `path`.")
    # With a project, inline files are only for reading: the patch must apply to what is on the disk.
    files = {} if project.folder else dict(question.inline_files)
    written = bool(files) or not is_review
    async with call.services.check_runners.open(
        project, call, files, is_remote=call.caller.remote, written=written, select=request.select
    ) as opened:
        if is_review:
            reply = await _review(question, opened, consultant, request.max_cost_usd)
        else:
            reply = await _patch(question, with_existing_tests(opened, request.prompt), consultant, request)
    if request.dry_run:
        return reply
    run = consultant.log.run
    context = {"retrieved_context": run.sent, "memory_snapshot": await _memory(call, project.folder)}
    return {"run_id": run.id, "task_type": request.task_type} | reply | context


async def _question(request: ImplementRequest, consultant: Consultant) -> Question:
    kind = ("implement_refactoring",) if request.task_type == "refactoring" else ()
    question = replace(await question_from(request, consultant, ("implement", *kind, *EDITING)), finds_code=True)
    if request.task_type != "code_review":
        return question
    return replace(as_review_question(question, "codereview"), needs_code="\n" not in request.prompt.strip())


async def _patch(question: Question, runner: CheckRunner, consultant: Consultant, request: ImplementRequest) -> Reply:
    plan = await consultant.plan(await consultant.prepare(question))
    if request.dry_run:
        return unchecked_dry_run_reply(plan, consultant)
    outcome = await write_patch(plan, runner, consultant, PatchLimits(request.rounds, request.max_cost_usd))
    return await consultant.resources.off_loop(patch_reply, outcome, consultant)


async def _review(question: Question, runner: CheckRunner, consultant: Consultant, most_usd: float) -> Reply:
    """Review with the report of the checks. What can be refused is, before anything runs."""
    plan = await plan_review(question, consultant)
    if question.dry_run:
        consultant.log.warn("A dry run runs no checks, so their report is not in the estimate.")
        return review_dry_run_reply(plan, consultant)
    if len(plan.plans) == 1:
        require_affordable(plan.plans[0], consultant, most_usd)
    elif refusal := unaffordable(plan, most_usd):
        raise refusal
    results = await runner.check()
    report = runner.report_excerpt("checks of the project as it stands", results, {})
    plan = replace(plan, plans=[await consultant.plan_with(part, report) for part in plan.plans])
    outcome = await run_review(plan, ReviewOptions(), consultant)
    evidence = {
        "quality_report": CheckReport.of(results, await runner.changed()).to_json(),
        "llm_output": "\n\n".join(answer.text for answer in outcome.result.answers),
    }
    return {"verdict": results.verdict} | review_reply(outcome, consultant) | evidence


async def _memory(call: Call, folder: Path | None) -> str:
    with suppress(StoreError, RefusedError):  # the patch is worth more than the snapshot
        return str((await call.services.project_memory.show(call.caller, folder))["summary"]) if folder else ""
    return ""


TOOL = ModelTool(
    name="implement",
    description=(
        "Have a model make a change, checked by the project's linter and tests on a sandboxed copy."
        " Returns a patch for git apply and a verdict; writes nothing."
    ),
    request=ImplementRequest,
    answer=implement,
    runs_code=True,
)
