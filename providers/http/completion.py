"""Checking what a model sent, and turning it into a Completion with its cost."""

import json

from providers.catalogue.entries import CatalogueEntry
from providers.catalogue.models import ModelCatalogue
from providers.catalogue.names import is_hosted_name, same_model
from providers.http.wires.base import Ending, StreamedAnswer, Withheld
from providers.reasoning import without_reasoning
from providers.types import Completion, Model, Prices, Prompt, ProviderError, TransientError, Usage, WindowError
from providers.vendors import Vendor

_LONGEST_NAME = 100


def to_completion(answer: StreamedAnswer, model: Model, catalogue: ModelCatalogue, prompt: Prompt) -> Completion:
    """Turn a streamed answer into a Completion, or raise ProviderError if it is broken, withheld or empty."""
    entry = catalogue.entry(model.name)
    text = _text(answer, prompt)
    if error := _fault(answer, model, bool(text.strip())):
        raise with_usage(error, answer, entry, prompt)
    cut_off = answer.ending is Ending.CUT_OFF
    warnings = []
    prices = entry.prices
    if cut_off:
        warnings.append(
            f"The answer from {model.name} was cut off before its end{_reason(answer)}. Ask it to continue."
        )
    if entry.successor:
        warnings.append(f"{model.name} is past its announced end. Its successor is {entry.successor}.")
    if other := _other_model(answer, entry, catalogue.vendor):
        warnings.append(f"{model.id} was asked, but the server answered as {other[:_LONGEST_NAME]!r}.")
        prices = catalogue.entry(other).prices or prices
    elif prices is None and catalogue.vendor.deployments and isinstance(answer.model, str):
        prices = catalogue.entry(answer.model).prices  # only the answer tells which model a deployment runs
    return Completion(model, text, _usage(answer, prices, prompt), warnings, cut_off, estimated=not answer.input_tokens)


def with_usage(error: ProviderError, answer: StreamedAnswer, entry: CatalogueEntry, prompt: Prompt) -> ProviderError:
    """Attach what the failed request cost to its error, if the provider got far enough to bill it."""
    if answer.input_tokens or answer.ending:
        error.usage = _usage(answer, entry.prices, prompt)
        error.estimated = not (answer.input_tokens and answer.ending)
    return error


def _text(answer: StreamedAnswer, prompt: Prompt) -> str:
    """The answer without the model's reasoning."""
    written = "".join(answer.parts)
    thoughts = "".join(answer.thoughts).strip()
    if prompt.schema and answer.ending is Ending.FINISHED and thoughts.startswith("{"):
        # A schema keeps the model from closing its reasoning, so LM Studio takes the output for reasoning: all of
        # it, or up to a `</think>` that it quotes.
        whole = f"{thoughts}</think>{written}" if written.strip() else thoughts
        if _is_json(whole):
            return whole
    return without_reasoning(written, may_start_inside=not thoughts)


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _other_model(answer: StreamedAnswer, entry: CatalogueEntry, vendor: Vendor) -> str | None:
    """The model that the server says has answered, if that is not the one that was asked."""
    served = answer.model
    if not (served and isinstance(served, str)):
        return None
    if vendor.deployments and not is_hosted_name(entry.model_name):  # its name need not be its model's
        return None
    asked = filter(None, (entry.model_name, entry.deployment))
    return None if any(same_model(name, served) for name in asked) else served


def _reason(answer: StreamedAnswer) -> str:
    return f" ({answer.odd_ending[:_LONGEST_NAME]})" if answer.odd_ending else ""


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
    if answer.ending is Ending.CUT_OFF and not answer.odd_ending:
        exhausted = ProviderError(
            f"{model.id} gave an empty answer: it reached its output limit while thinking. Lower thinking_mode."
        )
        exhausted.cut_off = True
        return exhausted
    return ProviderError(f"{model.id} gave an empty answer{_reason(answer)}. Retry, or choose another model.")


def _usage(answer: StreamedAnswer, prices: Prices | None, prompt: Prompt) -> Usage:
    """The provider's own figures, with estimates for those that it did not give."""
    read = answer.input_tokens or prompt.tokens
    written = answer.output_tokens
    if not (answer.input_tokens and answer.ending):
        written = max(written, answer.streamed_tokens)
    cost = answer.cost_usd
    if cost is None and prices:
        cost = prices.cost(read, written, cached=answer.cached_tokens, cache_written=answer.cache_write_tokens)
    return Usage(read, written, answer.cached_tokens, answer.reasoning_tokens, cost)
