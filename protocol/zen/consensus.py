"""Zen's consensus, which takes one call for each model. Here step 1 asks them all, and later steps read it back."""

from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Self

from consultation.log import CallLog
from foundation.errors import InputError, NotFoundError
from foundation.redaction import redact
from tools.arguments import Member
from tools.base import Reply, Tool, ToolResult
from tools.call import Call
from tools.consult.consensus import ConsensusRequest

_POLLS_KEPT = 20  # for each caller


class _Poll(NamedTuple):
    thread: str
    prompt: str
    models: Sequence[Member]


@dataclass(frozen=True)
class ConsensusStep(ToolResult):
    """A whole consensus, and the step of it that the caller asked for."""

    number: int
    question: str


@dataclass(frozen=True, kw_only=True)
class SteppedConsensus(Tool[ConsensusRequest]):
    """The consensus tool, for callers who may number their steps."""

    inner: Tool[ConsensusRequest]
    # Zen's clients need not say which consensus a later step means, so each caller's are remembered, newest first.
    # Not in the store, where two windows of one client would get each other's.
    polls: defaultdict[str, deque[_Poll]] = field(
        default_factory=lambda: defaultdict(lambda: deque(maxlen=_POLLS_KEPT))
    )

    @classmethod
    def around(cls, tool: Tool[ConsensusRequest]) -> Self:
        return cls(name=tool.name, description=tool.description, request=tool.request, inner=tool)

    async def run(self, request: ConsensusRequest, call: Call, log: CallLog) -> ToolResult:
        if request.step_number is None or (request.dry_run and request.step_number == 1):
            return await self.inner.run(request, call, log)
        assert log.thread
        if request.step_number > 1:
            return await self._later_step(request, request.step_number, call, log)
        self.polls[call.caller.name].appendleft(_Poll(log.thread.id, request.prompt, request.models))
        result = await self.inner.run(request, call, log)
        return ConsensusStep(result.keys, 1, redact(request.prompt, call.services.secrets)[0])

    async def _later_step(self, request: ConsensusRequest, number: int, call: Call, log: CallLog) -> ConsensusStep:
        """Read the consensus back from its thread."""
        polls = self.polls[call.caller.name]
        if polls and not request.continuation_id:
            poll = max(polls, key=lambda poll: (poll.prompt == request.prompt, poll.models == request.models))
            with suppress(NotFoundError):  # its first step was refused, so the thread was never stored
                log.attach(await call.services.threads.load(poll.thread, call.caller))
        assert log.thread
        for question, answer in reversed(list(pairwise(log.thread.turns))):
            if answer.data.consensus and (question.sender == call.caller.name or not log.thread.is_session):
                return ConsensusStep(dict(answer.data.consensus), number, question.text)
        raise InputError(
            "There is no finished consensus to step through. Pass step 1's continuation_id, wait for its job, or start"
            " again with step_number 1."
        )


def to_zen_consensus(step: ConsensusStep, findings: str, reply: Reply) -> Reply:
    """Add Zen's keys and status to a consensus, as if the models up to this step had just been asked."""
    reply = dict(reply)
    answers = reply["answers"]
    number = step.number
    total = len(answers)
    responses = [_response(answer) for answer in answers[:number]]
    latest = responses[-1]
    finished = number >= total
    if number > 1:
        del reply["answers"]  # step 1 gave them all
    reply |= {
        "step_number": number,
        "total_steps": total,
        "next_step_required": not finished,
        "model_consulted": latest["model"],
        "model_stance": latest["stance"],
        "model_response": latest,
        "current_model_index": len(responses),
        "accumulated_responses": responses,
        "consensus_workflow_status": "ready_for_synthesis" if finished else "in_progress",
    }
    if number == 1:
        reply["agent_analysis"] = {"initial_analysis": step.question, "findings": findings}
    if reply["status"] == "needs_files":
        return reply | {"status": "files_required_to_continue"}
    if not finished:
        return reply | {
            "status": "analysis_and_first_model_consulted" if number == 1 else "model_consulted",
            "next_steps": f"Step 1's `answers` has every model's. Step {number + 1} is optional, and asks nobody.",
        }
    summary = {
        "initial_prompt": step.question,
        "models_consulted": [f"{answer['model']}:{answer['stance']}" for answer in answers],
        "total_responses": sum("content" in answer for answer in answers),
        "consensus_confidence": _agreement(reply["tally"], total),
    }
    return reply | {
        "status": "consensus_workflow_complete",
        "consensus_complete": True,
        "complete_consensus": summary,
        "next_steps": "Tell the user where the models agree, where they differ, and what you recommend.",
    }


def _response(answer: Reply) -> Reply:
    member = {"model": answer["model"], "stance": answer["stance"]}
    if "error" in answer:
        return member | {"status": "error", "error": answer["error"]}
    metadata = {"provider": answer["provider"], "model_name": answer["model"]}
    return member | {"status": "success", "verdict": answer["content"], "metadata": metadata}


def _agreement(tally: dict[str, int], total: int) -> str:
    """Zen always says high. Here the word stands for a count: all, most, or fewer share one position."""
    most = max((count for position, count in tally.items() if position not in ("unstated", "undecided")), default=0)
    return "high" if most == total else "medium" if most * 2 > total else "low"
