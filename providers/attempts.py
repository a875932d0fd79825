"""The one retry layer. It accounts for every attempt, since a failed one may be billed too."""

import asyncio
import logging
import random
from dataclasses import replace

from conf import limits
from conf.errors import InputError
from conf.settings import Settings
from conf.text import estimate_tokens
from providers.base import Provider
from providers.types import (
    Completion,
    Compose,
    Listener,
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


class _Watch:
    """Passes an answer on, and ends one that never would."""

    def __init__(self, listener: Listener, deadline: asyncio.Timeout) -> None:
        self.parts: list[str] = []
        self.chars = 0
        self._listener, self._deadline = listener, deadline

    def write(self, text: str) -> None:
        self.chars += len(text)
        if self.chars <= limits.ANSWER_CHARS:
            self.parts.append(text)
            self._listener.write(text)
        elif not self._deadline.expired():
            self._deadline.reschedule(0)  # as a cancellation, which every provider must pass upstream

    def restart(self, reason: str) -> None:
        self.parts = []
        self._listener.restart(reason)


class Attempts:
    """All that is tried for one answer, on one model or several."""

    def __init__(self, settings: Settings, compose: Compose, listener: Listener) -> None:
        self._settings, self._compose, self._listener = settings, compose, listener
        self._warnings: list[str] = []
        self._billed: list[Usage] = []
        self._estimated = False
        self._partial = ""

    async def ask(self, provider: Provider, model: Model) -> Completion:
        """Retry passing failures, and refit once."""
        prompt, retries, refitted = await self._compose(model), 0, False
        deadline = asyncio.get_running_loop().time() + self._settings.answer_seconds
        while True:
            try:
                return await self._once(provider, model, prompt, deadline)
            except WindowError as error:
                if refitted or model.runs_program:
                    raise
                model, prompt = await self._refit(model, prompt, error)
                refitted = True
            except TransientError as error:
                if model.runs_program or retries == self._settings.retries:
                    raise
                await self._pause(error, retries, deadline)
                retries += 1

    def succeeded(self, completion: Completion, *notes: str) -> Completion:
        warnings = [*notes, *self._warnings, *completion.warnings]
        if self._billed:
            tokens = sum(usage.input_tokens + usage.output_tokens for usage in self._billed)
            attempts = "A failed attempt" if len(self._billed) == 1 else f"{len(self._billed)} failed attempts"
            warnings.append(f"{attempts} may have been billed too: about {tokens:,} tokens, included in `usage`.")
        usage = total([*self._billed, completion.usage]) if self._billed else None
        estimated = self._estimated or completion.estimated
        return replace(completion, usage=usage or completion.usage, warnings=warnings, estimated=estimated)

    def failed(self, error: ProviderError) -> ProviderError:
        """The error with every attempt's cost. The listener is left with the most text that any attempt gave."""
        if self._partial:
            self._listener.restart(str(error))
            self._listener.write(self._partial)
        error.usage, error.estimated = total(self._billed), self._estimated
        return error

    async def _once(self, provider: Provider, model: Model, prompt: Prompt, deadline: float) -> Completion:
        if model.thinking_mode:
            prompt = replace(prompt, thinking_mode=model.thinking_mode)
        limit = asyncio.timeout_at(deadline)
        watch = _Watch(self._listener, limit)
        try:
            async with limit:
                completion = await provider.stream(model, prompt, watch)
            if watch.chars <= limits.ANSWER_CHARS:
                return completion
            error = self._endless(model, watch)
        except TimeoutError:
            error = self._endless(model, watch)
        except ProviderError as raised:
            error = raised
        text = "".join(watch.parts)
        if text and not error.usage:
            tokens = prompt.tokens, estimate_tokens(text)
            error.usage, error.estimated = Usage(*tokens, cost_usd=model.cost(*tokens)), True
        if error.usage:
            self._billed.append(error.usage)
            self._estimated |= error.estimated
        self._partial = max(self._partial, text, key=len)
        log.info("attempt failed", extra={"fields": {"model": model.id, "kind": type(error).__name__}})
        raise error

    def _endless(self, model: Model, watch: _Watch) -> ProviderError:
        if watch.chars > limits.ANSWER_CHARS:
            return ProviderError(f"{model.id} was stopped after {limits.ANSWER_CHARS:,} characters. Ask for less.")
        return ProviderError(
            f"{model.id} had not finished after {self._settings.answer_seconds:g} s, and was stopped. "
            "Ask for less, or raise CONFER_ANSWER_SECONDS."
        )

    async def _pause(self, error: TransientError, retries: int, deadline: float) -> None:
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
        room, sent = (error.window or 0) * 3 // 4, prompt.tokens
        prose = estimate_tokens(prompt.system)
        if room > prose and error.counted and error.counted > sent:
            # The provider's tokens are smaller than ours. That comes from the material, not the system prompt.
            room = prose + (room - prose) * (sent - prose) // (error.counted - prose)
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
