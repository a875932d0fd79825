"""The keys that every reply shares, in their order: ids first, so that a client that cuts a reply keeps them."""

from collections.abc import Sequence

from accounting.runs import Run
from consultation.context_report import files_json
from consultation.log import CallLog
from foundation.errors import ConferError
from foundation.redaction import redact
from providers.types import total
from tools.base import Reply


def failure_keys(log: CallLog, error: ConferError, secrets: Sequence[str]) -> Reply:
    """The keys of an error, with whatever text had arrived before it."""
    partial = [member for member in log.progress.snapshot() if member["content"]]
    return log.salvage | error.reply(secrets) | ({"partial": partial} if partial else {})


def envelope(log: CallLog, own: Reply, secrets: Sequence[str]) -> Reply:
    """A whole reply: a tool's own keys, and around them what the call's log has to say."""
    ids = {"continuation_id": log.thread.id} if log.thread and log.thread.stored else {}
    shared = {
        "warnings": [redact(warning, secrets)[0] for warning in log.warnings],
        "files": files_json(log.reports),
        "usage": _usage(log.run),
        "metadata": _metadata(log, own.get("metadata", {})),
    }
    return ids | {"status": "complete"} | own | {key: value for key, value in shared.items() if value}


def _metadata(log: CallLog, own: Reply) -> Reply:
    run = log.run
    if not (log.thread or run.calls):
        return {}
    metadata: Reply = {"tool_name": run.tool}
    if log.answered_by:
        metadata["model_used"] = ", ".join(dict.fromkeys(model.name for model in log.answered_by))
        metadata["provider_used"] = ", ".join(dict.fromkeys(model.provider for model in log.answered_by))
    metadata |= log.metadata | own
    if run.calls:
        metadata["run_id"] = run.id
    if len(run.calls) > 1:
        metadata["model_calls"] = len(run.calls)
    return metadata


def _usage(run: Run) -> Reply:
    usage = total(record.usage for record in run.calls)
    if usage is None:
        return {}
    figures: Reply = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    if usage.cached_tokens:
        figures["cached_tokens"] = usage.cached_tokens
    if usage.reasoning_tokens:
        figures["reasoning_tokens"] = usage.reasoning_tokens
    if usage.cost_usd is not None:
        figures["cost_usd"] = round(usage.cost_usd, 8)
    if any(record.estimated for record in run.calls):
        figures["estimated"] = True
    return figures
