"""planner: a plan, step by step, with its revisions and branches."""

from typing import Annotated

from pydantic import Field

from foundation.errors import InputError
from tools.arguments import Mark
from tools.steps import StepRequest, WorkflowRun
from tools.workflow import WorkflowTool


class PlannerRequest(StepRequest):
    findings: Annotated[str, Mark.UNLISTED] = ""
    revises_step_number: int | None = Field(None, ge=1)
    branch_from_step: int | None = Field(None, ge=1)
    branch_id: str = ""
    is_step_revision: Annotated[bool, Mark.UNLISTED] = False  # without a number, of the step before
    is_branch_point: Annotated[bool, Mark.UNLISTED] = False  # likewise
    more_steps_needed: Annotated[bool, Mark.UNLISTED] = False


def outline(work: WorkflowRun[PlannerRequest]) -> str:
    """The plan as it stands: a revision takes its step's place, and each branch follows the main line."""
    lines: dict[str, dict[int, str]] = {"": {}}  # by branch, then by step
    titles = {"": ""}
    places: dict[int, tuple[str, int]] = {}  # where the text of each step went
    previous = None
    for number, step in work.numbered:
        revised = step.revises_step_number or (previous if step.is_step_revision else None)
        fork = step.branch_from_step or (previous if step.is_branch_point else None)
        if revised in places:
            branch, place = places[revised]
            lines[branch][place] = f"{step.prompt} (revised in step {number})"
        elif step.prompt.strip():
            branch, place = step.branch_id or (f"from step {fork}" if fork else ""), number
            titles.setdefault(
                branch, f"\nBranch {branch}" + (f", after step {fork}:" if fork and step.branch_id else ":")
            )
            earlier = lines.setdefault(branch, {}).get(place)
            note = f" (revises step {revised})" if revised else ""
            lines[branch][place] = (f"{earlier}\n" if earlier else "") + step.prompt + note
        else:
            continue
        places[number], previous = (branch, place), number
    parts = ([titles[branch], *(f"{n}. {text}" for n, text in steps.items())] for branch, steps in lines.items())
    return "\n".join(line for part in parts for line in part).strip()


def more_to_plan(work: WorkflowRun[PlannerRequest]) -> str | None:
    *earlier, (_, present) = work.numbered
    # A caller who numbers its steps may have recorded the earlier ones elsewhere.
    named = max(present.revises_step_number or 0, present.branch_from_step or 0)
    if not present.step_number and named > max((number for number, _ in earlier), default=0):
        raise InputError(f"The plan has no step {named}. Check the number, and pass the plan's continuation_id.")
    return "Add the steps that you said are still needed." if present.more_steps_needed else None


TOOL = WorkflowTool(
    name="planner",
    description="Build a plan, one step per call, with revisions and branches; returns the whole plan. With model,"
    " that model drafts or critiques it.",
    request=PlannerRequest,
    task="",
    phases=(
        "Decide the next step: what it changes, what it needs first, and how you will know that it worked.",
        "Add the next step, revise one that no longer holds, or branch to try another way.",
    ),
    unfinished=more_to_plan,
    alone=outline,
    outline=outline,
    needs_code=False,
)
