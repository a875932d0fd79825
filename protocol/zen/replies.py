"""Zen's status values and reply keys, for callers that use its spellings."""

from typing import Any

from tools.base import Reply
from tools.call import Call


def dress(call: Call, arguments: dict[str, Any], reply: Reply) -> Reply:
    """`arguments` are as they came, before translation; `reply` is finished, and may be an error."""
    if call.tool in ("chat", "clink", "consensus") and "continuation_id" in reply and reply["status"] != "error":
        remaining = call.services.threads.remaining(call.thread)
        offer = {"continuation_id": call.thread.id, "note": "Pass this id to continue.", "remaining_turns": remaining}
        return reply | {"continuation_offer": offer}
    return reply
