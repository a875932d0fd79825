"""Turning a prompt into what one model accepts, and leaving out what it rejects."""

import re
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace
from typing import Final, get_args

from conf.settings import ThinkingMode
from providers.catalogue.entries import CatalogueEntry, Effort
from providers.http.wires.base import Json, Rejection, WireRequest
from providers.types import Prompt
from providers.vendors import Vendor

_LADDER: Final = get_args(Effort)
_USUAL_EFFORTS: Final = ("low", "medium", "high")
_BUDGET_SHARES: Final = {"minimal": 0.02, "low": 0.1, "medium": 0.3, "high": 0.6, "max": 1}
_MILDER_EFFORTS: Final = {"max": "xhigh", "xhigh": "high", "minimal": "low"}
_MENTIONS_THINKING: Final = r"reasoning|think|effort"
_UNSUPPORTED: Final = r"(?:not|n't) (?:support|allow|permit|implement|enabl)|unsupported|unrecogni[sz]ed"
_VAGUE_COMPLAINT: Final = re.compile(
    rf"(?:invalid|unknown|unexpected|{_UNSUPPORTED})(?: api| request)? (?:param|argument|field)"
    r"|extra (?:inputs|fields)",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class OptionalParameter:
    """Something in a request that can be dropped or replaced if the model rejects it."""

    label: str  # for the warning only
    mention: str  # a pattern for how providers' errors refer to it
    is_in: Callable[[WireRequest], bool]
    without: Callable[[WireRequest], WireRequest]
    outcome: str = "it was dropped"


def _droppable(label: str, field: str, mention: str) -> OptionalParameter:
    unset: Json = {field: None}
    return OptionalParameter(
        label, mention, lambda request: getattr(request, field) is not None, lambda request: replace(request, **unset)
    )


def _outer_effort(level: str, milder: str) -> OptionalParameter:
    """An effort beyond low to high. A model that lacks it still thinks at the other levels."""
    return OptionalParameter(
        f"the effort {level}",
        _MENTIONS_THINKING,
        lambda request: request.effort == level,
        lambda request: replace(request, effort=milder),
        f"it became {milder}",
    )


def _has_usual_thinking(request: WireRequest) -> bool:
    if request.effort in _MILDER_EFFORTS:
        return False
    return request.effort is not None or request.thinking_tokens is not None


def _without_system_role(request: WireRequest) -> WireRequest:
    first, *rest = request.messages
    return replace(request, system="", messages=[first._replace(text=f"{request.system}\n\n{first.text}"), *rest])


OUTPUT_LIMIT: Final = _droppable(
    "the output limit", "output_tokens", r"max_?(?:output|new|completion)?_?tokens|num_predict|in the completion"
)
_TEMPERATURE: Final = _droppable("temperature", "temperature", r"temperature")
_SCHEMA: Final = _droppable(
    "structured output",
    "schema",
    r"response_?(?:format|mime)|schema|(?:text|output_config)\.format|structured.output|json mode|grammar|\bstrict\b"
    r"|['\"`](?:text|format|output_config)\\?['\"`]",
)
_THINKING: Final = OptionalParameter(
    "thinking_mode",
    _MENTIONS_THINKING,
    _has_usual_thinking,
    lambda request: replace(request, effort=None, thinking_tokens=None),
)
_CACHING: Final = _droppable("prompt caching", "cache_key", r"prompt_cache_key|cache_control|session_id")
_USAGE_REPORT: Final = _droppable("usage reporting", "report_usage", r"stream_options|include_usage")
_STREAMING: Final = OptionalParameter(
    "streaming",
    r"\bstream(?:ing|GenerateContent)?\b",
    lambda request: request.stream,
    lambda request: replace(request, stream=False, report_usage=None),
    "the answer came in one piece",
)
# The order settles an error that names two, such as "temperature may only be set to 1 when thinking is enabled".
_OPTIONAL: Final = (
    OptionalParameter(
        "max_tokens",
        "max_completion_tokens",
        lambda request: bool(request.output_tokens) and request.limit_field == "max_tokens",
        lambda request: replace(request, limit_field="max_completion_tokens"),
        "it became max_completion_tokens",
    ),
    _TEMPERATURE,
    _SCHEMA,
    *(_outer_effort(level, milder) for level, milder in _MILDER_EFFORTS.items()),
    _THINKING,
    OUTPUT_LIMIT,
    _CACHING,
    _USAGE_REPORT,
    _STREAMING,
    replace(
        _droppable("`store: false`", "forbid_storing", r"\bstore\b"),
        outcome="it was dropped, and the server may keep the request",
    ),
    OptionalParameter(
        "a system prompt",
        r"\b(?:system|developer)[ _]?(?:role|prompt|message|instruction)|['\"`](?:system|instructions)\\?['\"`]"
        r"|roles must alternate",
        lambda request: bool(request.system),
        _without_system_role,
        "it went in the first message",
    ),
)
# For an error that names nothing: what will be missed least comes first.
_GUESSES: Final = (_USAGE_REPORT, _CACHING, _TEMPERATURE, _THINKING, _SCHEMA, _STREAMING)


def build_request(prompt: Prompt, entry: CatalogueEntry, vendor: Vendor, output_tokens: int | None) -> WireRequest:
    """Translate a prompt into the parameters that this model is known or presumed to take."""
    mode = prompt.thinking_mode if _thinks(entry) else None
    by_budget = vendor.takes_thinking_budget and entry.max_thinking_tokens and not entry.reasoning_efforts
    thinking_tokens = int(entry.max_thinking_tokens * _BUDGET_SHARES[mode]) if by_budget and mode else None
    if thinking_tokens and prompt.output_limit:  # leave room for the answer
        thinking_tokens = min(thinking_tokens, prompt.output_limit * 3 // 4)
    request = WireRequest(
        model=entry.deployment or entry.model_name,
        system=prompt.system,
        messages=prompt.messages,
        temperature=prompt.temperature if _takes_temperature(entry, vendor) else None,
        effort=None if by_budget else _effort(mode, entry),
        thinking_tokens=thinking_tokens,
        schema=None if entry.supports_json_mode is False else prompt.schema,
        output_tokens=output_tokens,
        cache_key=prompt.thread,
        report_usage=True,
        stream=True,
        forbid_storing=True,
        limit_field=vendor.limit_field,
    )
    return request if entry.supports_system_prompts else _without_system_role(request)


def unsupported(prompt: Prompt, entry: CatalogueEntry, vendor: Vendor) -> Iterator[str]:
    """What the caller asked for that this model is known to refuse."""
    if prompt.temperature is not None and not _takes_temperature(entry, vendor):
        yield "temperature"
    if prompt.thinking_mode and not _thinks(entry):
        yield "thinking_mode"


def leave_out(request: WireRequest, rejected: Set[OptionalParameter]) -> tuple[WireRequest, list[OptionalParameter]]:
    """The request without the rejected parameters, and those of them that it had."""
    left_out = []
    for parameter in _OPTIONAL:  # an effort comes before the milder one that replaces it, so one pass is enough
        if parameter in rejected and parameter.is_in(request):
            request = parameter.without(request)
            left_out.append(parameter)
    return request, left_out


def rejected_parameter(error: Rejection, request: WireRequest, *, overflow: bool) -> OptionalParameter | None:
    """The optional parameter that the provider's error complains of, if there is one."""
    # Simple servers refuse with any status, but "the stream broke" in a 500 is no refusal.
    if error.status not in (400, 422) and not re.search(_UNSUPPORTED, error.text, re.IGNORECASE):
        return None
    text = error.text.replace(request.model, "")  # a model may be called `phi4-reasoning`
    # vLLM counts the output limit against the window, so even a short prompt can overflow.
    suspects = (OUTPUT_LIMIT,) if overflow else _OPTIONAL
    for parameter in suspects:
        if parameter.is_in(request) and re.search(parameter.mention, text, re.IGNORECASE):
            return parameter
    return None


def guessed_parameter(error: Rejection, request: WireRequest) -> OptionalParameter | None:
    """The next parameter to try without, if the error blames one but does not say which."""
    if error.status not in (400, 422) or not _VAGUE_COMPLAINT.search(str(error)):
        return None
    return next((parameter for parameter in _GUESSES if parameter.is_in(request)), None)


def _thinks(entry: CatalogueEntry) -> bool:
    return entry.supports_extended_thinking is not False or bool(entry.default_reasoning_effort)


def _takes_temperature(entry: CatalogueEntry, vendor: Vendor) -> bool:
    return entry.supports_temperature and entry.temperature_constraint != "fixed" and not vendor.refuses_temperature


def _effort(mode: ThinkingMode | None, entry: CatalogueEntry) -> str | None:
    """The nearest level that the model has; of two as near, the higher."""
    if mode is None:
        return entry.default_reasoning_effort
    levels = sorted(entry.reasoning_efforts or _USUAL_EFFORTS, key=_LADDER.index, reverse=True)
    return min(levels, key=lambda level: (level == "none", abs(_LADDER.index(level) - _LADDER.index(mode))))
