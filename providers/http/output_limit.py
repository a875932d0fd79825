"""How long an answer to ask for, and how far to lower that when the account cannot have it."""

import re
from typing import NamedTuple

from providers.catalogue.models import ModelCatalogue
from providers.http.failures import rate_excess
from providers.http.wires.base import Rejection
from providers.types import Model, Prompt

_LEAST_TOKENS = 256
_ENOUGH_TOKENS = 4096
# Four of Gemini's requests. Each reads the prompt and all earlier output again, so its million could cost over $50.
_LONGEST_CONTINUED_TOKENS = 262_144
_AFFORDABLE = re.compile(r"can only afford (\d+)")


class Lowered(NamedTuple):
    """An output limit that the provider's error says it would accept."""

    tokens: int
    cause: str
    total_tokens: int | None = None  # what prompt and answer together may come to, in later requests too


def output_limit(model: Model, catalogue: ModelCatalogue, prompt: Prompt, total_tokens: int | None) -> int | None:
    """The output limit to send, or None to leave it to the provider, whose default is usually its maximum."""
    vendor = catalogue.vendor
    longest = catalogue.entry(model.name).max_output_tokens
    wanted = None
    if vendor.custom or vendor.requires_output_limit or catalogue.has_own_output_limit(model.name):
        wanted = longest
    elif vendor.tokens_per_request and longest > vendor.tokens_per_request:
        wanted = min(longest, _LONGEST_CONTINUED_TOKENS)
    total = total_tokens or (wanted and model.context_window)
    room = max(total - prompt.tokens, _LEAST_TOKENS) if total else None
    # A budget holds money for reading the prompt once, so the answer must not go on in a second request.
    one_request = vendor.tokens_per_request if prompt.output_limit else None
    return min(filter(None, (wanted, room, prompt.output_limit, one_request)), default=None)


def lowered_limit(error: Rejection, sent: int | None, prompt: Prompt) -> Lowered | None:
    """A lower limit with which the refused request would pass, if one would and a useful answer still fits."""
    lowered = _for_credit(error) or _for_rate(error, sent, prompt)
    if lowered and lowered.tokens >= _LEAST_TOKENS and (sent is None or lowered.tokens < sent):
        return lowered
    return None


def _for_credit(error: Rejection) -> Lowered | None:
    """OpenRouter checks the balance against the longest answer that the request allows."""
    affordable = _AFFORDABLE.search(error.text)
    return Lowered(int(affordable[1]), "the credit that is left") if affordable else None


def _for_rate(error: Rejection, sent: int | None, prompt: Prompt) -> Lowered | None:
    """Groq and OpenAI count the output limit against the tokens that an account may use in a minute."""
    excess = rate_excess(error)
    if excess is None:
        return None
    cause = f"the account's limit of {excess.limit:,} tokens a minute"
    if excess.of_output:
        return Lowered(excess.limit, cause)
    prompt_tokens = max(excess.requested - sent, prompt.tokens) if sent else prompt.tokens
    room = excess.limit - prompt_tokens
    is_useful = room >= min(excess.limit // 5, _ENOUGH_TOKENS)  # if not, it is the prompt that must shrink
    return Lowered(room, cause, excess.limit) if is_useful else None
