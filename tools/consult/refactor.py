"""refactor: better structure for the same behaviour."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from conf.settings import Settings
from tools.arguments import Mark
from tools.review_requests import ReviewRequest
from tools.reviewing import ReviewTool


class RefactorRequest(ReviewRequest):
    """What kind of restructuring is wanted, and in whose style."""

    refactor_type: Annotated[Literal["codesmells", "decompose", "modernize", "organization"], Mark.KEPT] = "codesmells"
    focus_areas: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = []
    style_guide_examples: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = []

    def prompt_options(self) -> Mapping[str, object]:
        return {
            "Kind": self.refactor_type,
            "Focus": self.focus_areas,
            "Examples of the wanted style, not to be changed": self.style_guide_examples,
        }

    def skip_reason(self) -> str | None:
        return "your analysis is complete" if self.confidence == "complete" else None

    def with_implied(self, settings: Settings) -> Self:
        return self.model_copy(update={"files": [*self.files, *self.style_guide_examples]})


TOOL = ReviewTool(
    name="refactor",
    description="Get ordered steps that restructure files without changing their behaviour. Edits nothing.",
    request=RefactorRequest,
    task="Propose refactorings for this code.",
    phases=(
        "Read the code, and note what makes it hard to change.",
        "Find its callers and tests, to learn what must stay as it is.",
    ),
)
