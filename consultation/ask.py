"""The ask stage: every member of the panel at once, each with its own rounds of asking for more code."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from consultation.code_requests import fetch_requested, requested_files
from consultation.context_report import context_report
from consultation.drafts import Draft, PreparedQuestion, SoFar, draft_prompt
from consultation.holds import Reservation
from consultation.log import CallLog
from consultation.model_client import ModelClient
from consultation.panel import Panelist
from consultation.plan import Plan, describe_failures
from consultation.record import record_result
from consultation.resources import Resources
from consultation.result import Answer, PanelResult
from consultation.summarising import Summariser
from conversation.history import View
from conversation.summary import Summary
from conversation.turns import Round
from foundation.errors import ConferError, unexpected
from foundation.text import estimate_tokens
from providers.types import Model, ProviderError
from workspace.context import Context

logger = logging.getLogger("confer.calls")

_NOTE_TOKENS = 400  # for the words that come with requested code


class AskHooks(NamedTuple):
    """What a caller that asks several questions at once needs to hear of before an answer is returned."""

    on_cancel: Callable[[PanelResult], None] | None = None  # is given what had arrived, which is then not recorded
    on_rate_limit: Callable[[], None] | None = None


class PanelistRun:
    """One member's requests. Its state can be read however it ends, so a cancellation hides nothing that went out."""

    def __init__(
        self, prepared: PreparedQuestion, panelist: Panelist, draft: Draft, client: ModelClient, summariser: Summariser
    ) -> None:
        self.panelist = panelist
        self.draft = draft  # the latest prompt; a fallback's, if one took over
        self.answer: Answer | None = None
        self.supplied = Context()  # what became of its requests for code
        self._prepared = prepared
        self._label = prepared.label_for(panelist.label)
        self._client = client
        self._summariser = summariser
        self._rounds: list[Round] = []

    async def summarise(self) -> None:
        """Have the summary written that the first prompt kept room for, if it did."""
        self.draft = await self._summariser.complete(self.draft, partial(self._fit, self.draft.model, None))

    async def run(self, reservation: Reservation) -> None:
        """Ask, and ask again with more code for as long as the model wants some and may have it."""
        answer = await self._ask(reservation)
        while tokens := self._room_for_more(answer):
            try:
                await self._supply(answer, tokens)
                answer = await self._ask()
            except ConferError as error:
                self._client.log.warn(f"{answer.label} asked for more code, but could not be asked again: {error}")
                if not isinstance(error, ProviderError):  # it was refused here, so that code never left
                    self.draft = answer.draft
                break
        self.answer = answer

    async def _ask(self, reservation: Reservation | None = None) -> Answer:
        question = self._prepared.question
        completion = await self._client.ask(
            self._label, self.draft, self._redraft, purpose=question.purpose, reservation=reservation
        )
        read_requests = question.read_requests or requested_files
        return Answer(self.panelist, completion, self.draft, read_requests(completion.text))

    async def _redraft(self, model: Model) -> Draft:
        refit = partial(self._fit, model, self.draft.fitted.view if model == self.draft.model else None)
        self.draft = await self._summariser.complete(await refit(()), refit)
        return self.draft

    async def _fit(self, model: Model, view: View | None, summaries: Sequence[Summary]) -> Draft:
        so_far = SoFar(tuple(self._rounds), view, summaries)
        return await draft_prompt(self._prepared, self.panelist, model, self._client.resources.off_loop, so_far)

    def _room_for_more(self, answer: Answer) -> int:
        """How many tokens of code the answer's requests may be met with; 0 if they may not be met."""
        question = self._prepared.question
        has_rounds_left = len(self._rounds) < self._client.resources.settings.request_rounds
        if not (answer.missing_files and question.project.repository and has_rounds_left):
            return 0
        used = self.draft.prompt.tokens_with_images + estimate_tokens(answer.text) + _NOTE_TOKENS
        old_files = sum(excerpt.tokens for turn in self.draft.fitted.history for excerpt in turn.shown)
        # Half of them may give way. The rest is a margin, so that no words have to.
        return max(0, min(question.code_tokens, self.draft.model.input_tokens - used + old_files // 2))

    async def _supply(self, answer: Answer, tokens: int) -> None:
        resources = self._client.resources
        is_last = len(self._rounds) + 1 == resources.settings.request_rounds
        question = self._prepared.question
        fetched = await fetch_requested(question, answer, tokens, resources, self._client.log.warn, is_last=is_last)
        self._rounds.append(fetched.round)
        self.supplied += fetched.context
        await self._redraft(self.draft.model)


async def ask_panel(plan: Plan, resources: Resources, log: CallLog, hooks: AskHooks) -> PanelResult:
    """Ask every member at once, none seeing another's answer. A member's failure is part of the result.

    If this is cancelled, the answers that have arrived are recorded on the thread first.
    """
    prepared = plan.prepared
    if not plan.drafts:
        return PanelResult(prepared, [], plan.unfit, {}, prepared.context)
    client = ModelClient(prepared.question.asker, resources, log, hooks.on_rate_limit)
    asked = [panelist for panelist in prepared.panel if panelist.label in plan.drafts]
    summariser = Summariser(prepared.question.asker.thread, client)
    runs = [PanelistRun(prepared, panelist, plan.drafts[panelist.label], client, summariser) for panelist in asked]
    # The summary that covers the most comes first, since the others may be able to use it.
    for run in sorted(runs, key=lambda run: -run.draft.fitted.view.first):
        await run.summarise()
    reservations = await client.reserve([run.draft for run in runs])
    log.begin_stage("asking")
    try:
        # With return_exceptions, neither one member's crash nor a cancellation leaves the others running.
        outcomes = await asyncio.gather(*map(PanelistRun.run, runs, reservations), return_exceptions=True)
    except asyncio.CancelledError:
        result = _collect_results(plan, runs, {}, log)
        if hooks.on_cancel:
            hooks.on_cancel(result)
        elif result.answers:
            await record_result(result, resources, log)
        raise
    failures = {run.panelist.label: _as_failure(error) for run, error in zip(runs, outcomes, strict=True) if error}
    return _collect_results(plan, runs, failures, log)


def _collect_results(
    plan: Plan, runs: list[PanelistRun], failures: dict[str, ConferError], log: CallLog
) -> PanelResult:
    """Make the result of the runs as they stand, and log what was sent, who answered and who did not."""
    context = plan.prepared.context
    redactions = dict(context.redactions)
    guessed_encodings = dict(context.guessed_encodings)
    for run in runs:  # members that ask for the same file are shown the same secrets, so these do not add up
        redactions |= run.supplied.redactions
        guessed_encodings |= run.supplied.guessed_encodings
    omitted = [*context.omitted, *(omission for run in runs for omission in run.supplied.omitted)]
    result = PanelResult(
        prepared=plan.prepared,
        answers=[run.answer for run in runs if run.answer],
        failures={**plan.unfit, **failures},
        sent={run.panelist.label: run.draft for run in runs},
        context=replace(context, omitted=omitted, redactions=redactions, guessed_encodings=guessed_encodings),
    )
    log.add_report(context_report(result.context, {label: draft.fitted for label, draft in result.sent.items()}))
    log.answered_by += [answer.completion.model for answer in result.answers]
    if result.answers:
        for failure in describe_failures(result.failures):
            log.warn(failure)
    if result.answers and not result.is_panel:
        log.add_metadata(result.answers[0].completion.details or {})
    return result


def _as_failure(error: BaseException) -> ConferError:
    if isinstance(error, ConferError):
        return error
    logger.error("model call crashed", exc_info=error)
    return unexpected("The model call", error)
