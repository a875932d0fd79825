"""Threads and sessions, read as agents read them, so that the same messages are hidden."""

import asyncio
from contextlib import suppress

from rapidfuzz import fuzz, process
from starlette.responses import Response

from console.answers import readable
from console.form import follow_up_of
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
    threads = request.services.threads
    shown = []
    for hit in hits:
        message = hit["message"]
        with suppress(NotFoundError):  # deleted since it was searched
            thread = await threads.load(message["session_id"], request.caller, turns=False)
            turns = await threads.turns_after(thread, message["id"] - 1, 1)
            passage = await request.services.off_loop(_best_of_review, turns[0], words) if turns else ""
            shown.append((thread.purpose, message, passage or hit["match_preview"]))
    return await request.page("search", hits=shown)


def _best_of_review(turn: Turn, words: str) -> str:
    """The summary or finding that is nearest to the words, since a review's own text is JSON. Empty for other turns."""
    answers = [readable(text) for _, text in answers_of(turn)] if turn.role == "assistant" else []
    passages = [answer.words for answer in answers if answer.was_json]
    findings = (finding for answer in answers for finding in answer.findings)
    passages += [f"{each.file}: {each.title}. {each.detail} {each.fix}" for each in findings]
    best = process.extractOne(words, passages, scorer=fuzz.partial_ratio, processor=str.lower)
    return best[0] if best else ""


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
        follow_up=follow_up_of(turns[-1]) if turns else None,
        stored_review=stored_review,
        answers_of=answers_of,
    )


ACTIONS = [Action("GET", "/ui", _listing), Action("GET", "/ui/threads/{id}", _thread)]
