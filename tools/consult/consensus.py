"""consensus: one question to several models at once, their positions counted."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator, Field

from consultation.ask import AskHooks
from consultation.consensus import Consensus, count_positions, judge_answers
from consultation.consultant import Consultant
from consultation.question import Invitation, Question
from consultation.result import PanelResult
from conversation.panels import SYNTHESIS
from conversation.turn_data import TurnData
from foundation.errors import InputError
from tools.arguments import Mark, ModelRequest, Panel
from tools.base import ModelTool, Reply
from tools.call import Call
from tools.questions import question_from
from tools.replies import dry_run_reply, needs_files_reply


class ConsensusRequest(ModelRequest):
    """A proposal, the panel to put it to, and perhaps a judge."""

    prompt: str = Field(pattern=r"\S", description="The proposal, or the options by name")
    model: Annotated[str | None, Mark.UNLISTED] = None
    models: Annotated[Panel, BeforeValidator(lambda members: members or ["auto"])] = Field(
        [], validate_default=True, description="Default: up to three strong ones"
    )
    judge: str | None = Field(None, description="A model to write a synthesis")
    step_number: Annotated[int | None, Mark.UNLISTED] = Field(None, ge=1)  # for Zen's clients; protocol/zen acts on it
    use_assistant_model: Annotated[bool, Mark.UNLISTED] = True  # false dismisses the judge


async def consensus(request: ConsensusRequest, call: Call, consultant: Consultant) -> Reply:
    """Ask the panel, count its positions, and have the judge, if one is named, weigh the answers."""
    question = await question_from(request, consultant, ("consensus", "_ground_rules", "_requests"))
    if "models" not in request.model_fields_set:
        question = replace(question, panel=_usual_panel(question))
    judge = await consultant.resolve_model(request.judge) if request.judge and request.use_assistant_model else None
    if judge and request.dry_run:
        call.warn(f"The estimate leaves out the judge, {judge.name}, which reads every answer.")
    plan = await consultant.plan(await consultant.prepare(question))
    if request.dry_run:
        return dry_run_reply(plan, consultant)
    arrived: list[PanelResult] = []
    try:
        result = await consultant.ask(plan, AskHooks(on_cancel=arrived.append))
    except asyncio.CancelledError:
        if arrived and arrived[0].answers:
            await _record(count_positions(arrived[0], call.services.secrets), arrived[0], {}, consultant)
        raise
    counted = count_positions(result, call.services.secrets)
    needs = needs_files_reply(result, consultant)
    try:
        if judge:
            counted = await judge_answers(counted, result, judge, consultant)
    finally:  # also when the call is cancelled while the judge writes
        await _record(counted, result, needs, consultant)
    return counted.to_json() | needs


async def _record(counted: Consensus, result: PanelResult, needs: Reply, consultant: Consultant) -> None:
    """Append the votes to the thread, and keep their tally for the reply of a call that is cancelled."""
    consultant.log.add_salvage({"tally": counted.tally})
    sections = [(answer.label, answer.text) for answer in result.answers]
    if counted.judge:
        sections.append((SYNTHESIS, counted.synthesis))
    panel = [vars(replace(member.invitation, model=member.model.id)) for member in result.prepared.panel]
    await consultant.record(result, TurnData(consensus=counted.to_json() | needs, panel=panel), sections)


def _usual_panel(question: Question) -> Sequence[Invitation]:
    """The panel of a call that names none. A follow-up keeps the thread's, so it reaches no vendor unasked."""
    earlier = question.asker.thread.latest(lambda data: data.panel, tool=question.asker.tool)
    if earlier:
        return [Invitation(**member) for member in earlier]
    if question.model and question.model != "auto":
        raise InputError("consensus asks a panel: name its members in `models`. To ask one model, use chat.")
    return question.panel


TOOL = ModelTool(
    name="consensus",
    description="Put a decision to several models at once, each with its own stance if you like. Returns every"
    " answer and a tally of their positions.",
    request=ConsensusRequest,
    answer=consensus,
)
