"""thinkdeep: a hard problem, reasoned through."""

from typing import Annotated

from tools.arguments import Mark
from tools.steps import StepRequest, when_certain
from tools.workflow import WorkflowTool


class ThinkDeepRequest(StepRequest):
    problem_context: Annotated[str, Mark.UNLISTED] = ""
    focus_areas: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = []


TOOL = WorkflowTool(
    name="thinkdeep",
    description="Have a model reason at length about a hard design or problem, and test your thinking. Slower than"
    " chat. Put the problem and its constraints in prompt, your view in findings.",
    request=ThinkDeepRequest,
    task="",
    phases=(
        "Write down the constraints, and the assumptions that your answer depends on.",
        "Work out the strongest alternative, and how your own approach would fail.",
    ),
    brief=lambda request: {"Background": request.problem_context, "Focus": request.focus_areas},
    adjust=lambda request, settings: {"thinking_mode": request.thinking_mode or settings.thinkdeep_mode},
    skip=when_certain,
    finds_code=False,
    needs_code=False,
)
