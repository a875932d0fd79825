"""The record stage: a question and its answers become two turns of the thread."""

from collections.abc import Sequence
from dataclasses import replace

from consultation.log import CallLog
from consultation.resources import Resources
from consultation.result import PanelResult
from conversation.panels import join_answers
from conversation.threads import Thread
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
    return await _save_turns(asker.thread, [question or _fullest_question(result), answer], resources, log)


def _fullest_question(result: PanelResult) -> Turn:
    """The question as it went to the member that was shown the most."""
    fullest = max((answer.draft for answer in result.answers), key=lambda draft: len(draft.fitted.question.shown))
    shown = fullest.fitted.question
    return replace(result.prepared.turn, text=fullest.text, excerpts=shown.excerpts, rounds=shown.rounds)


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
