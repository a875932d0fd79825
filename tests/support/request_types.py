"""Checks request bodies against the types in the openai and anthropic SDKs.

No vendor can be called from the tests, so those types are the best evidence that a request is well formed. They are
walked here because pydantic validates their `Iterable` fields lazily, which lets a wrong item pass.
"""

from collections.abc import Iterable, Mapping
from contextlib import asynccontextmanager
from functools import cache
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Required, Union, get_args, get_origin, get_type_hints

from tests.support.endpoint import scripted_endpoint

_TYPES = {
    "/chat/completions": "openai.types.chat.completion_create_params:CompletionCreateParamsStreaming",
    "/responses": "openai.types.responses.response_create_params:ResponseCreateParamsStreaming",
    "/v1/messages": "anthropic.types.message_create_params:MessageCreateParamsStreaming",
}
# What Confer sends on purpose although the SDK's type lacks it, with the type that it must have.
# OpenRouter's are allowed only with a key that has "openrouter" in it, so that they cannot leak to another vendor.
_OPENROUTER_EXTENSIONS = {
    "reasoning": "openai.types.shared_params:Reasoning",
    "session_id": "builtins:str",
    "cache_control": "anthropic.types:CacheControlEphemeralParam",
}


@asynccontextmanager
async def checked_endpoint():
    """A scripted endpoint that fails on closing if Confer sent it a request that the SDK's types do not allow."""
    received = []
    async with scripted_endpoint(received.append) as endpoint:
        yield endpoint
    own = [request for request in received if request.headers.get("user-agent", "").startswith("confer/")]
    faults = [f"{request.route}: {fault}" for request in own for fault in request_faults(request)]
    assert not faults, "\n".join(dict.fromkeys(faults))


def request_faults(request):
    """What is wrong with a request's body. Gemini's SDK checks its own, and Ollama's format has no types."""
    route = next((ending for ending in _TYPES if request.route.endswith(ending)), None)
    if route is None:
        return []
    extensions = {}
    if route == "/chat/completions" and "openrouter" in request.headers.get("authorization", ""):
        extensions = _OPENROUTER_EXTENSIONS
    kind = _TYPES[route] if request.body.get("stream") else _TYPES[route].replace("Streaming", "NonStreaming")
    fields = _fields(resolve_name(kind)) | {name: resolve_name(hint) for name, hint in extensions.items()}
    return _object_faults(request.body, fields, "body")


@cache
def _fields(typed_dict):
    return get_type_hints(typed_dict, include_extras=True)


def _object_faults(value, fields, place):
    faults = [f"{place}.{name} is unknown" for name in value if name not in fields]
    for name, hint in fields.items():
        if name in value:
            faults += _faults(value[name], hint, f"{place}.{name}")
        elif get_origin(hint) is Required:
            faults.append(f"{place}.{name} is missing")
    return faults


def _faults(value, hint, place):
    """How a JSON value falls short of a type. A kind of type that is not handled here accepts nothing."""
    origin = get_origin(hint) or hint
    arguments = get_args(hint)
    if hint in (object, Any):
        return []
    if origin in (Required, Annotated):
        return _faults(value, arguments[0], place)
    if origin in (Union, UnionType):
        return _union_faults(value, arguments, place)
    if origin is Literal and any(type(value) is type(choice) and value == choice for choice in arguments):
        return []
    if hint in (str, int, float, bool, NoneType) and (type(value) is hint or (hint, type(value)) == (float, int)):
        return []
    if isinstance(value, dict) and hasattr(hint, "__required_keys__"):
        return _object_faults(value, _fields(hint), place)
    if isinstance(value, dict) and origin in (dict, Mapping):
        return [fault for name, item in value.items() for fault in _faults(item, arguments[1], f"{place}.{name}")]
    if isinstance(value, list) and origin in (list, Iterable):
        return [fault for index, item in enumerate(value) for fault in _faults(item, arguments[0], f"{place}[{index}]")]
    return [f"{place} cannot be {value!r:.60}"]


def _union_faults(value, members, place):
    """Nothing if any member fits; else the faults under the member that comes closest."""
    outright = [f"{place} cannot be {value!r:.60}"]
    attempts = []
    for member in members:
        faults = _faults(value, member, place)
        if not faults:
            return []
        if faults != outright:
            attempts.append(faults)
    return min(attempts, key=len, default=outright)
