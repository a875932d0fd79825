"""testgen: tests that would catch a fault."""

from typing import Annotated

from tools.arguments import Mark
from tools.workflow import StepRequest, WorkflowTool


class TestGenRequest(StepRequest):
    test_examples: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = []


TOOL = WorkflowTool(
    name="testgen",
    description="Get runnable tests for code, edge cases included. Name the functions in prompt, and add an existing"
    " test to files for its style.",
    request=TestGenRequest,
    task="Write tests for this code.",
    phases=(
        "Read the code and its existing tests, and note the framework and fixtures.",
        "List the behaviours, boundaries and failures that no test covers yet.",
    ),
    brief=lambda request: {"Tests to take the style from": request.test_examples},
    adjust=lambda request, _: {"files": [*request.files, *request.test_examples]},
    skip=lambda request: "your confidence is certain" if request.confidence == "certain" else None,
)
