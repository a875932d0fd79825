"""What requests to models are likely to cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from providers.types import Model, Prompt

# What an answer is assumed to take, thinking included, until it is known.
_OUTPUT_TOKENS = {"minimal": 1500, "low": 2500, None: 4000, "medium": 4000, "high": 8000, "max": 24000}


def usual_output_tokens(model: Model, prompt: Prompt) -> int:
    return _OUTPUT_TOKENS[model.thinking_mode or prompt.thinking_mode]  # a model's own mode overrides the call's


@dataclass(frozen=True)
class RequestEstimate:
    """The likely size and cost of one request."""

    label: str
    provider: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None  # None if the price is unknown

    @classmethod
    def of(cls, label: str, model: Model, prompt: Prompt, most_input: int | None = None) -> Self:
        """The estimate for a prompt, or for one like it that is cut to `most_input` tokens."""
        input_tokens = min(prompt.tokens_with_images, most_input or prompt.tokens_with_images)
        output_tokens = usual_output_tokens(model, prompt)
        usd = model.cost(input_tokens, output_tokens)
        return cls(label, model.provider, input_tokens, output_tokens, None if usd is None else round(usd, 6))


@dataclass(frozen=True)
class Estimate:
    """The likely size and cost of asking a whole panel."""

    requests: Sequence[RequestEstimate]

    @property
    def cost_usd(self) -> float | None:
        """The sum; None if any price is unknown."""
        known = [request.cost_usd for request in self.requests if request.cost_usd is not None]
        return round(sum(known), 6) if len(known) == len(self.requests) else None

    def to_json(self) -> dict[str, Any]:
        models = [
            {"model": each.label, "provider": each.provider}
            | _figures(each.input_tokens, each.output_tokens, each.cost_usd)
            for each in self.requests
        ]
        input_tokens = sum(request.input_tokens for request in self.requests)
        output_tokens = sum(request.output_tokens for request in self.requests)
        return _figures(input_tokens, output_tokens, self.cost_usd) | {"models": models}


def _figures(input_tokens: int, output_tokens: int, cost_usd: float | None) -> dict[str, Any]:
    tokens = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    return tokens if cost_usd is None else tokens | {"cost_usd": cost_usd}
