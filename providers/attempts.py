"""Retries a failed request, and accounts for every attempt, since a failed one may be billed too.

Only this module waits and tries again; the SDKs' own retries are off. After it gives up, `Registry.complete` goes on to
the fallback models. Within one attempt, the HTTP provider sends a corrected request if the server turned the first away
before any answer: without a rejected parameter or with a lower output limit (`http/send.py`), by the other of OpenAI's
two formats (`http/provider.py`), or to the base URL with or without /v1 (`http/connection.py`).
"""

import asyncio
import logging
import math
import random
from dataclasses import replace

from conf import limits
from conf.settings import Settings
from foundation.errors import InputError, RefusedError
from foundation.text import estimate_tokens
from providers.base import Provider
from providers.meter import Allowance, Meter, Tally
from providers.reasoning import without_reasoning
from providers.types import (
    Completion,
    Compose,
    Display,
    Model,
    Prompt,
    ProviderError,
    TransientError,
    Usage,
    WindowError,
    total,
)

log = logging.getLogger("confer.providers")

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30
_LONGEST_WAIT_SECONDS = 120  # of those that a provider asks for
# Confer counts tokens high, so a provider that keeps to its limit may seem to pass it. Its last words get a moment.
_GRACE_SECONDS = 0.02
_GRACE_FACTOR = 1.75
_USAGE_SECONDS = 1


class _AnswerGuard:
    """Passes an answer on and counts it. Ends one that never would, or that outruns its budget."""

    def __init__(self, listener: Display, deadline: asyncio.Timeout, tally: Tally, stop_tokens: int | None) -> None:
        self.parts: list[str] = []
        self.chars = 0
        self._over_since: float | None = None  # when the answer passed its budget
        self._listener = listener
        self._deadline = deadline
        self._stop_at = math.inf  # once an answer has ended over its budget
        self._tally = tally
        self._stop_tokens = stop_tokens

    @property
    def over_budget(self) -> bool:
        return self._over_since is not None

    def write(self, text: str) -> None:
        self.chars += len(text)
        if self.chars <= limits.ANSWER_CHARS:
            self.parts.append(text)
            self._listener.write(text)
        else:
            self._stop_in(0)
        self._tally.add(text)
        self._enforce_budget()

    def think(self, text: str) -> None:
        self._tally.add(text)
        self._enforce_budget()

    def report(self, input_tokens: int, output_tokens: int, *, ended: bool) -> None:
        has_grown = output_tokens > self._tally.output_tokens
        self._tally.reported_input = input_tokens
        self._tally.reported_output = output_tokens
        if has_grown and not ended:
            self._enforce_budget()
        elif ended and self.over_budget and not self._deadline.expired():
            # It is whole and paid for, so let its usage arrive.
            self._stop_at = min(self._stop_at, asyncio.get_running_loop().time() + _USAGE_SECONDS)
            self._deadline.reschedule(self._stop_at)

    def restart(self, reason: str) -> None:
        self.parts = []
        self._listener.restart(reason)

    def _enforce_budget(self) -> None:
        """Stop an answer that goes on past its budget. One that falls silent there may be about to end."""
        if self._stop_tokens is None or self._tally.output_tokens <= self._stop_tokens:
            return
        now = asyncio.get_running_loop().time()
        self._over_since = self._over_since or now
        goes_on = now > self._over_since + _GRACE_SECONDS
        far_over = self._tally.output_tokens > self._stop_tokens * _GRACE_FACTOR
        self._stop_in(0 if goes_on or far_over else _USAGE_SECONDS)

    def _stop_in(self, seconds: float) -> None:
        """End the attempt by a cancellation, which every provider must pass upstream."""
        when = asyncio.get_running_loop().time() + seconds
        if not self._deadline.expired() and when < (self._deadline.when() or when):
            self._deadline.reschedule(when)


class Attempts:
    """Makes the attempts at one answer, on one model or several, and adds up what they cost."""

    def __init__(self, settings: Settings, compose: Compose, listener: Display, meter: Meter) -> None:
        self._settings = settings
        self._compose = compose
        self._listener = listener
        self._meter = meter
        self._warnings: list[str] = []
        self._estimated = False
        self._partial = ""

    async def ask(self, provider: Provider, model: Model) -> Completion:
        """Get an answer from one model. Transient failures are retried, and an overflow is refitted once."""
        prompt = await self._compose(model)
        allowance = await self._admit(model, prompt)
        deadline = asyncio.get_running_loop().time() + self._settings.answer_seconds
        retries = 0
        refitted = False
        while True:
            failure: ProviderError
            try:
                return await self._attempt(provider, model, prompt, deadline, allowance)
            except WindowError as error:
                if refitted or model.runs_program:
                    raise
                model, prompt = await self._refit(model, prompt, error)
                refitted = True
                failure = error
            except TransientError as error:
                if error.is_rate_limit and self._meter.on_rate_limit:
                    self._meter.on_rate_limit()
                if model.runs_program or retries == self._settings.retries:
                    raise
                await self._pause(error, retries, deadline)
                retries += 1
                failure = error
            try:
                allowance = await self._admit(model, prompt)
            except RefusedError as denied:
                raise ProviderError(f"{failure} It was not tried again: {denied}", code=denied.code) from denied

    def succeeded(self, completion: Completion, *notes: str) -> Completion:
        """The completion with every attempt's cost."""
        warnings = [*notes, *self._warnings, *completion.warnings]
        failed = self._meter.billed[:-1]
        if failed:
            tokens = sum(usage.input_tokens + usage.output_tokens for usage in failed)
            attempts = "A failed attempt" if len(failed) == 1 else f"{len(failed)} failed attempts"
            warnings.append(f"{attempts} may have been billed too: about {tokens:,} tokens, included in `usage`.")
        estimated = self._estimated or completion.estimated
        return replace(completion, usage=self._meter.usage(), warnings=warnings, estimated=estimated)

    def failed(self, error: ProviderError) -> ProviderError:
        """The error with every attempt's cost. The listener is left with the most text that any attempt gave."""
        if self._partial:
            self._listener.restart(str(error))
            self._listener.write(self._partial)
        error.usage = total(self._meter.billed)
        error.estimated = self._estimated
        return error

    async def _admit(self, model: Model, prompt: Prompt) -> Allowance:
        allowance = await self._meter.admit(model, prompt) if self._meter.admit else None
        return allowance or Allowance(model, None, None)

    async def _attempt(
        self, provider: Provider, model: Model, prompt: Prompt, deadline: float, allowance: Allowance
    ) -> Completion:
        """Make one attempt within the deadline and the allowance, and bill it whether or not it succeeds."""
        if model.thinking_mode or allowance.output_limit:
            mode = model.thinking_mode or prompt.thinking_mode
            prompt = replace(prompt, thinking_mode=mode, output_limit=allowance.output_limit)
        tally = Tally(allowance.model, prompt)
        self._meter.running = tally
        limit = asyncio.timeout_at(deadline)
        guard = _AnswerGuard(self._listener, limit, tally, allowance.stop_tokens)
        try:
            async with limit:
                completion = await provider.stream(model, prompt, guard)
            if guard.chars <= limits.ANSWER_CHARS:
                return self._accept(completion, allowance, limited=bool(completion.cut_off and allowance.output_limit))
            error = self._stopped_error(model, guard)
        except TimeoutError:
            answer = without_reasoning("".join(guard.parts))
            if guard.over_budget and answer.strip():
                cut = Completion(model, answer, tally.usage(), cut_off=True, estimated=True)
                return self._accept(cut, allowance, limited=True)
            error = _budget_spent_thinking(allowance) if guard.over_budget else self._stopped_error(model, guard)
            error.usage = tally.usage()
            error.estimated = True
        except ProviderError as raised:
            error = _budget_spent_thinking(allowance) if raised.cut_off and allowance.output_limit else raised
            error.usage = raised.usage
            error.estimated = raised.estimated
        if tally.output_tokens and not error.usage:
            error.usage = tally.usage()
            error.estimated = True
        self._meter.running = None
        if error.usage:
            self._meter.billed.append(_with_cost(error.usage, allowance.model))
            self._estimated |= error.estimated
        self._partial = max(self._partial, "".join(guard.parts), key=len)
        log.info("attempt failed", extra={"fields": {"model": model.id, "kind": type(error).__name__}})
        raise error

    def _accept(self, completion: Completion, allowance: Allowance, *, limited: bool) -> Completion:
        self._meter.running = None
        self._meter.billed.append(_with_cost(completion.usage, allowance.model))
        if limited:
            self._warnings.append(f"The answer was cut off by the daily budget, {_limit_and_remedy(allowance)}")
        return completion

    def _stopped_error(self, model: Model, guard: _AnswerGuard) -> ProviderError:
        if guard.chars > limits.ANSWER_CHARS:
            return ProviderError(f"{model.id} was stopped after {limits.ANSWER_CHARS:,} characters. Ask for less.")
        return ProviderError(
            f"{model.id} had not finished after {self._settings.answer_seconds:g} s, and was stopped. "
            "Ask for less, or raise CONFER_ANSWER_SECONDS."
        )

    async def _pause(self, error: TransientError, retries: int, deadline: float) -> None:
        """Wait before a retry, for as long as the provider asks or else by backoff. Raises if that is too long."""
        asked = error.wait_seconds
        if asked is not None and not asked <= _LONGEST_WAIT_SECONDS:
            raise ProviderError(f"{error} It asked for a wait of {asked:.0f} s, too long to hold the call.") from error
        backoff = min(_FIRST_PAUSE_SECONDS * 2 ** min(retries, 10), _LONGEST_PAUSE_SECONDS)
        seconds = random.uniform(backoff / 2, backoff) if asked is None else max(asked, 0) * random.uniform(1, 1.1)
        if asyncio.get_running_loop().time() + seconds >= deadline:
            raise error
        self._listener.restart(f"retrying in {seconds:.1f} s: {error}")
        await asyncio.sleep(seconds)

    async def _refit(self, model: Model, prompt: Prompt, error: WindowError) -> tuple[Model, Prompt]:
        """Build the prompt again for the smaller window that an overflow revealed."""
        room = (error.window or 0) * 3 // 4
        sent = prompt.tokens
        system_tokens = estimate_tokens(prompt.system)
        if room > system_tokens and error.counted and error.counted > sent:
            # The provider's tokens are smaller than ours. That comes from the material, not the system prompt.
            room = system_tokens + (room - system_tokens) * (sent - system_tokens) // (error.counted - system_tokens)
        if not 0 < room < sent:
            room = sent // 2
        smaller = replace(model, input_tokens=room, context_window=error.window or model.context_window)
        try:
            refitted = await self._compose(smaller)
        except InputError as unfit:
            raise ProviderError(f"{error} {unfit}") from unfit
        if refitted.tokens >= sent:
            raise error
        self._listener.restart("refitting the prompt")
        self._warnings.append(f"The prompt overflowed the window of {model.name}, and was refitted to {room:,} tokens.")
        return smaller, refitted


def _with_cost(usage: Usage, model: Model) -> Usage:
    """Fill in a missing cost from the model's prices. A plugin may give prices and tokens, but no cost."""
    if usage.cost_usd is not None:
        return usage
    return replace(usage, cost_usd=model.cost(usage.input_tokens, usage.output_tokens))


def _budget_spent_thinking(allowance: Allowance) -> ProviderError:
    cause = f"The model was still thinking when it was cut off by the daily budget, {_limit_and_remedy(allowance)}"
    return ProviderError(cause, code="BUDGET_EXCEEDED")


def _limit_and_remedy(allowance: Allowance) -> str:
    return (
        f"which allowed {allowance.model.name} about {allowance.stop_tokens:,} tokens, thinking included. "
        "Raise the budget, lower thinking_mode, or make fewer calls at once."
    )
