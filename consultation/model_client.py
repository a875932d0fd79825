"""One request to a model: held against the budget, answered from the cache if allowed, and logged whatever happens."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from accounting.runs import ModelCall
from consultation.cache import AnswerCache
from consultation.drafts import Draft
from consultation.holds import Holds, Reservation
from consultation.log import CallLog
from consultation.question import Asker
from consultation.resources import Resources
from foundation.errors import ConferError
from foundation.redaction import redact
from foundation.text import well_formed
from providers.meter import Allowance, Meter
from providers.types import Completion, Model, Prompt, ProviderError

# Builds the prompt anew for a fallback, or for the same model with a smaller window.
Redraft = Callable[[Model], Awaitable[Draft]]


class ModelClient:
    """Sends prompts for one caller. Requests share nothing but the log, so any number may run at once."""

    def __init__(
        self, asker: Asker, resources: Resources, log: CallLog, on_rate_limit: Callable[[], None] | None = None
    ) -> None:
        self.resources = resources
        self.log = log
        self._asker = asker
        self._on_rate_limit = on_rate_limit
        self._cache = AnswerCache(resources.store, resources.settings.cache_seconds, asker.caller)
        self._holds = Holds(resources, asker.caller, log.run)

    async def reserve(self, drafts: Sequence[Draft]) -> list[Reservation]:
        """Hold money for all these requests, or refuse them all. Free and cached ones hold nothing."""
        reservations = [Reservation() for _ in drafts]
        if self._holds.apply:
            pairs = zip(reservations, drafts, strict=True)
            paid = [(each, draft) for each, draft in pairs if not await self._cache.recall(draft.model, draft.prompt)]
            await self._holds.grant([(each, draft.model, draft.prompt) for each, draft in paid])
        return reservations

    async def ask(
        self,
        label: str,
        draft: Draft,
        redraft: Redraft,
        *,
        purpose: str = "answer",
        reservation: Reservation | None = None,
    ) -> Completion:
        """Get one answer. `reservation` is this request's part of a panel's hold; otherwise it takes its own."""
        held = reservation or (await self.reserve([draft]))[0]
        record = ModelCall(label, draft.model.name, draft.model.provider, purpose)
        _note_prompt(record, draft)

        async def compose(model: Model) -> Prompt:
            nonlocal draft
            if model != draft.model:
                draft = await redraft(model)
                _note_prompt(record, draft)
            return draft.prompt

        async def admit(model: Model, prompt: Prompt) -> Allowance | None:
            return await self._holds.admit(held, meter.priced_usd(), model, prompt)

        meter = record.meter = Meter(admit if self._holds.apply else None, self._on_rate_limit)
        stream = self.log.progress.stream(label)
        self.log.run.calls.append(record)
        try:
            cached = await self._cache.recall(draft.model, draft.prompt)
            if cached:
                completion, record.first_usd, record.first_seconds = cached
                record.outcome = "cached"
                self.log.add_metadata({"cached": True})
            else:
                programs = self._asker.may_run_programs
                given = await self.resources.models.complete(
                    draft.model, compose, stream, programs=programs, meter=meter
                )
                completion = replace(given, text=well_formed(given.text))
                record.outcome = "ok"
            _note_answer(record, completion)
            stream.finish(completion.text)
        except ConferError as error:
            _note_failure(record, error)
            stream.fail(redact(str(error), self.resources.secrets)[0])
            raise
        finally:
            _note_end(record, meter, stream.text)
            self._holds.settle(held, record.priced_usd)
        for warning in completion.warnings:
            self.log.warn(warning)
        if record.outcome == "ok":
            await self._cache.remember(draft.prompt, completion, record.seconds)
        return completion


def _note_prompt(record: ModelCall, draft: Draft) -> None:
    """Note what is needed to show the exact prompt later."""
    record.model = draft.model.name
    record.provider = draft.model.provider
    record.system = draft.prompt.system
    record.question = draft.fitted.question
    if draft.last_turn is not None:
        record.view = draft.fitted.view
        record.until = draft.last_turn


def _note_answer(record: ModelCall, completion: Completion) -> None:
    record.model = completion.model.name
    record.provider = completion.model.provider
    record.usage = completion.usage
    record.estimated = completion.estimated


def _note_failure(record: ModelCall, error: ConferError) -> None:
    record.outcome = "error"
    record.error = str(error)
    if isinstance(error, ProviderError):
        record.usage = error.usage
        record.estimated = error.estimated


def _note_end(record: ModelCall, meter: Meter, text: str) -> None:
    record.seconds = time.time() - record.started_at
    record.answer = text
    record.meter = None
    record.priced_usd = meter.priced_usd()
    if record.usage is None and (meter.billed or meter.running):  # it is billed, but its usage never arrives
        record.usage = meter.usage()
        record.estimated = True
