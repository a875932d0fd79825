"""Zen's status values and reply keys, for callers that use its spellings."""

from typing import Any

from conf.clients import client_limits
from foundation.pages import size_of
from protocol.zen.consensus import dress_consensus
from protocol.zen.statuses import ZEN_STATUSES
from protocol.zen.steps import dress_step
from tools.base import Reply
from tools.call import Call

_OFFERING = ("chat", "clink", "consensus")
_ZEN_ONLY = ("step_number", "absolute_file_paths", "working_directory_absolute_path")
_ANSWER_KEYS = ("error", "expert_analysis", "model_response")
_TOO_LARGE = {"PROMPT_TOO_LARGE": "resend_prompt", "FILES_TOO_LARGE": "code_too_large"}
_BAD_ARGUMENTS = "INVALID_INPUT"


def dress(call: Call, arguments: dict[str, Any], reply: Reply) -> Reply:
    """`arguments` are as they came, before translation; `reply` is finished, and may be an error."""
    if call.tool not in ZEN_STATUSES and call.tool not in _OFFERING:
        return reply
    dressed = _dressed(call, arguments, reply)
    lead = next((key for key in _ANSWER_KEYS if key in dressed), None)
    if lead and size_of(dressed) > client_limits(call.caller, call.settings).page_chars:
        return _for_paging(dressed, lead)
    return dressed


def _for_paging(reply: Reply, lead: str) -> Reply:
    """The key that Zen's clients read goes on the first page, and copies of it do not fill further pages."""
    copies = ("content", "findings", "answers") if lead == "expert_analysis" else ()
    reply = {lead: reply[lead]} | {key: value for key, value in reply.items() if key not in copies}
    if responses := reply.get("accumulated_responses"):
        reply["accumulated_responses"] = [{k: v for k, v in each.items() if k != "verdict"} for each in responses]
    return {key: reply[key] for key in ("continuation_id", "status") if key in reply} | reply


def _dressed(call: Call, arguments: dict[str, Any], reply: Reply) -> Reply:
    as_zen = any(arguments.get(name) is not None for name in _ZEN_ONLY)
    if arguments.get("use_websearch") is True:
        reply = reply | {"warnings": [*reply.get("warnings", ()), "use_websearch does nothing: no model searches."]}
    if reply["status"] == "error":
        return _failure(call.tool, arguments, reply) if as_zen else reply
    if call.tool in ZEN_STATUSES:
        return dress_step(call.tool, reply) if "work" in reply else reply
    if "work" in reply:
        reply = dress_consensus(arguments, reply)
    elif as_zen:
        metadata = reply.get("metadata", {}) | {"conversation_ready": "continuation_id" in reply}
        reply = reply | {"content_type": "text", "metadata": metadata}
    return _with_offer(call, reply) if "continuation_id" in reply else reply


def _with_offer(call: Call, reply: Reply) -> Reply:
    remaining = call.services.threads.remaining(call.thread)
    if remaining == 0:
        status = "success" if reply["status"] == "continuation_available" else reply["status"]
        return reply | {"status": status, "continuation_offer": None}
    offer = {"continuation_id": call.thread.id, "note": "Pass this id to continue.", "remaining_turns": remaining}
    return reply | {"continuation_offer": offer}


def _failure(tool: str, arguments: dict[str, Any], reply: Reply) -> Reply:
    """Whatever its status becomes, the `error` key keeps it an error."""
    number = arguments.get("step_number")
    stepping = number is not None and (tool in ZEN_STATUSES or tool == "consensus")
    status = _TOO_LARGE.get(
        reply["code"], f"{tool}_failed" if stepping and reply["code"] == _BAD_ARGUMENTS else "error"
    )
    sizes = {key: reply[key] for key in ("prompt_size", "limit") if key in reply}
    metadata = {"tool_name": tool} | reply.get("metadata", {}) | sizes
    step = {"step_number": number} if stepping and isinstance(number, int) else {}
    return reply | {"status": status, "error": reply["content"], "metadata": metadata} | step
