"""implement: a patch that the project's own checks have been run on."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from checks.check_runner import CheckRunner, open_check_runner
from checks.report import report
from consultation.project import Project, find_project
from consultation.question import Inquiry
from foundation.errors import InputError, RefusedError
from knowledge import project_memory
from patching.loop import EDITING, MOST_USD, ROUNDS, PatchLoop, prepare_with_report
from review.pipeline import FINDINGS, ReviewRequest
from storage.base import StoreError
from tools.arguments import InlineFile, Mark, ModelRequest, Panel, Selection
from tools.base import Reply, SimpleTool
from tools.call import Call

TaskType = Literal["code_generation", "refactoring", "code_review"]


class ImplementRequest(ModelRequest):
    prompt: str = Field(pattern=r"\S", description="The task")
    task_type: TaskType = "code_generation"
    models: Annotated[Panel, Mark.UNLISTED] = []  # only a review takes a panel
    select: Selection = []
    rounds: int = Field(ROUNDS, ge=1, le=10, description=f"Most attempts; {ROUNDS}")
    max_cost_usd: float = Field(MOST_USD, gt=0, description=f"For all attempts; {MOST_USD:g}")


async def implement(request: ImplementRequest, call: Call) -> Reply:
    reviewing = request.task_type == "code_review"
    if request.models and not reviewing:
        raise InputError("One model writes a patch. Name it in `model`, and leave out `models`.")
    project = await find_project(call, request)
    if request.files and project.folder is None:
        raise InputError("The files are in no git repository. Give their project's folder as `path`.")
    # With a project, inline files are only for reading: the patch must apply to what is on the disk.
    files: list[InlineFile] = [] if project.folder else request.inline_files
    async with open_check_runner(
        call, project, files, written=bool(files) or not reviewing, select=request.select
    ) as runner:
        if reviewing:
            reply = await _review(request, runner, project)
        else:
            kind = ("implement_refactoring",) if request.task_type == "refactoring" else ()
            inquiry = Inquiry(prompts=("implement", *kind, *EDITING), text=request.prompt, finds_code=True)
            reply = await PatchLoop(runner, project, request, inquiry, request.rounds, request.max_cost_usd).run()
    context = {"retrieved_context": call.run.sent, "memory_snapshot": await _memory(call, project.folder)}
    return {"run_id": call.run.id, "task_type": request.task_type} | reply | context


async def _review(request: ImplementRequest, runner: CheckRunner, project: Project) -> Reply:
    review = ReviewRequest.model_validate(request.model_dump(include=set(ModelRequest.model_fields)))
    prompts = ("codereview", "_ground_rules", *FINDINGS.prompts)
    inquiry = Inquiry(
        prompts=prompts,
        text=request.prompt,
        schema=FINDINGS.schema,
        read_requests=FINDINGS.read_requests,
        finds_code=True,
        needs_code=True,
    )
    consultation, results = await prepare_with_report(runner, project, review, inquiry, request.max_cost_usd)
    findings = await FINDINGS.ask(consultation)
    checked = {
        "quality_report": report(results, await runner.changed()),
        "llm_output": "\n\n".join(a.text for a in consultation.answers),
    }
    return {"verdict": results.verdict} | findings | checked


async def _memory(call: Call, folder: Path | None) -> str:
    with suppress(StoreError, RefusedError):  # the patch is worth more than the snapshot
        return str((await project_memory.show(call.services, call.caller, folder))["summary"]) if folder else ""
    return ""


TOOL = SimpleTool(
    name="implement",
    description=(
        "Have a model make a change, checked by the project's linter and tests on a sandboxed copy."
        " Returns a patch for git apply and a verdict; writes nothing."
    ),
    request=ImplementRequest,
    answer=implement,
    runs_code=True,
)
