"""A model's requests for more code. They are plain JSON in its answer, so any model can make them."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path

from consultation.project import Project
from consultation.question import Answer, Topic
from conversation.history import Seen
from conversation.turns import Round
from tools.call import Call
from workspace.excerpt import Cause, Omission, joined
from workspace.file_access import FileAccess
from workspace.files import Gathered, gather
from workspace.git.command import GitError
from workspace.walk import ignored_among

_MOST_REQUESTS = 12
_OPENING = re.compile(r'\{\s*"(?:need|status|summary|findings|files_needed)"')
_PROSE_ALLOWED = 400  # an answer that merely quotes the format is not a request
_SEARCH = "search:"


def wishes(answer: str) -> list[str]:
    """What the model asks for, if it has not answered yet."""
    if ('"need"' not in answer and '"files_needed"' not in answer) or not (opening := _OPENING.search(answer)):
        return []
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(answer, opening.start())
    except (ValueError, RecursionError):
        return []
    wanted = value.get("need") or value.get("files_needed")  # the second is what prompts written for Zen ask for
    if value.get("findings") or len(answer) - (end - opening.start()) > _PROSE_ALLOWED:
        return []
    return as_requests(wanted)


def as_requests(wanted: object) -> list[str]:
    """The value of `need` as a list of distinct requests."""
    items = wanted if isinstance(wanted, list) else [wanted]
    requests = (item.strip() for item in items if isinstance(item, str))
    return list(dict.fromkeys(request for request in requests if request.lower() not in ("", "none", "nothing", "n/a")))


async def supply(
    call: Call, project: Project, answer: Answer, seen: Seen, tokens: int, *, last: bool
) -> tuple[Round, Gathered]:
    """Fetch what the answer asks for, from inside the repository and within `tokens`."""
    from consultation import related_code as code_source  # not at start-up

    assert project.repository
    wanted = answer.unmet
    searches = [wish[len(_SEARCH) :].strip() for wish in wanted[:_MOST_REQUESTS] if wish.lower().startswith(_SEARCH)]
    names = [wish for wish in wanted[:_MOST_REQUESTS] if not wish.lower().startswith(_SEARCH)]
    found = await call.services.off_loop(_read, names, project, project.repository)
    found.omitted += [Omission(wish, "too many requests at once") for wish in wanted[_MOST_REQUESTS:]]
    left = tokens
    for excerpt in found.excerpts:
        left -= excerpt.tokens if excerpt not in seen and excerpt.tokens <= left else 0
    for words in searches:
        share = min(tokens // len(wanted), left // len(searches))
        hits = await code_source.find(call, Topic(words, project.repository, project.folder, (), {}, share))
        found.extend(Gathered(joined(hits.excerpts), hits.omitted, hits.redactions))
        if not hits.excerpts:
            found.omitted.append(Omission(f"{_SEARCH} {words}", "nothing matched that there was room for"))
    supplied, notes = Gathered(omitted=found.omitted), []
    for excerpt in found.excerpts:
        if excerpt in seen:
            if excerpt.origin == "requested" and excerpt not in Seen(supplied.excerpts):
                notes.append(f"You already have {excerpt.label}.")
        elif excerpt.tokens > tokens:
            reason = f"no room left in context_tokens for its {len(excerpt.lines)} lines; ask for a shorter range"
            supplied.omitted.append(Omission(excerpt.label, reason))
        else:
            asked_for = replace(excerpt, origin="requested", reason="the model asked for it")
            supplied.add_part(asked_for, found.redactions.get(excerpt.path, 0))
            seen.add(excerpt)
            tokens -= excerpt.tokens
    notes += [f"Not supplied: {path} ({reason})." for path, reason, _ in supplied.omitted]
    closing = "No more can be fetched. Answer now, and say what you could not check." if last else "Now answer."
    return Round(answer.text, joined(supplied.excerpts), "\n".join([*notes[:20], closing])), supplied


def _read(names: list[str], project: Project, repository: Path) -> Gathered:
    access = replace(project.access, base=repository, roots=(repository,))
    try:
        barred = _in_ignored_folders(names, access)
        read = gather([name for name in names if name not in barred], access, "requested")
        ignored = ignored_among([Path(excerpt.path) for excerpt in read.excerpts], repository, access)
    except GitError as error:
        return Gathered(omitted=[Omission(name, str(error)) for name in names])
    read.omitted += [Omission(name, "ignored by git") for name in barred]
    omitted = [
        Omission(each.path, "outside the project") if each.cause is Cause.OUTSIDE_ROOTS else each
        for each in read.omitted
    ]
    kept = Gathered(omitted=omitted, redactions=read.redactions)
    for excerpt in read.excerpts:
        if Path(excerpt.path) in ignored:
            kept.omitted.append(Omission(excerpt.path, "ignored by git"))
        else:
            kept.excerpts.append(excerpt)
    return kept


def _in_ignored_folders(names: list[str], access: FileAccess) -> list[str]:
    """The requests that point into an ignored folder. Listing one would tell the model the names of its files."""
    folders = {}
    for name in names:
        place = access.resolve(name)
        folders[name] = next(filter(os.path.isdir, (place, *place.parents)), place)
    ignored = ignored_among(folders.values(), access.base, access)
    return [name for name in names if folders[name] in ignored]
