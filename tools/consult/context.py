"""context: the code that a question would be sent with, without asking a model."""

from dataclasses import replace
from pathlib import Path

from pydantic import Field

from conf import limits
from consultation.context_query import ContextQuery
from foundation.decoding import encoding_warnings
from foundation.errors import InputError
from tools.arguments import Arguments
from tools.base import Reply, SimpleTool
from tools.call import Call
from workspace.context import Context, list_omissions
from workspace.excerpt import Excerpt
from workspace.file_access import FileAccess, is_home_or_drive, repository_of
from workspace.files import gather
from workspace.project import Project, open_folder, project_at
from workspace.walk import ignored_among

_INDEX_SECONDS = 45  # nothing is asked of a model afterwards, so nearly all of a client's time limit can go on this


class ContextRequest(Arguments):
    """A question or some files, and the project to search for related code."""

    prompt: str = Field("", description="A question, bug report, traceback or diff")
    path: str | None = Field(None, description="Project folder")
    files: list[str] = Field([], description="Files to find the callers and tests of", max_length=limits.FOLDER_FILES)
    max_tokens: int | None = Field(None, ge=1, le=1_000_000, description="Of the code in those ranges")


async def context(request: ContextRequest, call: Call) -> Reply:
    """Search as a review would, and list the ranges."""
    from consultation.related_code import DEFAULT_TOKENS, find_related_code  # not at start-up

    if not request.prompt.strip() and not request.files:
        raise InputError("There is nothing to look for. Give a prompt, files or both.")
    access = call.services.file_access(call.caller)
    folder, named = await call.services.off_loop(_open, request, access, _default_places(call, access))
    if named.omitted:
        call.warn(f"Left out: {list_omissions(named.omitted)}.")
    room = request.max_tokens or call.settings.context_tokens or DEFAULT_TOKENS
    fitting = []
    oversized = []
    for excerpt in named.excerpts:
        # Only a budget that the caller set covers the named files too; a model's would not.
        if request.max_tokens and excerpt.tokens > room:
            oversized.append(excerpt.path)
        else:
            fitting.append(excerpt)
            room -= excerpt.tokens if request.max_tokens else 0
    query = ContextQuery(
        text=request.prompt,
        access=access,
        repository=folder,
        folder=folder,
        code_tokens=room,
        named=fitting,
        oversized_files=oversized if room else (),
    )
    # Not stitched, so that each excerpt keeps its reason.
    found = await find_related_code(query, call.services, call.warn, index_seconds=_INDEX_SECONDS, stitched=False)
    for warning in encoding_warnings((named + found.context).guessed_encodings):
        call.warn(warning)
    sent = [*fitting, *found.context.excerpts]
    items = [_item(excerpt, folder) for excerpt in sent]
    items += [_item(excerpt, folder) | {"sent": False} for excerpt in found.runners_up]
    reply: Reply = {"path": str(folder), "tokens": sum(excerpt.tokens for excerpt in sent), "items": items}
    return reply if items else reply | {"content": "Nothing matched. Name a symbol or a file, or raise max_tokens."}


def _default_places(call: Call, access: FileAccess) -> list[str]:
    """Where to look if the call names no repository: the server's first root, or where a local client is working."""
    return [str(access.base)] if call.caller.remote or call.settings.project or call.caller.folder else []


def _open(request: ContextRequest, access: FileAccess, defaults: list[str]) -> tuple[Path, Context]:
    project = _project(request, access, defaults)
    assert project.folder
    if is_home_or_drive(project.folder):
        raise InputError(f"{project.folder} is a whole home folder or drive. Give a project's folder as path.")
    named = gather(request.files, project.access)
    if request.files and not named.excerpts:
        raise InputError(f"None of the files could be read: {list_omissions(named.omitted)}.")
    return project.folder, named


def _project(request: ContextRequest, access: FileAccess, defaults: list[str]) -> Project:
    if request.path:
        folder = open_folder(request.path, access)
        project = project_at(folder, access)
        # The repository's index lacks an ignored folder, such as an installed package, so that gets its own.
        apart = project.repository and ignored_among([folder], project.repository, project.access)
        return replace(project, folder=folder) if apart else project
    for place in map(access.resolve, [*request.files, *defaults]):
        if not access.denial_reason(place) and repository_of(place):
            return replace(project_at(place, access), access=access)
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
