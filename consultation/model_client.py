"""One model call: held against the budget, answered from the cache if allowed, and recorded whatever happens."""

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from accounting.runs import ModelCall
from conf.settings import ThinkingMode
from consultation import cache, holds
from conversation.fitting import fit
from conversation.history import View, to_messages
from conversation.turns import Turn
from foundation.errors import ConferError
from foundation.text import estimate_tokens, well_formed
from providers.meter import Allowance, Meter
from providers.types import Completion, Model, Prompt, ProviderError
from tools.call import Call

# Builds the prompt for a model, and notes in the record how it was built.
Draft = Callable[[Model, ModelCall], Awaitable[Prompt]]


async def ask(
    call: Call,
    label: str,
    model: Model,
    draft: Draft,
    *,
    purpose: str = "answer",
    reserved: holds.Reservation | None = None,
) -> Completion:
    """Get one answer. `reserved` is this request's part of a panel's hold; otherwise it takes a hold of its own."""
    record = ModelCall(label, model.name, model.provider, purpose)
    asked = model
    prompt = await draft(model, record)
    reservation = reserved if reserved and not reserved.settled else (await holds.reserve(call, [(model, prompt)]))[0]

    async def compose(candidate: Model) -> Prompt:
        """For a fallback, or for the same model with a smaller window."""
        nonlocal asked, prompt
        if candidate != asked:
            prompt = await draft(candidate, record)
            asked = candidate
            record.model, record.provider = asked.name, asked.provider
        return prompt

    async def admit(candidate: Model, composed: Prompt) -> Allowance | None:
        return await holds.admit(call, reservation, meter.priced_usd(), candidate, composed)

    meter = record.meter = Meter(admit if call.services.budget.applies(call.caller) else None)
    stream = call.progress.stream(label)
    call.run.calls.append(record)
    try:
        if completion := await cache.recall(call, model, prompt):
            record.outcome, call.metadata["cached"] = "cached", True
        else:
            models = call.services.models
            completion = await models.complete(model, compose, stream, programs=call.may_run_programs, meter=meter)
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
        record.model, record.provider = asked.name, asked.provider
        record.seconds, record.answer = time.time() - record.started_at, stream.text
        record.meter, record.priced_usd = None, meter.priced_usd()
        if record.usage is None and (meter.billed or meter.running):  # it is billed, but its usage never arrives
            record.usage, record.estimated = meter.usage(), True
        holds.settle(call, reservation, record.priced_usd)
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
