"""Turning a prompt into what one model accepts, and taking back what it refuses."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, Final, NamedTuple, get_args

from conf.settings import ThinkingMode
from providers.catalogue import Effort, Entry
from providers.types import Prompt
from providers.vendors import Vendor
from providers.wires.base import Rejection, Request

_LADDER: Final = get_args(Effort)
_USUAL_EFFORTS: Final = ("low", "medium", "high")
_BUDGET_SHARES: Final = {"minimal": 0.02, "low": 0.1, "medium": 0.3, "high": 0.6, "max": 1}


class _Parameter(NamedTuple):
    fields: tuple[str, ...]  # of Request
    mention: str  # how providers' errors name it


# The order settles an error that names two, such as "temperature may only be set to 1 when thinking is enabled".
_OPTIONAL: Final = {
    "temperature": _Parameter(("temperature",), r"temperature"),
    "structured output": _Parameter(
        ("schema",), r"response_?format|schema|(?:text|output_config)\.format|structured.output|json mode|grammar"
    ),
    "thinking_mode": _Parameter(("effort", "thinking_tokens"), r"reasoning|think|effort"),
    "the output limit": _Parameter(("output_tokens",), r"max_(?:output_)?tokens"),
    "prompt caching": _Parameter(("cache_key",), r"prompt_cache_key|cache_control|session_id"),
    "usage reporting": _Parameter(("report_usage",), r"stream_options|include_usage"),
}


def shape(prompt: Prompt, entry: Entry, vendor: Vendor, output_tokens: int | None) -> Request:
    system, (first, *rest) = prompt.system, prompt.messages
    if not entry.supports_system_prompts:
        system, first = "", first._replace(text=f"{system}\n\n{first.text}")
    mode = prompt.thinking_mode if _thinks(entry) else None
    by_budget = vendor.wire in ("gemini", "anthropic") and entry.max_thinking_tokens and not entry.reasoning_efforts
    return Request(
        model=entry.deployment or entry.model_name,
        system=system,
        messages=[first, *rest],
        temperature=prompt.temperature if _takes_temperature(entry) else None,
        effort=None if by_budget else _effort(mode, entry),
        thinking_tokens=int(entry.max_thinking_tokens * _BUDGET_SHARES[mode]) if by_budget and mode else None,
        schema=None if entry.supports_json_mode is False else prompt.schema,
        output_tokens=output_tokens,
        cache_key=prompt.thread,
        report_usage=True,
    )


def unsupported(prompt: Prompt, entry: Entry) -> Iterator[str]:
    """What the caller asked for that the catalogue says this model lacks."""
    if prompt.temperature is not None and not _takes_temperature(entry):
        yield "temperature"
    if prompt.thinking_mode and not _thinks(entry):
        yield "thinking_mode"


def sent(request: Request) -> list[str]:
    return [name for name, (fields, _) in _OPTIONAL.items() if any(getattr(request, f) is not None for f in fields)]


def without(request: Request, names: Collection[str]) -> Request:
    cleared: dict[str, Any] = {field: None for name in names for field in _OPTIONAL[name].fields}
    return replace(request, **cleared) if cleared else request


def blamed(rejection: Rejection, request: Request) -> str | None:
    """The optional parameter that the provider refused, if that is what happened."""
    if rejection.status not in (400, 422):
        return None
    text = rejection.text.replace(request.model, "")  # a model may be called `phi4-reasoning`
    return next((name for name in sent(request) if re.search(_OPTIONAL[name].mention, text, re.IGNORECASE)), None)


def _thinks(entry: Entry) -> bool:
    return entry.supports_extended_thinking is not False or bool(entry.default_reasoning_effort)


def _takes_temperature(entry: Entry) -> bool:
    return entry.supports_temperature and entry.temperature_constraint != "fixed"


def _effort(mode: ThinkingMode | None, entry: Entry) -> str | None:
    """The nearest level that the model has; of two as near, the higher."""
    if mode is None:
        return entry.default_reasoning_effort
    levels = sorted(entry.reasoning_efforts or _USUAL_EFFORTS, key=_LADDER.index, reverse=True)
    return min(levels, key=lambda level: (level == "none", abs(_LADDER.index(level) - _LADDER.index(mode))))
