"""What goes to a model and what comes back, whatever the wire format."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple, Protocol

from conf.settings import ThinkingMode
from foundation.errors import ConferError
from foundation.text import estimate_tokens

IMAGE_TOKENS: Final = 2000


class Category(Enum):
    """What `auto` should pick a model for."""

    FAST = "fast"
    REASONING = "reasoning"


class Image(NamedTuple):
    """An image in a prompt."""

    media_type: str
    base64: str

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class ChatMessage(NamedTuple):
    """One message of a prompt: what the user or the model said."""

    role: Literal["user", "assistant"]
    text: str
    images: Sequence[Image] = ()


@dataclass(frozen=True)
class CliWorkspace:
    """The files that clink lets a CLI explore. Without one, a CLI runs without its tools."""

    project: Path
    copy: Path | None  # what Confer would send of the project; None if the CLI is to change the project itself
    credential_globs: Sequence[str]  # at any depth
    private: Sequence[Path]  # Confer's own keys and stores


@dataclass(frozen=True)
class Prompt:
    """All that is sent to a model for one answer. Messages alternate, and start and end with the user's."""

    system: str
    messages: Sequence[ChatMessage]
    thinking_mode: ThinkingMode | None = None
    temperature: float | None = None
    schema: Mapping[str, Any] | None = None  # enforced where the model can; `system` describes it too
    thread: str | None = None  # lets a provider route a thread's requests to one prompt cache
    folder: Path | None = None  # where a CLI model runs
    role: str | None = None  # a CLI profile's role
    output_limit: int | None = None  # the tokens, reasoning included, that a budget allows the answer
    workspace: CliWorkspace | None = None

    @property
    def tokens(self) -> int:
        """A high estimate for its text."""
        return estimate_tokens(self.system) + sum(estimate_tokens(message.text) for message in self.messages)

    @property
    def tokens_with_images(self) -> int:
        return self.tokens + IMAGE_TOKENS * sum(len(message.images) for message in self.messages)


@dataclass(frozen=True)
class Usage:
    """The tokens and cost of a request. An unknown cost is None.

    Input includes the cached tokens, and output the reasoning tokens.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = None


def total(usages: Iterable[Usage | None]) -> Usage | None:
    """Add usages up. The cost is unknown if any part's is, and the result is None if there are none."""
    known = [usage for usage in usages if usage]
    if not known:
        return None
    costs = [usage.cost_usd for usage in known if usage.cost_usd is not None]
    return Usage(
        sum(usage.input_tokens for usage in known),
        sum(usage.output_tokens for usage in known),
        sum(usage.cached_tokens for usage in known),
        sum(usage.reasoning_tokens for usage in known),
        sum(costs) if len(costs) == len(known) else None,
    )


class Surcharge(NamedTuple):
    """Prices rise by these factors for a prompt above a size."""

    above_tokens: int
    input_factor: float
    output_factor: float


class Prices(NamedTuple):
    """A model's prices, in USD per million tokens. Cached tokens without a price of their own cost `input`."""

    input: float
    output: float
    cached: float | None = None
    cache_write: float | None = None
    long_prompt: Surcharge | None = None

    def cost(self, input_tokens: int, output_tokens: int, *, cached: int = 0, cache_written: int = 0) -> float:
        """The cost of one request in USD. `input_tokens` includes those read from and written to the cache."""
        input_cost = input_tokens * self.input
        if self.cached is not None:
            input_cost += cached * (self.cached - self.input)
        if self.cache_write is not None:
            input_cost += cache_written * (self.cache_write - self.input)
        input_factor, output_factor = self.factors(input_tokens)
        return (input_cost * input_factor + output_tokens * self.output * output_factor) / 1e6

    def factors(self, input_tokens: int) -> tuple[float, float]:
        """What the input and output prices are multiplied by for a prompt of this size."""
        if self.long_prompt and input_tokens > self.long_prompt.above_tokens:
            return self.long_prompt.input_factor, self.long_prompt.output_factor
        return 1, 1


@dataclass(frozen=True)
class Model:
    """A model at one provider."""

    provider: str
    name: str
    input_tokens: int  # how much prompt fits, with room left for the answer
    supports_images: bool = False
    image_bytes: int | None = None  # for all images together
    input_price: float | None = None  # USD per million tokens
    output_price: float | None = None
    code_generation: bool = False  # Zen's `allow_code_generation`
    runs_program: bool = False  # a CLI on this machine
    local: bool = False  # served on this machine or the user's own network
    aliases: tuple[str, ...] = ()
    context_window: int | None = None  # None if it is not known, and `input_tokens` is a guess
    score: int = 10  # Zen's `intelligence_score`; 0 for a model that only a vendor's live list knows
    fast: bool = False  # what `auto` prefers for quick questions
    successor: str | None = None  # set if it is retired
    thinking_mode: ThinkingMode | None = None  # from `model:high`; it overrides the prompt's
    caveat: str = ""  # a warning for whoever asked for it by name
    max_output_tokens: int | None = None
    cache_write_price: float | None = None
    long_prompt: Surcharge | None = None
    # Set by `auto`: the id of the model to ask if the key's plan turns out not to include this one.
    stand_in: str | None = field(default=None, compare=False)

    @property
    def id(self) -> str:
        """A name that resolves to exactly this model."""
        return f"{self.provider}/{self.name}" + (f":{self.thinking_mode}" if self.thinking_mode else "")

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        """The cost of a request in USD if nothing is cached, or None if a price is unknown."""
        if self.input_price is None or self.output_price is None:
            return None
        prices = Prices(self.input_price, self.output_price, long_prompt=self.long_prompt)
        return prices.cost(input_tokens, output_tokens)

    def highest_prices(self, input_tokens: int) -> Prices:
        """The flat prices for a prompt of this size, if all of it is written to the provider's cache."""
        input_price = max(self.input_price or 0, self.cache_write_price or 0)
        prices = Prices(input_price, self.output_price or 0, long_prompt=self.long_prompt)
        input_factor, output_factor = prices.factors(input_tokens)
        return Prices(prices.input * input_factor, prices.output * output_factor)


@dataclass(frozen=True)
class Completion:
    """A model's answer, which is never empty, with what it cost."""

    model: Model  # who answered: a fallback, perhaps
    text: str
    usage: Usage
    warnings: Sequence[str] = ()
    cut_off: bool = False
    details: Mapping[str, Any] | None = None  # for the reply's metadata
    estimated: bool = False  # some of `usage` was worked out from the text


class ProviderError(ConferError):
    """A model gave no usable answer. `usage` is what the attempt cost, if it is known to have cost anything."""

    code = "PROVIDER_ERROR"
    usage: Usage | None = None
    estimated = False
    cut_off = False  # the output limit was reached before any answer


class TransientError(ProviderError):
    """A failure that another attempt may not meet."""

    wait_seconds: float | None = None  # what the provider asked for
    is_rate_limit = False


class WindowError(ProviderError):
    """The prompt did not fit. The figures are in the provider's own tokens, where it gave them."""

    window: int | None = None
    counted: int | None = None


class MissingModelError(ProviderError):
    """The provider has no such model, or no such route."""

    of_route = False


class NeedsResponsesError(ProviderError):
    """The model is not served by Chat Completions."""


class NotInPlanError(ProviderError):
    """The key's plan, such as Gemini's free tier, does not include the model."""


@dataclass(frozen=True)
class ProviderCheck:
    """Whether a provider can be used, as `confer doctor` reports it."""

    name: str
    ok: bool
    detail: str
    fix: str = ""


@dataclass(frozen=True)
class ProviderModels:
    """The models that a provider has and its allow-list permits, strongest first."""

    provider: str
    models: Sequence[Model]
    problem: str = ""  # why the list is missing or may be out of date


class Display(Protocol):
    """Watches an answer arrive."""

    def write(self, text: str) -> None: ...

    def restart(self, reason: str) -> None:
        """Discard the text so far, since another attempt begins."""


class Listener(Display, Protocol):
    """Receives all that a provider learns as an answer arrives, so that an unfinished one is accounted for too."""

    def think(self, text: str) -> None:
        """Receive reasoning, which is billed but is no part of the answer."""

    def report(self, input_tokens: int, output_tokens: int, *, ended: bool) -> None:
        """Receive the provider's own count so far, and whether the answer has reached its end."""


# Builds the prompt for a model. It runs again for a fallback, and with a smaller `input_tokens` after an overflow.
Compose = Callable[[Model], Awaitable[Prompt]]
