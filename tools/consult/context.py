"""context: the code that a question would be sent with, without asking a model."""

from dataclasses import replace
from pathlib import Path

from pydantic import Field

from conf import limits
from consultation.gather import list_omissions
from consultation.project import Project, open_folder, project_at
from consultation.question import Topic
from foundation.errors import InputError
from tools.arguments import Arguments
from tools.base import Reply, SimpleTool
from tools.call import Call
from workspace.excerpt import Excerpt
from workspace.file_access import is_home_or_drive, repository_of
from workspace.files import Gathered, gather
from workspace.walk import ignored_among

_INDEX_SECONDS = 45  # nothing is asked of a model afterwards, so nearly all of a client's patience can go on this


class ContextRequest(Arguments):
    prompt: str = Field("", description="A question, bug report, traceback or diff")
    path: str | None = Field(None, description="Project folder")
    files: list[str] = Field([], description="Files to find the callers and tests of", max_length=limits.FOLDER_FILES)
    max_tokens: int | None = Field(None, ge=1, le=1_000_000, description="Of the code in those ranges")


async def context(request: ContextRequest, call: Call) -> Reply:
    from consultation import related_code as code_source  # not at start-up

    if not request.prompt.strip() and not request.files:
        raise InputError("There is nothing to look for. Give a prompt, files or both.")
    folder, named = await call.services.off_loop(_open, request, call)
    if named.omitted:
        call.warn(f"Left out: {list_omissions(named.omitted)}.")
    budget = request.max_tokens or call.settings.context_tokens or code_source.DEFAULT_TOKENS
    fitting, cramped, room = [], [], budget
    for excerpt in named.excerpts:
        # Only a budget that the caller set covers the named files too; a model's would not.
        if request.max_tokens and excerpt.tokens > room:
            cramped.append(excerpt.path)
        else:
            fitting.append(excerpt)
            room -= excerpt.tokens if request.max_tokens else 0
    topic = Topic(request.prompt, folder, folder, fitting, {}, room, cramped if room else ())
    found = await code_source.find(call, topic, patience=_INDEX_SECONDS, stitched=False)  # each keeps its reason
    sent = [*fitting, *found.excerpts]
    items = [_item(excerpt, folder) for excerpt in sent]
    items += [_item(excerpt, folder) | {"sent": False} for excerpt in found.runners_up]
    reply: Reply = {"path": str(folder), "tokens": sum(excerpt.tokens for excerpt in sent), "items": items}
    return reply if items else reply | {"content": "Nothing matched. Name a symbol or a file, or raise max_tokens."}


def _open(request: ContextRequest, call: Call) -> tuple[Path, Gathered]:
    project = _project(request, call)
    assert project.folder
    if is_home_or_drive(project.folder):
        raise InputError(f"{project.folder} is a whole home folder or drive. Give a project's folder as path.")
    named = gather(request.files, project.access)
    if request.files and not named.excerpts:
        raise InputError(f"None of the files could be read: {list_omissions(named.omitted)}.")
    return project.folder, named


def _project(request: ContextRequest, call: Call) -> Project:
    if request.path:
        folder = open_folder(call, request.path)
        project = project_at(call, folder)
        # The repository's index lacks an ignored folder, such as an installed package, so that gets its own.
        apart = project.repository and ignored_among([folder], project.repository, project.access)
        return replace(project, folder=folder) if apart else project
    for place in [*map(call.access.resolve, request.files), call.access.base.resolve()]:
        if not call.access.denial_reason(place) and repository_of(place):
            return replace(project_at(call, place), access=call.access)
    raise InputError("No repository is in sight. Give the project's absolute folder as path.")


def _item(excerpt: Excerpt, folder: Path) -> Reply:
    path = Path(excerpt.path)
    file = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else excerpt.path
    reason = excerpt.reason if excerpt.origin == "found" else "named"
    return {"file": file, "start_line": excerpt.start, "end_line": excerpt.end, "reason": reason}


TOOL = SimpleTool(
    name="context",
    description="Find the code that matters to a question, traceback or diff: ranked line ranges to read, relative to"
    " path. Calls no model.",
    request=ContextRequest,
    permission="read",
    answer=context,
)
