"""One model call: held against the budget, answered from the cache if allowed, and recorded whatever happens."""

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from conf.errors import ConferError
from conf.settings import ThinkingMode
from conf.text import estimate_tokens, well_formed
from conversation.fitting import fit
from conversation.history import View, to_messages
from conversation.runs import ModelCall
from conversation.turns import Turn
from providers.types import Completion, Model, Prompt, ProviderError, Usage
from tools.call import Call
from tools.consultation import cache
from tools.consultation.costs import hold, prompt_tokens

# Builds the prompt for a model, and notes in the record how it was built.
Draft = Callable[[Model, ModelCall], Awaitable[Prompt]]


async def ask(call: Call, label: str, model: Model, draft: Draft, *, purpose: str = "answer") -> Completion:
    record = ModelCall(label, model.name, model.provider, purpose)
    asked, prompt = model, await draft(model, record)
    await hold(call, {label: (model, prompt)})

    async def compose(candidate: Model) -> Prompt:
        """For a fallback, or for the same model with a smaller window."""
        nonlocal asked, prompt
        if candidate != asked:
            redrafted = await draft(candidate, record)
            await hold(call, {label: (candidate, redrafted)})
            asked, prompt = candidate, redrafted
        return prompt

    def so_far() -> Usage:
        tokens = prompt_tokens(prompt), estimate_tokens(stream.text)
        return Usage(*tokens, cost_usd=asked.cost(*tokens))

    stream, record.so_far = call.progress.stream(label), so_far
    call.run.calls.append(record)
    try:
        if completion := await cache.recall(call, model, prompt):
            record.outcome, call.metadata["cached"] = "cached", True
        else:
            completion = await call.services.models.complete(model, compose, stream, programs=call.may_run_programs)
            record.outcome, completion = "ok", replace(completion, text=well_formed(completion.text))
        asked, record.usage, record.estimated = completion.model, completion.usage, completion.estimated
        stream.parts, stream.state = [completion.text], "done"
    except ConferError as error:
        record.outcome, record.error = "error", str(error)
        if isinstance(error, ProviderError):
            record.usage, record.estimated = error.usage, error.estimated
        stream.state, stream.note = "failed", str(error)
        raise
    finally:
        record.model, record.provider, record.so_far = asked.name, asked.provider, None
        record.seconds, record.answer = time.time() - record.started_at, stream.text
        if label in call.held_usd:
            call.held_usd[label] = 0  # from here on the record's cost counts instead
        if record.outcome == "cancelled":  # it is billed, but its usage never arrives
            record.usage, record.estimated = so_far(), True
    for warning in completion.warnings:
        call.warn(warning)
    if record.outcome == "ok":
        await cache.remember(call, prompt, completion)
    return completion


async def ask_aside(
    call: Call,
    label: str,
    model: Model,
    system: str,
    question: Turn,
    *,
    purpose: str,
    thinking_mode: ThinkingMode | None = None,
    schema: Mapping[str, Any] | None = None,
) -> Completion:
    """A question that stands apart from the thread, such as a judge's. Excerpts that do not fit are left out."""

    async def draft(candidate: Model, record: ModelCall) -> Prompt:
        view = View(images=candidate.supports_images)
        fitted = fit([], question, view, candidate.input_tokens - estimate_tokens(system))
        if fitted.too_large:
            call.warn(f"{label} had no room for {', '.join(excerpt.label for excerpt in fitted.too_large[:5])}.")
        record.system, record.question = system, fitted.question
        return Prompt(system, to_messages(fitted.turns), thinking_mode, schema=schema)

    return await ask(call, label, model, draft, purpose=purpose)
