"""Threads and sessions, read as agents read them, so that the same messages are hidden."""

from starlette.responses import Response

from console.runs import as_review
from console.visit import Action, ConsoleRequest
from conversation.panels import answers_of
from review.review import stored_review
from sessions.search import MessageSearch

_PAGE = 50


async def _listing(visit: ConsoleRequest) -> Response:
    shared, limit = visit.services.sessions, visit.number("limit", _PAGE, 1000)
    if words := visit.query("q")[:500]:
        return await visit.page(
            "search", hits=await MessageSearch(words, threshold=75, limit=_PAGE).run(shared, visit.caller)
        )
    found = [reading.summary() for reading in await shared.listing(visit.caller, limit + 1)]
    return await visit.page("threads", live=found, threads=found[:limit], more=len(found) > limit)


async def _thread(visit: ConsoleRequest) -> Response:
    reading = await visit.services.sessions.read(visit.subject, visit.caller)
    until = visit.number("until", 999_999_999, 999_999_999)
    upto = [message for message in reading.messages if message.id <= until]
    shown = upto[-2 * _PAGE :]
    turns = []
    if shown and not visit.has_seen(reading.last_id):  # only turns know the runs behind the answers
        first, last = shown[0].id, shown[-1].id
        turns = await visit.services.threads.turns_after(reading.thread, first - 1, last - first + 1)
    return await visit.page(
        "thread",
        live=reading.last_id,
        thread=reading.summary(),
        messages=[reading.show(message) | {"files": message.files} for message in shown],
        runs={turn.id: turn.data.run for turn in turns if turn.role == "assistant"},
        earlier=upto[-len(shown) - 1].id if len(upto) > len(shown) else None,
        later=len(upto) < len(reading.messages),
        reviews={turn.id: review for turn in turns if (review := stored_review(turn))},
        as_review=as_review,
        answers={turn.id: answers_of(turn) for turn in turns},
    )


ACTIONS = [Action("GET", "/ui", _listing), Action("GET", "/ui/threads/{id}", _thread)]
