"""Threads and sessions, read as agents read them, so that the same messages are hidden."""

import asyncio
from contextlib import suppress

from starlette.responses import Response

from console.form import TASKS
from console.request import Action, ConsoleRequest
from conversation.panels import answers_of
from conversation.turns import Turn
from foundation.errors import NotFoundError
from review.review import stored_review
from sessions.search import MessageSearch

_PAGE = 50


async def _listing(request: ConsoleRequest) -> Response:
    limit = request.query_number("limit", _PAGE, 1000)
    if words := request.query("q")[:500]:
        return await _search(request, words)
    found = [visible.summary() for visible in await request.services.sessions.listing(request.caller, limit + 1)]
    return await request.page("threads", live=found, threads=found[:limit], more=len(found) > limit)


async def _search(request: ConsoleRequest, words: str) -> Response:
    hits = await MessageSearch(words, threshold=75, limit=_PAGE).run(request.services.sessions, request.caller)
    titles = {}
    for thread_id in {hit["message"]["session_id"] for hit in hits}:
        with suppress(NotFoundError):  # deleted since it was searched
            titles[thread_id] = (await request.services.threads.load(thread_id, request.caller, turns=False)).purpose
    return await request.page("search", hits=hits, titles=titles)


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
    runs = list({turn.data.run for turn in turns if turn.data.run})
    are_kept = await asyncio.gather(*map(request.services.ledger.is_kept, runs))
    return await request.page(
        "thread",
        live=visible.last_id,
        thread=visible.summary(),
        messages=[visible.show(message) | {"files": message.files} for message in shown],
        turns={turn.id: turn for turn in turns},
        kept_runs={run for run, is_kept in zip(runs, are_kept, strict=True) if is_kept},
        earlier=upto[-len(shown) - 1].id if len(upto) > len(shown) else None,
        later=len(upto) < len(visible.messages),
        follow_up=_follow_up(turns[-1]) if turns else None,
        stored_review=stored_review,
        answers_of=answers_of,
    )


def _follow_up(last: Turn) -> str | None:
    """The form's task that repeats a review, or a question that got no answer."""
    if not (last.data.unanswered or stored_review(last)):
        return None
    return next((name for name, task in TASKS.items() if task.tool == last.tool), None)


ACTIONS = [Action("GET", "/ui", _listing), Action("GET", "/ui/threads/{id}", _thread)]
