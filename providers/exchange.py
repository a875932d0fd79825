"""One request to a model over HTTP, and the judgement of what came back."""

from dataclasses import replace

from providers import parameters
from providers.catalogue import Entry
from providers.connection import Connection
from providers.failures import WIRE_ERRORS, diagnose
from providers.types import Completion, Listener, Model, Prompt, ProviderError, TransientError, Usage, WindowError
from providers.wires.base import CUT_OFF, FINISHED, Answer, Rejection, Wire, without_thoughts


async def exchange(
    wire: Wire,
    connection: Connection,
    model: Model,
    entry: Entry,
    prompt: Prompt,
    listener: Listener,
    refused: set[str],
) -> Completion:
    """A parameter that the model refuses is dropped, and added to `refused` if that helps."""
    vendor = connection.endpoint.vendor
    # Other vendors' default is their maximum; Anthropic requires a figure, and a custom server's is the user's own.
    capped = entry.max_output_tokens and (vendor.custom or vendor.wire == "anthropic")
    room = max(model.context_window - prompt.tokens, 256) if model.context_window else entry.max_output_tokens
    request = parameters.shape(prompt, entry, vendor, min(entry.max_output_tokens, room) if capped else None)
    # A budget's limit differs from call to call, so the refusal of one must not lift the others.
    unlearned = {parameters.OUTPUT_LIMIT} if prompt.output_limit else set()
    known_refusals = refused - unlearned
    made: list[parameters.Concession] = []
    doubted: set[str] = set()
    while True:
        while known := next((c for c in parameters.concessions(request) if c.name in known_refusals | doubted), None):
            made.append(known)
            request = replace(request, **known.changes)
        answer = Answer(listener)
        try:
            await wire.stream(request, answer)
            break
        except WIRE_ERRORS as error:
            if answer.ending and not isinstance(error, Rejection):  # only the usage report is lost
                break
            failure = diagnose(error, model.id, connection)
            name = parameters.blamed(error, request, overflow=isinstance(failure, WindowError))
            if answer.parts or answer.thoughts or not name:
                raise _billed(failure, answer, entry, prompt) from error
            doubted.add(name)
    refused.update(doubted - unlearned)
    lacking = parameters.unsupported(prompt, entry, vendor)
    warnings = [f"{model.name} does not take {name}, so it was not sent." for name in lacking]
    warnings += [f"{model.name} refused {concession.name}, so {concession.outcome}." for concession in made]
    completion = _judged(answer, model, entry, prompt)
    return replace(completion, warnings=[*warnings, *completion.warnings])


def _judged(answer: Answer, model: Model, entry: Entry, prompt: Prompt) -> Completion:
    text = without_thoughts("".join(answer.parts))
    usage = _usage(answer, entry, prompt)
    if error := _fault(answer, model, bool(text.strip())):
        raise _billed(error, answer, entry, prompt)
    warnings = []
    if answer.ending == CUT_OFF:
        warnings.append(f"The answer from {model.name} was cut off before its end. Ask it to continue.")
    if entry.successor:
        warnings.append(f"{model.name} is past its announced end. Its successor is {entry.successor}.")
    return Completion(model, text, usage, warnings, answer.ending == CUT_OFF, estimated=not answer.input_tokens)


def _billed(error: ProviderError, answer: Answer, entry: Entry, prompt: Prompt) -> ProviderError:
    if answer.input_tokens or answer.ending:
        error.usage, error.estimated = _usage(answer, entry, prompt), not (answer.input_tokens and answer.ending)
    return error


def _fault(answer: Answer, model: Model, has_text: bool) -> ProviderError | None:
    if answer.ending is None:
        return TransientError(f"The stream from {model.id} broke before the answer ended. Retry.")
    if answer.ending not in (FINISHED, CUT_OFF):
        return ProviderError(f"{model.id} withheld its answer ({answer.ending}). Reword it, or choose another model.")
    if answer.input_tokens == model.context_window:  # the only sign that Ollama's /v1 gives
        return WindowError(f"{model.id} silently cut the prompt to its window. Send less, or enlarge the window.")
    if has_text:
        return None
    if answer.ending == CUT_OFF:
        exhausted = ProviderError(
            f"{model.id} gave an empty answer: it reached its output limit while thinking. Lower thinking_mode."
        )
        exhausted.cut_off = True
        return exhausted
    return ProviderError(f"{model.id} gave an empty answer. Retry, or choose another model.")


def _usage(answer: Answer, entry: Entry, prompt: Prompt) -> Usage:
    read, written = answer.input_tokens or prompt.tokens, answer.output_tokens
    if not (answer.input_tokens and answer.ending):
        written = max(written, answer.streamed_tokens)
    cost = answer.cost_usd
    if cost is None and entry.input_price is not None and entry.output_price is not None:
        reading, writing = read * entry.input_price, written * entry.output_price
        special = ((answer.cached_tokens, entry.cached_price), (answer.cache_write_tokens, entry.cache_write_price))
        reading += sum(tokens * (price - entry.input_price) for tokens, price in special if price is not None)
        if (tier := entry.long_prompt) and read > tier.above_tokens:
            reading, writing = reading * tier.input_factor, writing * tier.output_factor
        cost = (reading + writing) / 1e6
    return Usage(read, written, answer.cached_tokens, answer.reasoning_tokens, cost)
