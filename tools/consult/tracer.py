"""tracer: where execution goes, or what depends on what."""

from collections.abc import Mapping
from typing import Annotated, Literal

from tools.arguments import Mark
from tools.steps import StepRequest, WorkflowRun
from tools.workflow import GuidedTool

_METHODS = {
    "precision": "Follow the target's calls in the order they run. Present an indented call tree with path:line for"
    " each call, the condition on each branch, and the side effects.",
    "dependencies": "Find what uses the target and what it uses, types and configuration included. Present the two"
    " lists with path:line for each, then what a change to the target would break.",
}
_WHICH_MODE = "Ask the user which trace_mode they want: precision follows execution, dependencies maps what uses what."


class TracerRequest(StepRequest):
    """What to trace, and whether by calls or by dependencies."""

    trace_mode: Annotated[Literal["precision", "dependencies", "ask"], Mark.KEPT] = "precision"
    target_description: Annotated[str, Mark.UNLISTED] = ""

    def prompt_options(self) -> Mapping[str, object]:
        return {
            "Target": self.target_description,
            "Mode": self.trace_mode if "trace_mode" in self.model_fields_set else "",
        }


class TracerTool(GuidedTool[TracerRequest]):
    """Gives the caller the method of the chosen kind of trace."""

    def obstacle(self, run: WorkflowRun[TracerRequest]) -> str | None:
        if run.request.trace_mode == "ask" and len(run.steps) == 1:
            return _WHICH_MODE
        return None

    def answer_without_model(self, run: WorkflowRun[TracerRequest]) -> str:
        method = _METHODS.get(run.request.trace_mode, _METHODS["precision"])
        notes = "".join(f"\n{number}. {step.findings}" for number, step in run.numbered if step.findings)
        ending = (
            f"\n\nYour notes:{notes}" if notes else " No model was asked; name a `model` to have it traced for you."
        )
        return f"{method} Mark any link that you inferred and did not read.{ending}"


TOOL = TracerTool(
    name="tracer",
    description="Trace the call path (precision) or the dependencies of the symbol named in prompt. With model, that"
    " model traces it; without, guides you.",
    request=TracerRequest,
    task="",
    phases=(
        "Find the target's definition, and note each call or use with its path:line.",
        "Follow the links that are still open, including callbacks, overrides and other indirect ones.",
    ),
)
