"""thinkdeep: a hard problem, reasoned through."""

from collections.abc import Mapping
from typing import Annotated, Self

from conf.settings import Settings
from tools.arguments import Mark
from tools.steps import StepRequest, when_certain
from tools.workflow import WorkflowTool


class ThinkDeepRequest(StepRequest):
    """A problem's background, and what to concentrate on."""

    problem_context: Annotated[str, Mark.UNLISTED] = ""
    focus_areas: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = []

    def prompt_options(self) -> Mapping[str, object]:
        return {"Background": self.problem_context, "Focus": self.focus_areas}

    def skip_reason(self) -> str | None:
        return when_certain(self)

    def with_implied(self, settings: Settings) -> Self:
        return self.model_copy(update={"thinking_mode": self.thinking_mode or settings.thinkdeep_mode})


TOOL = WorkflowTool(
    name="thinkdeep",
    description="Have a model reason at length about a hard design or problem, and test your thinking. Slower than"
    " chat. Put the problem in prompt, your view in findings.",
    request=ThinkDeepRequest,
    task="",
    phases=(
        "Write down the constraints, and the assumptions that your answer depends on.",
        "Work out the strongest alternative, and how your own approach would fail.",
    ),
    finds_code=False,
    needs_code=False,
)
