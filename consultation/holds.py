"""Holding model requests against the daily budget, and turning the money held into a limit on the answer."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, field

from accounting.budget import Hold, Quote
from accounting.runs import Run
from consultation.estimate import usual_output_tokens
from consultation.resources import Resources
from conversation.caller import Caller
from foundation.errors import RefusedError
from foundation.text import CHARS_PER_TOKEN
from providers.meter import Allowance
from providers.types import IMAGE_TOKENS, Category, Model, Prompt
from providers.vendors import configured_vendors

_WORDY_BYTES = (string.ascii_lowercase + " ").encode()
_FRAMING_TOKENS = 8  # around each message
_GUESSED_OUTPUT_TOKENS = 128_000
_STOP_MARGIN = 2  # Confer counts a stream's tokens high, and must not stop an answer that it has fully held


@dataclass(frozen=True)
class _Pricing:
    """What one attempt may come to at its model's highest prices."""

    model: Model
    likely_input_usd: float
    most_input_usd: float
    token_usd: float  # of output
    usual_tokens: int
    longest_tokens: int

    def quote(self) -> Quote:
        usual = self.usual_tokens * self.token_usd
        longest = self.longest_tokens * _STOP_MARGIN * self.token_usd
        return Quote(self.likely_input_usd + usual, self.most_input_usd + usual, self.most_input_usd + longest)

    def allowance(self, usd: float) -> Allowance:
        if not self.token_usd:
            return Allowance(self.model, None, None)
        tokens = max(self.usual_tokens, int((usd - self.most_input_usd) / self.token_usd))
        return Allowance(self.model, tokens if tokens < self.longest_tokens else None, tokens)


@dataclass
class Reservation:
    """One model request's hold, and what it allows the attempt that comes next."""

    hold: Hold = field(default_factory=Hold)
    request: tuple[Model, Prompt] | None = None  # what the allowance was worked out for
    allowance: Allowance | None = None
    settled: bool = False


class Holds:
    """One run's holds on the daily budget."""

    def __init__(self, resources: Resources, caller: Caller, run: Run) -> None:
        self._resources = resources
        self._caller = caller
        self._run = run
        self.apply = resources.budget.applies(caller)  # without a budget, nothing is held

    async def admit(self, reservation: Reservation, spent_usd: float, model: Model, prompt: Prompt) -> Allowance | None:
        """The allowance for an attempt. It is held anew for another model or prompt, or after one that was billed."""
        if reservation.request != (model, prompt) or spent_usd != reservation.hold.spent_usd:
            reservation.hold.spent_usd = spent_usd
            await self.grant([(reservation, model, prompt)])
        return reservation.allowance

    def settle(self, reservation: Reservation, spent_usd: float) -> None:
        """Give back what a request did not spend."""
        reservation.settled = True
        if reservation.hold.granted_usd:
            self._resources.budget.settle(reservation.hold, spent_usd)

    async def grant(self, requests: Sequence[tuple[Reservation, Model, Prompt]]) -> None:
        """Hold money for all these requests, or refuse them all. Free ones hold nothing."""
        paid = []
        for reservation, model, prompt in requests:
            reservation.request = (model, prompt)
            reservation.allowance = None
            if priced := await self._priced(model):
                paid.append((reservation, _pricing(priced, prompt)))
        if paid:
            wanted = [(reservation.hold, pricing.quote()) for reservation, pricing in paid]
            await self._resources.budget.grant(self._run, self._caller, wanted)
        for reservation, pricing in paid:
            reservation.allowance = pricing.allowance(reservation.hold.granted_usd)

    async def _priced(self, model: Model) -> Model | None:
        """The model with its prices, or None if it costs nothing. A paid one without prices is refused."""
        if model.cost(1, 1) is None and not model.local and not model.runs_program:
            await self._resources.models.list_models()  # some vendors publish their prices in their list of models
            model = await self._resources.models.resolve(model.id, Category.REASONING)
        usd = model.cost(1, 1)
        if usd is None and not model.local:
            raise RefusedError(
                f"The price of {model.id} is unknown, so the daily budget cannot limit it. {self._how_to_price(model)}",
                code="BUDGET_EXCEEDED",
            )
        return model if usd else None

    def _how_to_price(self, model: Model) -> str:
        if model.runs_program:
            return "Run it on a subscription, with the `api_keys` of its profile unset, or choose a model with a price."
        for vendor in configured_vendors(self._resources.settings):
            if vendor.name == model.provider:
                return (
                    "Give it `input_price` and `output_price`, in dollars per million tokens (0 if it is free), in a"
                    f" catalogue file that {vendor.catalogue_variable} names; docs/catalogues.md has the format."
                )
        return "Its plugin must give the model an `input_price` and an `output_price`, 0 if it is free."


def _pricing(model: Model, prompt: Prompt) -> _Pricing:
    likely_input, most_input = _input_tokens(prompt)
    window = model.context_window or _GUESSED_OUTPUT_TOKENS
    longest = model.max_output_tokens or window
    return _Pricing(
        model,
        model.highest_prices(likely_input).cost(likely_input, 0),
        model.highest_prices(most_input).cost(most_input, 0),
        model.highest_prices(most_input).cost(0, 1),
        min(usual_output_tokens(model, prompt), longest),
        longest,
    )


def _input_tokens(prompt: Prompt) -> tuple[int, int]:
    """A high estimate of a prompt's tokens, and their ceiling.

    The ceiling is a token to each byte of the messages, which may hold anything. The system prompt is prose.
    """
    instructions = f"{prompt.system}{prompt.schema or ''}".encode(errors="replace")
    messages = "".join(message.text for message in prompt.messages).encode(errors="replace")
    images = IMAGE_TOKENS * sum(len(message.images) for message in prompt.messages)
    fixed = _high_estimate(instructions) + _FRAMING_TOKENS * (len(prompt.messages) + 2)
    return fixed + _high_estimate(messages) + images, fixed + len(messages) + images * CHARS_PER_TOKEN


def _high_estimate(text: bytes) -> int:
    """The tokens of a text, allowing for dense parts such as numbers or base64."""
    dense = len(text.translate(None, _WORDY_BYTES))
    return dense + (len(text) - dense) // CHARS_PER_TOKEN
