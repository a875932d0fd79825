"""Zen's edge: its argument names on the way in, and its status values and reply keys on the way out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from conversation.threads import Thread
from foundation.pages import size_of
from protocol.zen.consensus import ConsensusStep, SteppedConsensus, to_zen_consensus
from protocol.zen.spellings import translate
from protocol.zen.statuses import ZEN_STATUSES
from protocol.zen.steps import to_zen_step
from runtime.invocation import Invocation
from tools.base import Reply, Tool, ToolResult
from tools.services import Services
from tools.workflow import WorkflowResult

_OFFERING = ("chat", "clink", "consensus")  # the tools whose replies offer a continuation
_ZEN_ONLY = ("step_number", "absolute_file_paths", "working_directory_absolute_path")
_ANSWER_KEYS = ("error", "expert_analysis", "model_response")
_TOO_LARGE = {"PROMPT_TOO_LARGE": "resend_prompt", "FILES_TOO_LARGE": "code_too_large"}
_BAD_ARGUMENTS = "INVALID_INPUT"


@dataclass(frozen=True)
class ZenDialect:
    """Lets a client that was written for Zen/PAL MCP call Confer unchanged."""

    services: Services

    def tools(self, own: Mapping[str, Tool[Any]]) -> dict[str, Tool[Any]]:
        return {name: SteppedConsensus.around(tool) if name == "consensus" else tool for name, tool in own.items()}

    def translate(self, tool: Tool[Any], arguments: dict[str, Any]) -> dict[str, Any]:
        return translate(tool.name, arguments, frozenset(tool.request.model_fields))

    def render(self, invocation: Invocation, arguments: dict[str, Any], result: ToolResult, reply: Reply) -> Reply:
        if invocation.tool not in ZEN_STATUSES and invocation.tool not in _OFFERING:
            return reply
        reply = self._to_zen_reply(invocation, arguments, result, reply)
        lead = next((key for key in _ANSWER_KEYS if key in reply), None)
        if lead and invocation.page_chars and size_of(reply) > invocation.page_chars:
            return _for_paging(reply, lead)
        return reply

    def _to_zen_reply(
        self, invocation: Invocation, arguments: dict[str, Any], result: ToolResult, reply: Reply
    ) -> Reply:
        speaks_zen = any(arguments.get(name) is not None for name in _ZEN_ONLY)
        if arguments.get("use_websearch") is True:
            reply = reply | {"warnings": [*reply.get("warnings", ()), "use_websearch does nothing: no model searches."]}
        if reply["status"] == "error":
            return _failure(invocation.tool, arguments, reply) if speaks_zen else reply
        if isinstance(result, WorkflowResult):
            numbers_steps = result.run.present.step_number
            return to_zen_step(invocation.tool, result, reply, self.services.secrets) if numbers_steps else reply
        if isinstance(result, ConsensusStep):
            reply = to_zen_consensus(result, arguments.get("findings", ""), reply)
        elif speaks_zen:
            metadata = reply.get("metadata", {}) | {"conversation_ready": "continuation_id" in reply}
            reply = reply | {"content_type": "text", "metadata": metadata}
        thread = invocation.log.thread
        return self._with_offer(thread, reply) if thread and "continuation_id" in reply else reply

    def _with_offer(self, thread: Thread, reply: Reply) -> Reply:
        remaining = self.services.threads.remaining(thread)
        if remaining == 0:
            status = "success" if reply["status"] == "continuation_available" else reply["status"]
            return reply | {"status": status, "continuation_offer": None}
        offer = {"continuation_id": thread.id, "note": "Pass this id to continue.", "remaining_turns": remaining}
        return reply | {"continuation_offer": offer}


def _for_paging(reply: Reply, lead: str) -> Reply:
    """Put the key that Zen's clients read on the first page, and drop the copies of it that would fill further ones."""
    copies = ("content", "findings", "answers") if lead == "expert_analysis" else ()
    reply = {lead: reply[lead]} | {key: value for key, value in reply.items() if key not in copies}
    responses = reply.get("accumulated_responses")
    if responses:
        reply["accumulated_responses"] = [{k: v for k, v in each.items() if k != "verdict"} for each in responses]
    return {key: reply[key] for key in ("continuation_id", "status") if key in reply} | reply


def _failure(tool: str, arguments: dict[str, Any], reply: Reply) -> Reply:
    """An error in Zen's form. Whatever its status becomes, the `error` key keeps it an error."""
    number = arguments.get("step_number")
    is_step = number is not None and (tool in ZEN_STATUSES or tool == "consensus")
    usual = f"{tool}_failed" if is_step and reply["code"] == _BAD_ARGUMENTS else "error"
    status = _TOO_LARGE.get(reply["code"], usual)
    sizes = {key: reply[key] for key in ("prompt_size", "limit") if key in reply}
    metadata = {"tool_name": tool} | reply.get("metadata", {}) | sizes
    step = {"step_number": number} if is_step and isinstance(number, int) else {}
    return reply | {"status": status, "error": reply["content"], "metadata": metadata} | step
