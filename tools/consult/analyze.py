"""analyze: how code is built, and what that costs."""

from collections.abc import Mapping
from typing import Annotated, Literal

from tools.arguments import Mark
from tools.review_requests import ReviewRequest
from tools.reviewing import ReviewTool

AnalysisType = Literal["architecture", "performance", "security", "quality", "general"]


class AnalyzeRequest(ReviewRequest):
    """What aspect of the code to assess, and how long the answer should be."""

    analysis_type: Annotated[AnalysisType, Mark.KEPT] = "general"
    output_format: Annotated[Literal["summary", "detailed", "actionable"], Mark.UNLISTED, Mark.KEPT] = "detailed"

    def prompt_options(self) -> Mapping[str, object]:
        return {"Kind": self.analysis_type, "Format": self.output_format}


TOOL = ReviewTool(
    name="analyze",
    description="Explain and assess a module or codebase as a whole: structure, scaling, upkeep. For line-level bugs"
    " use codereview.",
    request=AnalyzeRequest,
    task="Explain how this code is built, and assess its design.",
    phases=(
        "Map the entry points, the main parts and who owns which data.",
        "Follow one typical change and one heavy load through the design, and note where each hurts.",
    ),
)
