"""testgen: tests that would catch a fault."""

from collections.abc import Mapping
from typing import Annotated, Self

from conf.settings import Settings
from consultation.consultant import Consultant
from consultation.question import Question
from tools.arguments import Mark
from tools.base import Reply
from tools.call import Call
from tools.steps import RunChecks, SelectedTests, StepRequest, when_certain
from tools.workflow import WorkflowTool


class TestGenRequest(StepRequest):
    """Tests to take the style from, and whether to run the new ones."""

    test_examples: Annotated[list[str], Mark.UNLISTED, Mark.KEPT] = []
    run_checks: RunChecks = False
    select: SelectedTests = []

    def prompt_options(self) -> Mapping[str, object]:
        return {"Tests to take the style from": self.test_examples}

    def skip_reason(self) -> str | None:
        return when_certain(self)

    def with_implied(self, settings: Settings) -> Self:
        return self.model_copy(update={"files": [*self.files, *self.test_examples]})


class TestGenTool(WorkflowTool[TestGenRequest]):
    """Answers with tests as text; with `run_checks`, as a patch whose tests were run."""

    async def consult(self, question: Question, request: TestGenRequest, call: Call, consultant: Consultant) -> Reply:
        if not request.run_checks:
            return await super().consult(question, request, call, consultant)
        from tools.quality.proven_tests import proven_tests  # not at start-up, for a toolset that is off

        return await proven_tests(question, request.select, call, consultant)


TOOL = TestGenTool(
    name="testgen",
    description="Get runnable tests for code, edge cases included. Name the functions in prompt, and add an existing"
    " test to files for its style.",
    request=TestGenRequest,
    task="Write tests for this code.",
    phases=(
        "Read the code and its existing tests, and note the framework and fixtures.",
        "List the behaviours, boundaries and failures that no test covers yet.",
    ),
)
