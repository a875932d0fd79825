"""The keys that every reply shares, in their order: ids first, so that a client that cuts a reply keeps them."""

from foundation.errors import ConferError
from foundation.redaction import redact
from providers.types import total
from tools.base import Reply
from tools.call import Call


def failure(call: Call, error: ConferError) -> Reply:
    """An error, with whatever text had arrived before it."""
    partial = [member for member in call.progress.snapshot() if member["content"]]
    return error.reply(call.services.secrets) | ({"partial": partial} if partial else {})


def envelope(call: Call, own: Reply) -> Reply:
    ids = {"continuation_id": call.loaded.id} if call.loaded and call.loaded.stored else {}
    shared = {
        "warnings": [redact(warning, call.services.secrets)[0] for warning in call.warnings],
        "files": call.files,
        "usage": _usage(call),
        "metadata": {"tool_name": call.tool, **call.metadata} if call.metadata or call.loaded else {},
    }
    if call.run.calls:
        several = {"model_calls": len(call.run.calls)} if len(call.run.calls) > 1 else {}
        shared["metadata"] = {"tool_name": call.tool, **call.metadata, "run_id": call.run.id, **several}
    return ids | {"status": "complete"} | own | {key: value for key, value in shared.items() if value}


def _usage(call: Call) -> Reply:
    usage = total(record.usage for record in call.run.calls)
    if usage is None:
        return {}
    figures: Reply = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    figures |= {name: count for name in ("cached_tokens", "reasoning_tokens") if (count := getattr(usage, name))}
    if usage.cost_usd is not None:
        figures["cost_usd"] = round(usage.cost_usd, 8)
    if any(record.estimated for record in call.run.calls):
        figures["estimated"] = True
    return figures
