"""What one model request has cost so far, over all its attempts, and how far the next attempt may go."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from foundation.text import CHARS_PER_TOKEN
from providers.types import Model, Prompt, Usage, total


class Allowance(NamedTuple):
    """What a budget grants one attempt. Both figures include reasoning."""

    model: Model  # with the prices that were held
    output_limit: int | None  # for the provider to keep to; None if the longest answer is affordable
    stop_tokens: int | None  # where Confer closes the stream, in case the provider does not


# Runs before each attempt. Returns None where no budget applies, and raises RefusedError where one forbids it.
Admit = Callable[[Model, Prompt], Awaitable[Allowance | None]]


@dataclass
class Tally:
    """The tokens of an attempt that has not reported its final usage."""

    model: Model
    prompt: Prompt
    streamed_bytes: int = 0  # of answer and reasoning
    pieces: int = 0  # each holds a token at least
    reported_input: int = 0
    reported_output: int = 0

    def add(self, text: str) -> None:
        self.streamed_bytes += len(text.encode(errors="replace"))
        self.pieces += 1

    @property
    def output_tokens(self) -> int:
        """A high estimate of the tokens written so far, or the provider's own count if that is higher."""
        return max(math.ceil(self.streamed_bytes / CHARS_PER_TOKEN), self.pieces, self.reported_output)

    def usage(self) -> Usage:
        input_tokens = self.reported_input or self.prompt.tokens_with_images
        return Usage(input_tokens, self.output_tokens, cost_usd=self.model.cost(input_tokens, self.output_tokens))


@dataclass
class Meter:
    """The running cost of one model request. It can be read at any moment, and so also after a cancellation."""

    admit: Admit | None = None
    on_rate_limit: Callable[[], None] | None = None
    billed: list[Usage] = field(default_factory=list)  # the attempts that have ended
    running: Tally | None = None

    def usage(self) -> Usage:
        """What would be billed if the request ended now."""
        return total(self._attempts()) or Usage(cost_usd=0)

    def priced_usd(self) -> float:
        """The cost of the attempts whose price is known, which counts even if another's is not."""
        return sum(usage.cost_usd or 0 for usage in self._attempts())

    def _attempts(self) -> list[Usage]:
        return [*self.billed, self.running.usage()] if self.running else self.billed
