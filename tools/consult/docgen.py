"""docgen: documentation in the code, by the caller or by a model."""

from typing import Annotated

from pydantic import Field

from tools.arguments import Mark
from tools.steps import StepRequest, WorkflowRun
from tools.workflow import WorkflowTool

_METHOD = (
    "Document one file at a time, in its language's usual format: what each public item is for, its inputs, results,"
    " errors and surprises. Change no code, and report any bug that you meet."
)


class DocGenRequest(StepRequest):
    document_complexity: Annotated[bool, Mark.UNLISTED, Mark.KEPT] = True
    document_flow: Annotated[bool, Mark.UNLISTED, Mark.KEPT] = True
    update_existing: Annotated[bool, Mark.KEPT] = True
    comments_on_complex_logic: Annotated[bool, Mark.UNLISTED, Mark.KEPT] = True
    num_files_documented: Annotated[int, Mark.UNLISTED] = Field(0, ge=0)
    total_files_to_document: Annotated[int, Mark.UNLISTED] = Field(0, ge=0)


def files_left(work: WorkflowRun[DocGenRequest]) -> str | None:
    done, total = work.request.num_files_documented, work.request.total_files_to_document
    return f"{done} of {total} files are documented. {_METHOD}" if done < total else None


def guidance(work: WorkflowRun[DocGenRequest]) -> str:
    if done := work.request.num_files_documented:
        return f"Files documented: {done}. Check that the diff changes no code, and tell the user of any bug you met."
    return f"No model was asked; name a `model` to have the text written for you. {_METHOD}"


def wanted(request: DocGenRequest) -> dict[str, str]:
    choices = {
        "State time and space complexity where it is not obvious": request.document_complexity,
        "Name important callers and callees": request.document_flow,
        "Correct existing documentation": request.update_existing,
        "Comment on intricate logic": request.comments_on_complex_logic,
    }
    return {label: "yes" if chosen else "no" for label, chosen in choices.items()}


TOOL = WorkflowTool(
    name="docgen",
    description="Document code. With model, returns docstrings and comments for files; without, guides you through"
    " writing them. Edits nothing.",
    request=DocGenRequest,
    task="Document this code.",
    phases=(f"List the files that need documentation. {_METHOD}", _METHOD),
    brief=wanted,
    unfinished=files_left,
    alone=guidance,
)
