"""What Confer adds to a question: the team's knowledge, prompt versions and each project's memory."""

from pathlib import Path

from starlette.responses import Response

from console.visit import Action, ConsoleRequest, read_form, redirect
from knowledge.project_memory import ProjectMemory

_ENTRIES = 300
_PROJECT_DAYS = 30


async def _knowledge(visit: ConsoleRequest) -> Response:
    knowledge, words = await visit.services.knowledge.read(), visit.query("q").lower().split()
    matching = [
        entry
        for entry in reversed(knowledge.entries.values())
        if all(word in f"{entry.scope} {entry.gist}".lower() for word in words)
    ]
    return await visit.page("knowledge", knowledge=knowledge, entries=matching[:_ENTRIES], count=len(matching))


async def _prompts(visit: ConsoleRequest) -> Response:
    return await visit.page("prompts", **await visit.services.prompts.listing())


async def _pin(visit: ConsoleRequest) -> Response:
    form = await read_form(visit.request)
    await visit.services.prompts.pin(visit.caller, form.get("name", ""), form.get("version"))
    return redirect("/ui/prompts")


async def _memory(visit: ConsoleRequest) -> Response:
    services, caller = visit.services, visit.caller
    used = dict.fromkeys(run["project"] for run in await services.ledger.summaries(caller, _PROJECT_DAYS))
    folders = [Path(name) for name in used if name and not services.file_access(caller).denial_reason(Path(name))]
    memories = [await services.project_memory.show(caller, folder) for folder in folders]
    return await visit.page("memory", memories=[memory for memory in memories if memory["top_contexts"]])


async def _change_memory(visit: ConsoleRequest) -> Response:
    form = await read_form(visit.request)
    change = ProjectMemory.forget if "forget" in form else ProjectMemory.refresh
    await change(visit.services.project_memory, visit.caller, await visit.project(form.get("project_id", "")))
    return redirect("/ui/memory")


ACTIONS = [
    Action("GET", "/ui/knowledge", _knowledge),
    Action("GET", "/ui/prompts", _prompts),
    Action("POST", "/ui/prompts", _pin, "admin"),
    Action("GET", "/ui/memory", _memory),
    Action("POST", "/ui/memory", _change_memory, "write"),
]
