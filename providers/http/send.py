"""Sending one request to a model over HTTP, and checking what came back."""

from dataclasses import replace

from providers.catalogue.entries import CatalogueEntry
from providers.http.connection import Connection
from providers.http.failures import WIRE_ERRORS, diagnose
from providers.http.parameters import (
    OUTPUT_LIMIT,
    OptionalParameter,
    build_request,
    leave_out,
    rejected_parameter,
    unsupported,
)
from providers.http.wires.base import Ending, Rejection, StreamedAnswer, Wire, Withheld
from providers.types import (
    Completion,
    Listener,
    Model,
    Prompt,
    ProviderError,
    TransientError,
    Usage,
    WindowError,
    without_thoughts,
)
from providers.vendors import Vendor

_LEAST_OUTPUT_TOKENS = 256


async def send_request(
    wire: Wire,
    connection: Connection,
    model: Model,
    entry: CatalogueEntry,
    prompt: Prompt,
    listener: Listener,
    rejected: set[OptionalParameter],
) -> Completion:
    """Send a prompt and return the checked answer. Raises ProviderError.

    If the model rejects an optional parameter before answering, the request is sent again without it. If that helps,
    the parameter is added to `rejected`, whose members are left out from the start.
    """
    vendor = connection.endpoint.vendor
    request = build_request(prompt, entry, vendor, _output_limit(model, entry, prompt, vendor))
    # A budget's limit differs from call to call, so the rejection of one must not lift the others.
    never_remembered = {OUTPUT_LIMIT} if prompt.output_limit else set()
    known = rejected - never_remembered
    suspected: set[OptionalParameter] = set()
    warnings = [
        f"{model.name} does not take {name}, so it was not sent." for name in unsupported(prompt, entry, vendor)
    ]
    while True:
        request, left_out = leave_out(request, known | suspected)
        warnings += [f"{model.name} refused {parameter.label}, so {parameter.outcome}." for parameter in left_out]
        answer = StreamedAnswer(listener)
        try:
            await wire.stream(request, answer)
            break
        except WIRE_ERRORS as error:
            if answer.ending and not isinstance(error, Rejection):  # only the usage report is lost
                break
            failure = diagnose(error, model.id, connection)
            parameter = rejected_parameter(error, request, overflow=isinstance(failure, WindowError))
            if answer.parts or answer.thoughts or parameter is None:
                raise _with_usage(failure, answer, entry, prompt) from error
            suspected.add(parameter)
    rejected.update(suspected - never_remembered)
    completion = _to_completion(answer, model, entry, prompt)
    return replace(completion, warnings=[*warnings, *completion.warnings])


def _output_limit(model: Model, entry: CatalogueEntry, prompt: Prompt, vendor: Vendor) -> int | None:
    """The catalogue's output limit, where it is to be sent.

    Most vendors' default is their maximum anyway. Some require a figure, and a custom server's is the user's own.
    """
    if not (entry.max_output_tokens and (vendor.custom or vendor.requires_output_limit)):
        return None
    if not model.context_window:
        return entry.max_output_tokens
    room = max(model.context_window - prompt.tokens, _LEAST_OUTPUT_TOKENS)
    return min(entry.max_output_tokens, room)


def _to_completion(answer: StreamedAnswer, model: Model, entry: CatalogueEntry, prompt: Prompt) -> Completion:
    """Turn a streamed answer into a Completion, or raise if it is broken, withheld or empty."""
    text = without_thoughts("".join(answer.parts))
    usage = _usage(answer, entry, prompt)
    if error := _fault(answer, model, bool(text.strip())):
        raise _with_usage(error, answer, entry, prompt)
    warnings = []
    if answer.ending is Ending.CUT_OFF:
        warnings.append(f"The answer from {model.name} was cut off before its end. Ask it to continue.")
    if entry.successor:
        warnings.append(f"{model.name} is past its announced end. Its successor is {entry.successor}.")
    return Completion(model, text, usage, warnings, answer.ending is Ending.CUT_OFF, estimated=not answer.input_tokens)


def _with_usage(error: ProviderError, answer: StreamedAnswer, entry: CatalogueEntry, prompt: Prompt) -> ProviderError:
    """Attach what the failed request cost to its error, if the provider got far enough to bill it."""
    if answer.input_tokens or answer.ending:
        error.usage = _usage(answer, entry, prompt)
        error.estimated = not (answer.input_tokens and answer.ending)
    return error


def _fault(answer: StreamedAnswer, model: Model, has_text: bool) -> ProviderError | None:
    if answer.ending is None:
        return TransientError(f"The stream from {model.id} broke before the answer ended. Retry.")
    if isinstance(answer.ending, Withheld):
        reason = answer.ending.reason
        return ProviderError(f"{model.id} withheld its answer ({reason}). Reword it, or choose another model.")
    if answer.input_tokens == model.context_window:  # the only sign that Ollama's /v1 gives
        return WindowError(f"{model.id} silently cut the prompt to its window. Send less, or enlarge the window.")
    if has_text:
        return None
    if answer.ending is Ending.CUT_OFF:
        exhausted = ProviderError(
            f"{model.id} gave an empty answer: it reached its output limit while thinking. Lower thinking_mode."
        )
        exhausted.cut_off = True
        return exhausted
    return ProviderError(f"{model.id} gave an empty answer. Retry, or choose another model.")


def _usage(answer: StreamedAnswer, entry: CatalogueEntry, prompt: Prompt) -> Usage:
    """The provider's own figures, with estimates for those that it did not give."""
    read = answer.input_tokens or prompt.tokens
    written = answer.output_tokens
    if not (answer.input_tokens and answer.ending):
        written = max(written, answer.streamed_tokens)
    cost = answer.cost_usd
    prices = entry.prices
    if cost is None and prices:
        cost = prices.cost(read, written, cached=answer.cached_tokens, cache_written=answer.cache_write_tokens)
    return Usage(read, written, answer.cached_tokens, answer.reasoning_tokens, cost)
