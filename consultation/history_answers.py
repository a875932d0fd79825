"""Answering a model's requests for history, and for the uses of a name."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from consultation.history_requests import HistoryRequest
from consultation.question import Question
from consultation.resources import Resources
from consultation.uses import candidates_for, uses_in
from conversation.history import Seen
from foundation.errors import ConferError
from workspace.context import Context, combine
from workspace.excerpt import Cause, Omission
from workspace.file_access import FileAccess
from workspace.git.commits import Commits, short_id
from workspace.git.past import Past
from workspace.reading import UnreadableError

_RANGE = re.compile(r"\.\.\.?")


class _Target(NamedTuple):
    """What a request's words turned out to name."""

    revisions: list[str]  # the ids of none, one, or the two ends of a range
    name: str


def confined_access(question: Question) -> FileAccess:
    """What a model may ask for: the files of the question's repository, and no others."""
    repository = question.project.repository
    assert repository
    return replace(question.project.access, base=repository, roots=(repository,))


async def open_past(question: Question) -> Past:
    """The history that leads up to what a question is about. Raises ConferError."""
    access = confined_access(question)
    good = question.last_good
    head, base = (good.head, good.commit) if good else (question.revision.head, question.revision.base)
    commits = await Commits.open(access.base, question.project.access, head, [base])
    return Past(commits, access, is_blind=question.blind, strips_outputs=bool(question.scope))


async def answer_history(requests: Mapping[str, HistoryRequest], question: Question) -> Context:
    """Answer requests, given by their wording. One that fails is an omission."""
    try:
        past = await open_past(question)
    except ConferError as error:
        return Context.without(*(Omission(wording, str(error)) for wording in requests))
    parts = []
    for wording, request in requests.items():
        try:
            parts.append(await _answer(request, past, confined_access(question)))
        except UnreadableError as error:
            parts.append(Context.without(error.omission(wording)))
        except ConferError as error:
            parts.append(Context.without(Omission(wording, str(error))))
    return combine(parts)


async def answer_uses(name: str, question: Question, seen: Seen, tokens: int, resources: Resources) -> Context:
    """Find the uses of a name, within `tokens`. A failure is an omission."""
    access = confined_access(question)
    strips_outputs = bool(question.scope)
    try:
        past = await open_past(question)
        files = await candidates_for(name, replace(past.commits.git, folder=access.base))
        return await resources.off_loop(
            lambda: uses_in(name, files, access, seen, tokens, strips_outputs=strips_outputs)
        )
    except ConferError as error:
        return Context.without(Omission(f"uses: {name}", str(error)))


async def _answer(request: HistoryRequest, past: Past, access: FileAccess) -> Context:
    head = past.commits.head
    if not head:
        raise UnreadableError("the repository has no commits", Cause.NOT_FOUND)
    revisions, name = await _target(request, past, access)
    tip = revisions[-1] if revisions else ""
    since = revisions[0] if len(revisions) == 2 else ""
    if request.kind == "file":
        return await past.file(tip, name, request.lines)
    if request.kind == "log":
        return await past.log(name, request.lines, tip, since)
    if request.kind == "blame":
        return await past.blame(name, request.lines, tip)
    if request.kind == "diff" and tip and tip != head and not since:  # as in git: what has changed since
        since, tip = tip, head
    if since:
        return await past.diffs([since, tip], name, f"diff from {short_id(since)} to {short_id(tip)}")
    return await past.commit(tip or head, name)


async def _target(request: HistoryRequest, past: Past, access: FileAccess) -> _Target:
    """Take the leading words for revisions while they name commits, and the rest for a path."""
    words = list(request.words)
    revisions: list[str] = []
    while words and len(revisions) < 2:
        is_file = not request.path and os.path.lexists(access.locate(" ".join(words)))
        ends = [] if is_file else [await past.commits.resolve(end or "HEAD") for end in _RANGE.split(words[0], 1)]
        if not (ends and all(ends)):
            break
        revisions += filter(None, ends)
        del words[0]
    needs_revision = request.kind in ("commit", "diff") and not revisions
    if words and (request.path or needs_revision):
        reason = f"no such commit in the history under review, which ends at HEAD, {short_id(past.commits.head)}"
        raise UnreadableError(reason, Cause.NOT_FOUND)
    return _Target(revisions[:2], past.name_of(request.path or " ".join(words) or "."))
