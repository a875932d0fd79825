"""What goes to a model and what comes back, whatever the wire format."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from conf.errors import ConferError
from conf.settings import ThinkingMode


class Category(Enum):
    """What `auto` should pick a model for."""

    FAST = "fast"
    REASONING = "reasoning"


class Image(NamedTuple):
    media_type: str
    base64: str

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class Message(NamedTuple):
    role: Literal["user", "assistant"]
    text: str
    images: Sequence[Image] = ()


@dataclass(frozen=True)
class Prompt:
    """Messages alternate, and start and end with the user's."""

    system: str
    messages: Sequence[Message]
    thinking_mode: ThinkingMode | None = None
    temperature: float | None = None
    schema: Mapping[str, Any] | None = None  # enforced where the model can; `system` describes it too
    thread: str | None = None  # lets a provider route a thread's requests to one prompt cache
    folder: Path | None = None  # where a CLI model runs
    role: str | None = None  # a CLI profile's role


@dataclass(frozen=True)
class Usage:
    """Input includes the cached tokens, and output the reasoning tokens. An unknown cost is None."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = None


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
    aliases: tuple[str, ...] = ()
    context_window: int | None = None  # None if it is not known, and `input_tokens` is a guess
    score: int = 10  # Zen's `intelligence_score`; 0 for a model that only a vendor's live list knows
    fast: bool = False  # what `auto` prefers for quick questions
    thinking_mode: ThinkingMode | None = None  # from `model:high`; it overrides the prompt's

    @property
    def id(self) -> str:
        """A name that resolves to exactly this model."""
        return f"{self.provider}/{self.name}" + (f":{self.thinking_mode}" if self.thinking_mode else "")

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        if self.input_price is None or self.output_price is None:
            return None
        return (input_tokens * self.input_price + output_tokens * self.output_price) / 1e6


@dataclass(frozen=True)
class Completion:
    """An answer that is not empty."""

    model: Model  # who answered: a fallback, perhaps
    text: str
    usage: Usage
    warnings: Sequence[str] = ()
    cut_off: bool = False
    details: Mapping[str, Any] | None = None  # for the reply's metadata


class ProviderError(ConferError):
    """A model gave no usable answer. `usage` is what the attempt cost, if it is known to have cost anything."""

    code = "PROVIDER_ERROR"
    usage: Usage | None = None


class TransientError(ProviderError):
    """A failure that another attempt may not meet."""

    wait_seconds: float | None = None  # what the provider asked for


class WindowError(ProviderError):
    """The prompt did not fit. The figures are in the provider's own tokens, where it gave them."""

    window: int | None = None
    counted: int | None = None


@dataclass(frozen=True)
class ProviderCheck:
    name: str
    ok: bool
    detail: str
    fix: str = ""


@dataclass(frozen=True)
class Offer:
    """The models that a provider has and its allow-list permits, strongest first."""

    provider: str
    models: Sequence[Model]
    problem: str = ""  # why the list is missing or may be out of date


class Listener(Protocol):
    """Watches an answer arrive."""

    def write(self, text: str) -> None: ...

    def restart(self, reason: str) -> None:
        """Another attempt begins, so the text so far is void."""


# Builds the prompt for a model. It runs again for a fallback, and with a smaller `input_tokens` after an overflow.
Compose = Callable[[Model], Awaitable[Prompt]]
