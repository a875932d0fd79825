"""The tools that write and find knowledge entries."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from conversation.caller import Caller
from foundation.errors import InputError
from knowledge.model import GLOBAL, LABEL_CHARS, Knowledge, KnowledgeEntry, TaskSize
from knowledge.project_scope import create_own_scope, own_scope
from knowledge.search import RESULTS, search
from knowledge.semantic import SemanticRanker
from tools.arguments import Arguments
from tools.base import Reply, SimpleTool
from tools.call import Call
from tools.knowledge.access import change_knowledge, writing_tool
from workspace.project import open_project
from workspace.project_file import read_project_file


class InProject(Arguments):
    """A scope, or else the project whose scope is meant."""

    scope: str | None = Field(None, description="namespace:scope; else the project's")
    path: str | None = Field(None, description="The project's absolute path")


class WriteKnowledge(InProject):
    """A new entry, and the scope that it goes into."""

    content: str = Field(description="One complete rule or fact")
    context: str = Field(description='Keywords to find it by; "review checklist" sends it with all code')
    task_size: TaskSize | None = None


class EntryRequest(Arguments):
    """One entry, by its id."""

    id: str


class UpdateKnowledge(EntryRequest):
    """The fields of an entry to replace. The others stay."""

    content: str | None = None
    context: str | None = None
    scope: str | None = None
    task_size: Literal[TaskSize, "none"] | None = None


class ResolveConflict(Arguments):
    """The entry to keep, and those that contradict it."""

    active_id: str
    suppressed_ids: list[str] = Field(min_length=1, max_length=1000)


class GetTaskContext(InProject):
    """Keywords to search a scope and its ancestors for."""

    queries: list[Annotated[str, Field(max_length=LABEL_CHARS)]] = Field(
        description="A few keywords each; all the words of one must match. * lists all", min_length=1, max_length=50
    )
    task_size: TaskSize | None = Field(None, description="Leave out entries for smaller tasks")


class _ProjectScopes(NamedTuple):
    folder: Path
    own: str
    named: str | None  # in its .confer.toml


def _project_scopes(request: InProject, call: Call) -> _ProjectScopes:
    """The scopes of the project that a call without a scope is about. Raises InputError. This blocks."""
    access = call.services.file_access(call.caller)
    place = request.path or (None if call.caller.remote else call.settings.project or call.caller.folder)
    folder = open_project(str(place), access).folder if place else None
    if folder is None:
        raise InputError(f"Give the project's absolute `path`, or a `scope`: {GLOBAL} is for every project.")
    return _ProjectScopes(folder, own_scope(folder), read_project_file(folder, access).knowledge_scope)


async def write_knowledge(request: WriteKnowledge, call: Call) -> Reply:
    """Add an entry. One without a scope stays with its project."""
    project = None if request.scope else await call.services.off_loop(_project_scopes, request, call)

    def add(knowledge: Knowledge) -> Reply:
        scope = (project.named or project.own) if project else str(request.scope)
        if project and not project.named:
            create_own_scope(knowledge, scope, project.folder)
        entry = KnowledgeEntry(scope, request.content, request.context, request.task_size, author=call.caller.name)
        return {"id": entry.id, "scope": knowledge.put_entry(entry).scope}

    return await change_knowledge(call.services, call.caller, "write_knowledge", add)


def update_knowledge(knowledge: Knowledge, request: UpdateKnowledge, caller: Caller) -> Reply:
    changes = request.model_dump(exclude={"id"}, exclude_none=True)
    if request.task_size == "none":
        changes["task_size"] = None
    entry = replace(knowledge.entry(request.id), **changes, author=caller.name, updated_at=time.time())
    return {"id": entry.id, "scope": knowledge.put_entry(entry).scope}


def delete_knowledge(knowledge: Knowledge, request: EntryRequest, _: Caller) -> Reply:
    entry = knowledge.entry(request.id)
    knowledge.delete_entries({entry.id})
    return {"id": entry.id}


def resolve_knowledge_conflict(knowledge: Knowledge, request: ResolveConflict, _: Caller) -> Reply:
    active, suppressed = knowledge.resolve_conflict(request.active_id, request.suppressed_ids)
    return {"active_id": active, "suppressed_ids": suppressed}


async def get_task_context(request: GetTaskContext, call: Call) -> Reply:
    """Search the entries that a scope sees, and give the best by scope and id."""
    knowledge = await call.services.knowledge.read()
    if request.scope:
        entries = knowledge.visible_from(request.scope)
    else:
        project = await call.services.off_loop(_project_scopes, request, call)
        entries = knowledge.visible_from(project.named or GLOBAL, *knowledge.scopes.keys() & {project.own})
    ranker = SemanticRanker(call.services.embedder, call.warn)
    found = await call.services.off_loop(search, entries, request.queries, request.task_size, ranker)
    if len(found) > RESULTS:
        call.warn(f"These are the best {RESULTS} of {len(found):,} entries. Add words to narrow the search.")
    if not found:
        advice = "All the words of a query must match, so try fewer." if entries else "Check the scope."
        viewer = request.scope or "the project"
        call.warn(f"Nothing matched among the {len(entries):,} entries that {viewer} sees. {advice}")
    reply: Reply = {}
    for entry in found[:RESULTS]:
        reply.setdefault(entry.scope, {})[entry.id] = entry.content
    return reply


TOOLS = [
    SimpleTool(
        name="write_knowledge",
        description="Record a lasting rule or decision. Consulted models are shown it when it bears on a call: in this"
        " project if you give no scope, in every project with global:default, else where .confer.toml names the scope"
        " or a child.",
        request=WriteKnowledge,
        answer=write_knowledge,
        read_only=False,
    ),
    writing_tool("update_knowledge", "Change an entry, or move it to a scope.", UpdateKnowledge, update_knowledge),
    writing_tool("delete_knowledge", "Delete an entry. Those it suppressed return.", EntryRequest, delete_knowledge),
    writing_tool(
        "resolve_knowledge_conflict",
        "When entries contradict each other, keep one and hide the others from every search.",
        ResolveConflict,
        resolve_knowledge_conflict,
    ),
    SimpleTool(
        name="get_task_context",
        description="Before a task, find the team's knowledge in a scope and its ancestors: {scope: {id: content}}.",
        request=GetTaskContext,
        answer=get_task_context,
        permission="read",
    ),
]
