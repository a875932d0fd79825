"""Threads and sessions, read as agents read them, so that the same messages are hidden."""

from starlette.responses import Response

from console.request import Action, ConsoleRequest
from console.runs import as_review
from conversation.panels import answers_of
from review.review import stored_review
from sessions.search import MessageSearch

_PAGE = 50


async def _listing(request: ConsoleRequest) -> Response:
    sessions = request.services.sessions
    limit = request.query_number("limit", _PAGE, 1000)
    if words := request.query("q")[:500]:
        return await request.page(
            "search", hits=await MessageSearch(words, threshold=75, limit=_PAGE).run(sessions, request.caller)
        )
    found = [visible.summary() for visible in await sessions.listing(request.caller, limit + 1)]
    return await request.page("threads", live=found, threads=found[:limit], more=len(found) > limit)


async def _thread(request: ConsoleRequest) -> Response:
    visible = await request.services.sessions.read(request.path_id, request.caller)
    until = request.query_number("until", 999_999_999, 999_999_999)
    upto = [message for message in visible.messages if message.id <= until]
    shown = upto[-2 * _PAGE :]
    turns = []
    if shown and not request.has_seen(visible.last_id):  # only turns know the runs behind the answers
        first = shown[0].id
        last = shown[-1].id
        turns = await request.services.threads.turns_after(visible.thread, first - 1, last - first + 1)
    reviews = {turn.id: stored_review(turn) for turn in turns}
    return await request.page(
        "thread",
        live=visible.last_id,
        thread=visible.summary(),
        messages=[visible.show(message) | {"files": message.files} for message in shown],
        runs={turn.id: turn.data.run for turn in turns if turn.role == "assistant"},
        earlier=upto[-len(shown) - 1].id if len(upto) > len(shown) else None,
        later=len(upto) < len(visible.messages),
        reviews={turn_id: review for turn_id, review in reviews.items() if review},
        as_review=as_review,
        answers={turn.id: answers_of(turn) for turn in turns},
    )


ACTIONS = [Action("GET", "/ui", _listing), Action("GET", "/ui/threads/{id}", _thread)]
