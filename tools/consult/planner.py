"""planner: a plan, step by step, with its revisions and branches."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from consultation.consultant import Consultant
from consultation.question import Question
from conversation.turns import Turn
from foundation.errors import InputError
from tools.arguments import Mark
from tools.base import Reply
from tools.call import Call
from tools.steps import StepRequest, WorkflowRun, without_secrets
from tools.workflow import GuidedTool, stored_step


class PlannerRequest(StepRequest):
    """One step of a plan, which may revise an earlier one or start a branch."""

    findings: Annotated[str, Mark.UNLISTED] = ""
    revises_step_number: int | None = Field(None, ge=1)
    branch_from_step: int | None = Field(None, ge=1)
    branch_id: str = ""
    is_step_revision: Annotated[bool, Mark.UNLISTED] = False  # without a number, of the step before
    is_branch_point: Annotated[bool, Mark.UNLISTED] = False  # likewise
    more_steps_needed: Annotated[bool, Mark.UNLISTED] = False


def outline(run: WorkflowRun[PlannerRequest]) -> str:
    """The plan as it stands: a revision takes its step's place, and each branch follows the main line."""
    lines: dict[str, dict[int, str]] = {"": {}}  # by branch, then by step
    titles = {"": ""}
    places: dict[int, tuple[str, int]] = {}  # where the text of each step went
    previous = None
    for number, step in run.numbered:
        revised = step.revises_step_number or (previous if step.is_step_revision else None)
        fork = step.branch_from_step or (previous if step.is_branch_point else None)
        if revised in places:
            branch, place = places[revised]
            lines[branch][place] = f"{step.prompt} (revised in step {number})"
        elif step.prompt.strip():
            branch = step.branch_id or (f"from step {fork}" if fork else "")
            place = number
            origin = f", after step {fork}" if fork and step.branch_id else ""
            titles.setdefault(branch, f"\nBranch {branch}{origin}:")
            earlier = lines.setdefault(branch, {}).get(place)
            note = f" (revises step {revised})" if revised else ""
            lines[branch][place] = (f"{earlier}\n" if earlier else "") + step.prompt + note
        else:
            continue
        places[number] = (branch, place)
        previous = number
    parts = ([titles[branch], *(f"{n}. {text}" for n, text in steps.items())] for branch, steps in lines.items())
    return "\n".join(line for part in parts for line in part).strip()


class PlannerTool(GuidedTool[PlannerRequest]):
    """A workflow whose steps are its subject: they make up the plan, which can be taken up again when finished."""

    resumes = True

    def obstacle(self, run: WorkflowRun[PlannerRequest]) -> str | None:
        *earlier, (_, present) = run.numbered
        # A caller who numbers its steps may have recorded the earlier ones elsewhere.
        named = max(present.revises_step_number or 0, present.branch_from_step or 0)
        if not present.step_number and named > max((number for number, _ in earlier), default=0):
            raise InputError(f"The plan has no step {named}. Check the number, and pass the plan's continuation_id.")
        return "Add the steps that you said are still needed." if present.more_steps_needed else None

    def answer_without_model(self, run: WorkflowRun[PlannerRequest]) -> str:
        return outline(run)

    async def finish(self, run: WorkflowRun[PlannerRequest], call: Call, consultant: Consultant) -> Reply:
        reply = await super().finish(run, call, consultant)
        only_echoes = not self.asks_model(run) and len(run.steps) == 1 and not run.present.step_number
        if only_echoes:
            reply["next_steps"] = (
                f"No model was asked. Call {self.name} with this continuation_id and the next step, or with"
                ' model="auto" to have the steps drafted.'
            )
        return reply

    async def question(
        self, run: WorkflowRun[PlannerRequest], request: PlannerRequest, consultant: Consultant
    ) -> Question:
        question = await self.question_about(outline(run), _notes(run), run, request, consultant)
        return replace(question, data=replace(question.data, step=stored_step(run.present, consultant)))

    def step_turn(self, run: WorkflowRun[PlannerRequest], consultant: Consultant, *, closes: bool) -> Turn:
        turn = super().step_turn(run, consultant, closes=closes)
        if not closes:
            return turn
        # Other tools then read the plan, not the drafts that led to it.
        text, claims = without_secrets([outline(run), _notes(run)], consultant.resources.secrets)
        return replace(turn, text=text, claims=claims, data=replace(turn.data, folds=run.turn_ids))


def _notes(run: WorkflowRun[PlannerRequest]) -> str:
    """What the caller said beside the steps themselves."""
    return run.claims([step.prompt for step in run.steps])


TOOL = PlannerTool(
    name="planner",
    description="Build a plan, one step per call, with revisions and branches; returns the whole plan. With model,"
    " that model drafts or critiques it.",
    request=PlannerRequest,
    task="",
    phases=(
        "Decide the next step: what it changes, what it needs first, and how you will know that it worked.",
        "Add the next step, revise one that no longer holds, or branch to try another way.",
    ),
    needs_code=False,
)
