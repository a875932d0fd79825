"""docgen: documentation in the code, by the caller or by a model."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from tools.arguments import Mark
from tools.steps import StepRequest, WorkflowRun
from tools.workflow import GuidedTool

_METHOD = (
    "Document one file at a time, in its language's usual format: what each public item is for, its inputs, results,"
    " errors and surprises. Change no code, and report any bug that you meet."
)


class DocGenRequest(StepRequest):
    """What the documentation should cover, and how far the caller has got."""

    document_complexity: Annotated[bool, Mark.UNLISTED, Mark.KEPT] = True
    document_flow: Annotated[bool, Mark.UNLISTED, Mark.KEPT] = True
    update_existing: Annotated[bool, Mark.KEPT] = True
    comments_on_complex_logic: Annotated[bool, Mark.UNLISTED, Mark.KEPT] = True
    num_files_documented: Annotated[int, Mark.UNLISTED] = Field(0, ge=0)
    total_files_to_document: Annotated[int, Mark.UNLISTED] = Field(0, ge=0)

    def prompt_options(self) -> Mapping[str, object]:
        choices = {
            "State time and space complexity where it is not obvious": self.document_complexity,
            "Name important callers and callees": self.document_flow,
            "Correct existing documentation": self.update_existing,
            "Comment on intricate logic": self.comments_on_complex_logic,
        }
        return {label: "yes" if chosen else "no" for label, chosen in choices.items()}


class DocGenTool(GuidedTool[DocGenRequest]):
    """Keeps the caller going until every file is documented."""

    def obstacle(self, run: WorkflowRun[DocGenRequest]) -> str | None:
        done = run.request.num_files_documented
        total = run.request.total_files_to_document
        return f"{done} of {total} files are documented. {_METHOD}" if done < total else None

    def answer_without_model(self, run: WorkflowRun[DocGenRequest]) -> str:
        done = run.request.num_files_documented
        if done:
            return (
                f"Files documented: {done}. Check that the diff changes no code, and tell the user of any bug you met."
            )
        return f"No model was asked; name a `model` to have the text written for you. {_METHOD}"


TOOL = DocGenTool(
    name="docgen",
    description="Document code. With model, returns docstrings and comments for files; without, guides you through"
    " writing them. Edits nothing.",
    request=DocGenRequest,
    task="Document this code.",
    phases=(f"List the files that need documentation. {_METHOD}", _METHOD),
)
