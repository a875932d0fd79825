"""A model's requests for more code and for history. They are plain JSON in its answer, so any model can make them."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from consultation.context_query import ContextQuery
from consultation.history_answers import answer_history, answer_uses, confined_access
from consultation.history_requests import HistoryRequest, parse_history_request
from consultation.question import Question
from consultation.resources import Resources
from consultation.result import Answer
from conversation.history import Seen
from conversation.turns import Round
from foundation.text import counted
from workspace.context import Context, combine
from workspace.excerpt import DIFF_SUFFIX, Cause, Omission, Origin, joined
from workspace.file_access import FileAccess
from workspace.files import gather
from workspace.git.command import GitError
from workspace.git.lineage import IGNORED, OUTSIDE
from workspace.path_names import PathNames
from workspace.walk import ignored_among

_MOST_REQUESTS = 12
_MOST_NOTES = 20
_OPENING = re.compile(r'\{\s*"(?:need|status|summary|findings|files_needed)"')
_PROSE_ALLOWED = 400  # an answer that merely quotes the format is not a request
_SEARCH = "search:"


class Fetched(NamedTuple):
    """What a model is given for one answer's requests."""

    round: Round  # the request and its reply, as the model's next prompt holds them
    context: Context  # the same code, with what could not be supplied


def requested_files(answer: str) -> list[str]:
    """What a model asks for in place of an answer; empty if it has answered."""
    opening = _OPENING.search(answer) if '"need"' in answer or '"files_needed"' in answer else None
    if not opening:
        return []
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(answer, opening.start())
    except (ValueError, RecursionError):
        return []
    prose = len(answer) - (end - opening.start())
    if value.get("findings") or prose > _PROSE_ALLOWED:
        return []
    return as_requests(value.get("need") or value.get("files_needed"))  # prompts written for Zen ask for the second


def as_requests(wanted: object) -> list[str]:
    """The value of `need` as a list of distinct requests."""
    items = wanted if isinstance(wanted, list) else [wanted]
    requests = (item.strip() for item in items if isinstance(item, str))
    return list(dict.fromkeys(request for request in requests if request.lower() not in ("", "none", "nothing", "n/a")))


def is_search(request: str) -> bool:
    """Whether a request asks for a search, and not for a file."""
    return request.lower().startswith(_SEARCH)


def names_file(request: str) -> bool:
    """Whether a request is for something on the disk, and not for a search or for history."""
    return not (is_search(request) or parse_history_request(request))


async def fetch_requested(
    question: Question, answer: Answer, tokens: int, resources: Resources, warn: Callable[[str], None], *, is_last: bool
) -> Fetched:
    """Fetch what an answer asks for, from inside the repository and within `tokens`."""
    repository = question.project.repository
    assert repository
    wanted = answer.missing_files[:_MOST_REQUESTS]
    seen = answer.seen
    path_names = answer.draft.fitted.question.data.path_names
    access = confined_access(question)
    of_history = await resources.off_loop(_about_history, wanted, access)
    names = [_as_shown(each, seen, repository) for each in wanted if not (is_search(each) or each in of_history)]
    searches = [request[len(_SEARCH) :].strip() for request in wanted if is_search(request)]
    found = await resources.off_loop(lambda: read_requested(names, access, strips_outputs=bool(question.scope)))
    found += Context.without(
        *(Omission(each, "too many requests at once") for each in answer.missing_files[len(wanted) :])
    )
    used_names = [request.words[0] for request in of_history.values() if request.kind == "uses"]
    if of_past := {wording: request for wording, request in of_history.items() if request.kind != "uses"}:
        found += await answer_history(of_past, question)
    # Uses and searches would fill any room, so they share what the other requests leave.
    left = tokens
    for excerpt in found.excerpts:
        if excerpt not in seen and excerpt.tokens <= left:
            left -= excerpt.tokens
    share = left // max(1, len(used_names) + len(searches))
    for name in used_names:
        found += await answer_uses(name, question, seen, share, resources)
    for words in searches:
        found += await _search(words, min(share, tokens // len(answer.missing_files)), question, resources, warn)
    supplied, notes = _supply(found, seen, tokens, path_names)
    for omission in supplied.omitted:
        reason = path_names.shorten_within(omission.reason)  # git's errors name the repository
        notes.append(f"Not supplied: {path_names.shorten(omission.path)} ({reason}).")
    closing = "No more can be fetched. Answer now, and say what you could not check." if is_last else "Now answer."
    return Fetched(Round(answer.text, joined(supplied.excerpts), "\n".join([*notes[:_MOST_NOTES], closing])), supplied)


def _about_history(requests: Sequence[str], access: FileAccess) -> dict[str, HistoryRequest]:
    """The requests for history, by their wording. `a.py:main` is none, although it has the form of `v1.2:a.py`."""
    found = {}
    for wording in requests:
        request = parse_history_request(wording)
        places = (wording, wording.partition(":")[0]) if request and request.kind == "file" else ()
        if request and not any(os.path.isfile(access.locate(place)) for place in places):  # noqa: PTH113 - never raises
            found[wording] = request
    return found


def _as_shown(request: str, seen: Seen, repository: Path) -> str:
    """A request, with the full path if the thread has shown a file of another project under that name."""
    name, colon, lines = request.removesuffix(DIFF_SUFFIX).partition(":")
    shown = (path for path in seen.paths_named(name) if path in seen.by_path or path + DIFF_SUFFIX in seen.by_path)
    elsewhere = (path for path in shown if Path(path).is_absolute() and Path(path) != repository / name)
    return next(elsewhere, name) + colon + lines


async def _search(
    words: str, tokens: int, question: Question, resources: Resources, warn: Callable[[str], None]
) -> Context:
    from consultation.related_code import find_related_code  # not at start-up

    project = question.project
    query = ContextQuery(
        text=words, access=question.asker.access, repository=project.repository, folder=None, code_tokens=tokens
    )
    found = (await find_related_code(query, resources, warn)).context
    if not found.excerpts:
        return Context.without(Omission(f"{_SEARCH} {words}", "nothing matched that there was room for"))
    return replace(found, excerpts=joined(found.excerpts))


def _supply(found: Context, seen: Seen, tokens: int, path_names: PathNames) -> tuple[Context, list[str]]:
    """Take what is new to the model and fits. Also returns notes on what it has already."""
    parts = [Context.without(*found.omitted)]
    notes = []
    supplied = Seen()
    left = tokens
    for excerpt in found.excerpts:
        if excerpt in supplied:
            continue
        if excerpt in seen:
            if excerpt.origin != "found":
                notes.append(f"You already have {path_names.shorten(excerpt.label)}.")
        elif excerpt.tokens > left:
            remedy = "ask for a shorter range" if excerpt.tokens > tokens else "ask for less at once"
            reason = f"no room left in context_tokens for its {counted(len(excerpt.lines), 'line')}; {remedy}"
            parts.append(Context.without(Omission(excerpt.label, reason)))
        else:
            origin: Origin = excerpt.origin if excerpt.origin in ("history", "search") else "requested"
            parts.append(found.narrowed_to(replace(excerpt, origin=origin, reason="the model asked for it")))
            supplied.add(excerpt)
            left -= excerpt.tokens
    return combine(parts), notes


def read_requested(names: Sequence[str], access: FileAccess, *, strips_outputs: bool) -> Context:
    """Read the requested files that git does not ignore. `access` is confined to the repository."""
    try:
        barred = _in_ignored_folders(names, access)
        allowed = [name for name in names if name not in barred]
        read = gather(allowed, access, "requested", strips_outputs=strips_outputs)
        ignored = ignored_among([Path(excerpt.path) for excerpt in read.excerpts], access.base, access)
    except GitError as error:
        return Context.without(*(Omission(name, str(error)) for name in names))
    omitted = [
        Omission(omission.path, OUTSIDE) if omission.cause is Cause.OUTSIDE_ROOTS else omission
        for omission in read.omitted
    ]
    ignored_names = [*barred, *(excerpt.path for excerpt in read.excerpts if Path(excerpt.path) in ignored)]
    omitted += [Omission(name, IGNORED) for name in ignored_names]
    return replace(read, excerpts=[each for each in read.excerpts if Path(each.path) not in ignored], omitted=omitted)


def _in_ignored_folders(names: Sequence[str], access: FileAccess) -> list[str]:
    """The requests that point into an ignored folder. Listing one would tell the model the names of its files."""
    folders = {}
    for name in names:
        place = access.resolve(name)
        folders[name] = next(filter(os.path.isdir, (place, *place.parents)), place)
    ignored = ignored_among(folders.values(), access.base, access)
    return [name for name in names if folders[name] in ignored]
