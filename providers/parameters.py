"""Turning a prompt into what one model accepts, and taking back what it refuses."""

import re
from collections.abc import Iterator
from typing import Any, Final, NamedTuple, get_args

from conf.settings import ThinkingMode
from providers.catalogue import Effort, Entry
from providers.types import Prompt
from providers.vendors import Vendor
from providers.wires.base import Rejection, Request

_LADDER: Final = get_args(Effort)
_USUAL_EFFORTS: Final = ("low", "medium", "high")
_BUDGET_SHARES: Final = {"minimal": 0.02, "low": 0.1, "medium": 0.3, "high": 0.6, "max": 1}
_MILDER_EFFORTS: Final = {"max": "xhigh", "xhigh": "high", "minimal": "low"}
OUTPUT_LIMIT: Final = "the output limit"
_NEWER_LIMIT_FIELD: Final = "max_completion_tokens"

# A name, the fields of Request, and how providers' errors mention it. The order settles an error that names two,
# such as "temperature may only be set to 1 when thinking is enabled".
_OPTIONAL: Final = (
    ("temperature", ("temperature",), r"temperature"),
    (
        "structured output",
        ("schema",),
        r"response_?format|schema|(?:text|output_config)\.format|structured.output|json mode|grammar",
    ),
    ("thinking_mode", ("effort", "thinking_tokens"), r"reasoning|think|effort"),
    (OUTPUT_LIMIT, ("output_tokens",), r"max_?(?:output|new|completion)?_?tokens|in the completion"),
    ("prompt caching", ("cache_key",), r"prompt_cache_key|cache_control|session_id"),
    ("usage reporting", ("report_usage",), r"stream_options|include_usage"),
)


class Concession(NamedTuple):
    """Something in a request that it can do without."""

    name: str
    mention: str
    changes: dict[str, Any]
    outcome: str = "it was dropped"


def shape(prompt: Prompt, entry: Entry, vendor: Vendor, output_tokens: int | None) -> Request:
    system, (first, *rest) = prompt.system, prompt.messages
    if not entry.supports_system_prompts:
        system, first = "", first._replace(text=f"{system}\n\n{first.text}")
    mode = prompt.thinking_mode if _thinks(entry) else None
    by_budget = vendor.wire in ("gemini", "anthropic") and entry.max_thinking_tokens and not entry.reasoning_efforts
    thinking_tokens = int(entry.max_thinking_tokens * _BUDGET_SHARES[mode]) if by_budget and mode else None
    if thinking_tokens and prompt.output_limit:  # leave room for the answer
        thinking_tokens = min(thinking_tokens, prompt.output_limit * 3 // 4)
    return Request(
        model=entry.deployment or entry.model_name,
        system=system,
        messages=[first, *rest],
        temperature=prompt.temperature if _takes_temperature(prompt, entry, vendor) else None,
        effort=None if by_budget else _effort(mode, entry),
        thinking_tokens=thinking_tokens,
        schema=None if entry.supports_json_mode is False else prompt.schema,
        output_tokens=min(filter(None, (output_tokens, prompt.output_limit)), default=None),
        cache_key=prompt.thread,
        report_usage=True,
        limit_field=_NEWER_LIMIT_FIELD if vendor.name in ("openai", "azure") else "max_tokens",
    )


def unsupported(prompt: Prompt, entry: Entry, vendor: Vendor) -> Iterator[str]:
    """What the caller asked for that this model is known to refuse."""
    if prompt.temperature is not None and not _takes_temperature(prompt, entry, vendor):
        yield "temperature"
    if prompt.thinking_mode and not _thinks(entry):
        yield "thinking_mode"


def concessions(request: Request) -> Iterator[Concession]:
    if request.output_tokens and request.limit_field != _NEWER_LIMIT_FIELD:
        renamed = {"limit_field": _NEWER_LIMIT_FIELD}
        yield Concession("max_tokens", _NEWER_LIMIT_FIELD, renamed, f"it became {_NEWER_LIMIT_FIELD}")
    for name, fields, mention in _OPTIONAL:
        # A model that lacks one of the outer levels still thinks at the others.
        if "effort" in fields and (milder := _MILDER_EFFORTS.get(request.effort or "")):
            yield Concession(f"the effort {request.effort}", mention, {"effort": milder}, f"it became {milder}")
        elif any(getattr(request, field) is not None for field in fields):
            yield Concession(name, mention, dict.fromkeys(fields))


def blamed(error: Exception, request: Request, *, overflow: bool) -> str | None:
    """The name of the concession that the provider asks for, if that is what happened."""
    if not isinstance(error, Rejection) or error.status not in (400, 422):
        return None
    text = error.text.replace(request.model, "")  # a model may be called `phi4-reasoning`
    # vLLM counts the output limit against the window, so even a short prompt can overflow.
    suspects = (found for found in concessions(request) if not overflow or found.name == OUTPUT_LIMIT)
    return next((found.name for found in suspects if re.search(found.mention, text, re.IGNORECASE)), None)


def _thinks(entry: Entry) -> bool:
    return entry.supports_extended_thinking is not False or bool(entry.default_reasoning_effort)


def _takes_temperature(prompt: Prompt, entry: Entry, vendor: Vendor) -> bool:
    if vendor.wire == "anthropic" and prompt.thinking_mode and _thinks(entry):  # Claude takes one or the other
        return False
    return entry.supports_temperature and entry.temperature_constraint != "fixed"


def _effort(mode: ThinkingMode | None, entry: Entry) -> str | None:
    """The nearest level that the model has; of two as near, the higher."""
    if mode is None:
        return entry.default_reasoning_effort
    levels = sorted(entry.reasoning_efforts or _USUAL_EFFORTS, key=_LADDER.index, reverse=True)
    return min(levels, key=lambda level: (level == "none", abs(_LADDER.index(level) - _LADDER.index(mode))))
