"""testgen: tests that would catch a fault."""

from typing import Annotated

from consultation.project import Project
from consultation.question import Inquiry
from tools.arguments import Mark
from tools.base import Reply
from tools.call import Call
from tools.steps import RunChecks, SelectedTests, StepRequest, when_certain
from tools.workflow import WorkflowTool


class TestGenRequest(StepRequest):
    test_examples: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = []
    run_checks: RunChecks = False
    select: SelectedTests = []


async def write_and_run(request: TestGenRequest, call: Call, project: Project, inquiry: Inquiry) -> Reply:
    from tools.quality.proven_tests import proven_tests  # not at start-up, for a toolset that is off

    return await proven_tests(request, call, project, inquiry, request.select)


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
    skip=when_certain,
    checked=write_and_run,
)
