"""The tools that write and find knowledge entries."""

import time
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from conversation.caller import Caller
from knowledge.model import LABEL_CHARS, Knowledge, KnowledgeEntry, TaskSize
from knowledge.search import RESULTS, search
from knowledge.semantic import SemanticRanker
from tools.arguments import Arguments
from tools.base import Reply, SimpleTool
from tools.call import Call
from tools.knowledge.access import writing_tool
from tools.knowledge.scopes import ScopeRequest


class WriteKnowledge(ScopeRequest):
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


class GetTaskContext(ScopeRequest):
    """Keywords to search a scope and its ancestors for."""

    queries: list[Annotated[str, Field(max_length=LABEL_CHARS)]] = Field(
        description="A few keywords each; all the words of one must match. * lists all", min_length=1, max_length=50
    )
    task_size: TaskSize | None = Field(None, description="Leave out entries for smaller tasks")


def write_knowledge(knowledge: Knowledge, request: WriteKnowledge, caller: Caller) -> Reply:
    entry = knowledge.put_entry(KnowledgeEntry(**request.model_dump(), author=caller.name))
    return {"id": entry.id, "scope": entry.scope}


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
    entries = (await call.services.knowledge.read()).visible_from(request.scope)
    ranker = SemanticRanker(call.services.embedder, call.warn)
    found = await call.services.off_loop(search, entries, request.queries, request.task_size, ranker)
    if len(found) > RESULTS:
        call.warn(f"These are the best {RESULTS} of {len(found):,} entries. Add words to narrow the search.")
    if not found:
        advice = "All the words of a query must match, so try fewer." if entries else "Check the scope."
        call.warn(f"Nothing matched among the {len(entries):,} entries that {request.scope} sees. {advice}")
    reply: Reply = {}
    for entry in found[:RESULTS]:
        reply.setdefault(entry.scope, {})[entry.id] = entry.content
    return reply


TOOLS = [
    writing_tool(
        "write_knowledge",
        "Record a lasting rule or decision. Consulted models are shown it when it bears on a call: in every project"
        ' if scope is global:default, else only where .confer.toml has [knowledge] scope = "that scope, or a child".',
        WriteKnowledge,
        write_knowledge,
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
