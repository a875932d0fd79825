"""tracer: where execution goes, or what depends on what."""

from typing import Annotated, Literal

from tools.arguments import Mark
from tools.steps import StepRequest, WorkflowRun
from tools.workflow import WorkflowTool

_METHODS = {
    "precision": "Follow the target's calls in the order they run. Present an indented call tree with path:line for"
    " each call, the condition on each branch, and the side effects.",
    "dependencies": "Find what uses the target and what it uses, types and configuration included. Present the two"
    " lists with path:line for each, then what a change to the target would break.",
}


class TracerRequest(StepRequest):
    trace_mode: Annotated[Literal["precision", "dependencies", "ask"], Mark.KEPT] = "precision"
    target_description: Annotated[str, Mark.UNLISTED] = ""


def mode_wanted(work: WorkflowRun[TracerRequest]) -> str | None:
    if work.request.trace_mode == "ask" and len(work.steps) == 1:
        return "Ask the user which trace_mode they want: precision follows execution, dependencies maps what uses what."
    return None


def guidance(work: WorkflowRun[TracerRequest]) -> str:
    method = _METHODS.get(work.request.trace_mode, _METHODS["precision"])
    notes = "".join(f"\n{number}. {step.findings}" for number, step in work.numbered if step.findings)
    ending = f"\n\nYour notes:{notes}" if notes else " No model was asked; name a `model` to have it traced for you."
    return f"{method} Mark any link that you inferred and did not read.{ending}"


TOOL = WorkflowTool(
    name="tracer",
    description="Trace the call path (precision) or the dependencies of the symbol named in prompt. With model, that"
    " model traces it; without, guides you.",
    request=TracerRequest,
    task="",
    phases=(
        "Find the target's definition, and note each call or use with its path:line.",
        "Follow the links that are still open, including callbacks, overrides and other indirect ones.",
    ),
    brief=lambda request: {
        "Target": request.target_description,
        "Mode": request.trace_mode if "trace_mode" in request.model_fields_set else "",
    },
    unfinished=mode_wanted,
    alone=guidance,
)
