"""debug: the root cause of a bug."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from consultation.consultant import Consultant
from consultation.question import Question
from consultation.regression import find_last_good
from tools.arguments import Mark
from tools.base import Reply
from tools.call import Call
from tools.review_requests import CheckedReviewRequest
from tools.reviewing import ReviewTool
from tools.steps import when_certain


class DebugRequest(CheckedReviewRequest):
    """A symptom, with what the caller has found so far."""

    compare_to: Annotated[str, Mark.KEPT] = Field("", description="Tag or commit that worked")

    def prompt_options(self) -> Mapping[str, object]:
        return {"It still worked in": self.compare_to}

    def skip_reason(self) -> str | None:
        return when_certain(self)


class DebugTool(ReviewTool[DebugRequest]):
    """A review that starts from a symptom, and perhaps from a version that did not have it."""

    async def consult(self, question: Question, request: DebugRequest, call: Call, consultant: Consultant) -> Reply:
        if compare_to := request.compare_to.strip():
            question = replace(question, last_good=await find_last_good(compare_to, question.project))
        return await super().consult(question, request, call, consultant)


TOOL = DebugTool(
    name="debug",
    description="Find a bug's root cause. Put the symptom and full error or traceback in prompt.",
    request=DebugRequest,
    task="",
    phases=(
        "Reproduce the failure, and read the code on the path to it.",
        "Test your hypothesis against the code, and look for evidence that contradicts it.",
    ),
    needs_code=False,
)
