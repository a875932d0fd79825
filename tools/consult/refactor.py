"""refactor: better structure for the same behaviour."""

from typing import Annotated, Literal

from review.pipeline import FINDINGS, ReviewRequest
from tools.arguments import Mark
from tools.workflow import WorkflowTool


class RefactorRequest(ReviewRequest):
    refactor_type: Annotated[Literal["codesmells", "decompose", "modernize", "organization"], Mark.KEPT] = "codesmells"
    focus_areas: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = []
    style_guide_examples: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = []


TOOL = WorkflowTool(
    name="refactor",
    description="Get ordered steps that restructure files without changing their behaviour. Edits nothing.",
    request=RefactorRequest,
    task="Propose refactorings for this code.",
    phases=(
        "Read the code, and note what makes it hard to change.",
        "Find its callers and tests, to learn what must stay as it is.",
    ),
    brief=lambda request: {
        "Kind": request.refactor_type,
        "Focus": request.focus_areas,
        "Examples of the wanted style, not to be changed": request.style_guide_examples,
    },
    adjust=lambda request, _: {"files": [*request.files, *request.style_guide_examples]},
    skip=lambda request: "your analysis is complete" if request.confidence == "complete" else None,
    report=FINDINGS,
)
