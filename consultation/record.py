"""The record stage: a question and its answers become two turns of the thread."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from accounting.runs import SUMMARY_PURPOSE
from consultation.drafts import Draft, PreparedQuestion
from consultation.log import CallLog
from consultation.panel import panel_to_json
from consultation.resources import Resources
from consultation.result import PanelResult
from conversation.history import Seen
from conversation.panels import join_answers
from conversation.threads import Thread, Threads
from conversation.turn_data import TurnData
from conversation.turns import Turn
from foundation.errors import NotFoundError
from storage.base import StoreError


async def record_result(
    result: PanelResult,
    resources: Resources,
    log: CallLog,
    data: TurnData | None = None,
    sections: Sequence[tuple[str, str]] | None = None,
    question: Turn | None = None,
) -> bool:
    """Append the question and its answers to the thread in one write, and say whether that worked.

    `data` is kept with the answer. `sections` are labelled texts to store in place of the members' answers, and
    `question` a turn to store in place of the fullest one that was sent.
    """
    prepared = result.prepared
    asker = prepared.question.asker
    views = {answer.completion.model.id: answer.draft.fitted.view for answer in result.answers}
    data = replace(
        data or TurnData(),
        run=log.run.id,
        model=None if result.is_panel else prepared.panel[0].model.id,
        views={model: view.to_json() for model, view in views.items() if view.is_worth_keeping},
    )
    text = result.answers[0].text
    if sections is not None or result.is_panel:
        text, spans = join_answers(sections or [(answer.label, answer.text) for answer in result.answers])
        data = replace(data, answers=spans)
    sender = ", ".join(dict.fromkeys(answer.completion.model.name for answer in result.answers))
    answer = Turn("assistant", text, asker.tool, sender, "model", data=data)
    question = question or _fullest_question(prepared, (answer.draft for answer in result.answers))
    return await _save_turns(asker.thread, [question, answer], resources, log)


def pending_question(prepared: PreparedQuestion, drafts: Sequence[Draft] = ()) -> Turn:
    """A question as its thread keeps it if nobody answers. It names its models, so that a follow-up asks no others."""
    turn = _fullest_question(prepared, drafts) if drafts else prepared.turn
    panel = panel_to_json(prepared.panel)
    return replace(turn, data=replace(turn.data, panel=panel, model=None if panel else prepared.panel[0].model.id))


async def record_unanswered(log: CallLog, threads: Threads) -> None:
    """Append the question of a call that failed or was cancelled, unless it was refused or its thread has it."""
    run = log.run
    thread = log.thread
    question = log.question
    is_cancelled = run.status == "cancelled"
    was_asked = any(call.purpose != SUMMARY_PURPOSE for call in run.calls)
    if not (thread and question and (is_cancelled or was_asked)):
        return
    if any(turn.data.run == run.id for turn in thread.turns):
        return
    held = Seen.of(thread.turns)
    excerpts = [excerpt for excerpt in question.excerpts if excerpt not in held]
    last = thread.turns[-1] if thread.turns else None
    if last and last.data.unanswered and _is_same_request(last, question) and not excerpts:
        return  # retries during an outage must not use up the thread's turns
    data = replace(question.data, unanswered="cancelled" if is_cancelled else "failed", run=run.id)
    await threads.append(thread, [replace(question, excerpts=excerpts, data=data)])


def _is_same_request(one: Turn, other: Turn) -> bool:
    terms = attrgetter("tool", "text", "claims", "data.model", "data.panel", "data.options")
    return terms(one) == terms(other) and list(one.pictures) == list(other.pictures)


def _fullest_question(prepared: PreparedQuestion, drafts: Iterable[Draft]) -> Turn:
    """The question as it went to the member that was shown the most."""
    fullest = max(drafts, key=lambda draft: len(draft.fitted.question.shown))
    shown = fullest.fitted.question
    return replace(prepared.turn, text=fullest.text, excerpts=shown.excerpts, rounds=shown.rounds)


async def _save_turns(thread: Thread, turns: Sequence[Turn], resources: Resources, log: CallLog) -> bool:
    """Append turns that were paid for. A failure is only a warning, so that the reply still goes out."""
    answered = log.run.unsaved
    try:
        await resources.threads.append(thread, turns)
    except (StoreError, NotFoundError) as error:
        log.warn(f"This answer was not saved, so the thread will not remember it. {error}")
        return False
    for position in answered:
        log.run.calls[position].saved = True
    return True
