"""Asking one model something that stands apart from the thread, with the usual rounds of asking for more code."""

from collections.abc import Callable
from dataclasses import replace

from consultation.ask import PanelistRun
from consultation.consultant import Consultant
from consultation.context_report import context_report
from consultation.drafts import Draft, PreparedQuestion, draft_prompt
from consultation.log import CallLog
from consultation.model_client import ModelClient
from consultation.result import Answer
from consultation.summarising import Summariser
from foundation.text import first_of


async def ask_aside(
    prepared: PreparedQuestion, consultant: Consultant, purpose: str, admit: Callable[[Draft], None] | None = None
) -> Answer:
    """Ask the question's one member on an empty thread that is never stored. Raises if it gives no answer.

    `admit` is shown the first prompt before it is sent, and may refuse it by raising.
    """
    resources = consultant.resources
    asker = replace(consultant.asker, thread=resources.threads.new(consultant.asker.caller))
    prepared = replace(prepared, question=replace(prepared.question, asker=asker, purpose=purpose))
    (panelist,) = prepared.panel
    draft = await draft_prompt(prepared, panelist, panelist.model, resources.off_loop)
    if admit:
        admit(draft)
    if draft.fitted.too_large:
        left_out = first_of([excerpt.label for excerpt in draft.fitted.too_large])
        consultant.log.warn(f"{panelist.label} had no room for {left_out}.")
    client = ModelClient(asker, resources, consultant.log)
    run = PanelistRun(prepared, panelist, draft, client, Summariser(asker.thread, client))
    (reservation,) = await client.reserve([draft])
    try:
        await run.run(reservation)
    finally:
        _report_requested_code(run, consultant.log)
    assert run.answer
    return run.answer


def _report_requested_code(run: PanelistRun, log: CallLog) -> None:
    """Log the code that the model asked for. The rest of its prompt was reported when the panel was sent it."""
    fitted = run.draft.fitted
    if fitted.question.rounds:
        requested = replace(fitted, question=replace(fitted.question, excerpts=()), repeated=(), too_large=())
        log.add_report(context_report(run.supplied, {run.panelist.label: requested}))
