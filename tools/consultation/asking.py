"""One model call: held against the budget, answered from the cache if allowed, and recorded whatever happens."""

import hashlib
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from conf.errors import ConferError
from conf.settings import ThinkingMode
from conf.text import estimate_tokens, well_formed
from conversation.fitting import fit
from conversation.history import IMAGE_TOKENS, View, to_messages
from conversation.runs import ModelCall
from conversation.turns import Turn
from providers.types import Completion, Model, Prompt, ProviderError, Usage
from storage.base import StoreError
from tools.call import Call

# What an answer is assumed to take, thinking included, until it is known.
_OUTPUT_TOKENS = {"minimal": 1500, "low": 2500, None: 4000, "medium": 4000, "high": 8000, "max": 24000}

# Builds the prompt for a model, and notes in the record how it was built.
Draft = Callable[[Model, ModelCall], Awaitable[Prompt]]


def expected_output(thinking_mode: ThinkingMode | None) -> int:
    return _OUTPUT_TOKENS[thinking_mode]


def prompt_tokens(prompt: Prompt) -> int:
    return prompt.tokens + IMAGE_TOKENS * sum(len(message.images) for message in prompt.messages)


async def hold(call: Call, prompts: Mapping[str, tuple[Model, Prompt]]) -> None:
    """Hold the likely cost of these calls, keyed by label, against the daily budget: all of them, or none."""
    if not call.services.budget.applies(call.caller):
        return
    wanted = {}
    for label, (model, prompt) in prompts.items():
        usd = model.cost(prompt_tokens(prompt), expected_output(prompt.thinking_mode))
        if usd is None:
            call.warn(f"The price of {model.name} is unknown, so the daily budget cannot count it beforehand.")
        if usd != 0 and (usd or 0) > call.held_usd.get(label, -1) and not await _cached(call, model, prompt):
            wanted[label] = usd or 0
    if wanted:
        spent = sum(record.usage.cost_usd or 0 for record in call.run.calls if record.usage)
        call.held_usd |= wanted
        try:
            await call.services.budget.hold(call.run.id, call.caller, spent + sum(call.held_usd.values()))
        except ConferError:
            call.held_usd |= dict.fromkeys(wanted, 0)
            raise


async def ask(
    call: Call, label: str, model: Model, draft: Draft, *, purpose: str = "answer", fallback: bool = True
) -> Completion:
    record = ModelCall(label, model.name, model.provider, purpose)
    prompt = await draft(model, record)
    await hold(call, {label: (model, prompt)})
    first = prompt

    async def compose(candidate: Model) -> Prompt:
        nonlocal prompt
        if candidate != model or prompt is not first:
            prompt = await draft(candidate, record)
            await hold(call, {label: (candidate, prompt)})
        return prompt

    stream = call.progress.stream(label)
    call.run.calls.append(record)
    try:
        if completion := await _cached(call, model, prompt):
            record.outcome = "cached"
            call.metadata["cached"] = True
        else:
            models, programs = call.services.models, call.may_run_programs
            completion = await models.complete(model, compose, stream, fallback=fallback, programs=programs)
            completion = replace(completion, text=well_formed(completion.text))
            record.outcome = "ok"
        model, record.usage, record.estimated = completion.model, completion.usage, completion.estimated
        stream.parts, stream.state = [completion.text], "done"
    except ConferError as error:
        record.outcome, record.error = "error", str(error)
        if isinstance(error, ProviderError):
            record.usage, record.estimated = error.usage, error.estimated
        stream.state, stream.note = "failed", str(error)
        raise
    finally:
        record.model, record.provider = model.name, model.provider
        record.seconds, record.answer = time.time() - record.started_at, stream.text
        if call.held_usd:
            call.held_usd[label] = 0
        if record.usage is None and record.outcome == "cancelled":
            # A stream that was cancelled is billed, but its usage never arrives.
            tokens = prompt_tokens(prompt), estimate_tokens(record.answer)
            record.usage, record.estimated = Usage(*tokens, cost_usd=model.cost(*tokens)), True
    for warning in completion.warnings:
        call.warn(warning)
    if record.outcome == "ok" and call.settings.cache_seconds and not (completion.cut_off or model.runs_program):
        with suppress(StoreError):
            answer = {"text": completion.text, "at": time.time()}
            await call.services.store.put(_cache_key(call, model, prompt), answer, ttl=call.settings.cache_seconds)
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


def _cache_key(call: Call, model: Model, prompt: Prompt) -> str:
    owner = call.caller.name if call.caller.remote else ""
    asked = [owner, model.id, prompt.system, prompt.messages, prompt.thinking_mode, prompt.temperature, prompt.schema]
    return "answer/" + hashlib.sha256(json.dumps(asked).encode()).hexdigest()


async def _cached(call: Call, model: Model, prompt: Prompt) -> Completion | None:
    if not call.settings.cache_seconds:
        return None
    try:
        record = await call.services.store.get(_cache_key(call, model, prompt))
    except StoreError:
        return None
    if record is None or (age := time.time() - record.value["at"]) > call.settings.cache_seconds:
        return None
    warning = f"This is a cached answer that {model.name} gave {age:.0f} s ago (CONFER_CACHE_SECONDS); it cost nothing."
    return Completion(model, record.value["text"], Usage(cost_usd=0), [warning])
