"""The pages of what Confer adds to a question: knowledge, prompt versions and each project's memory."""

from pathlib import Path

from starlette.responses import Response

from console.request import Action, ConsoleRequest, read_form, redirect
from knowledge.project_memory import ProjectMemory

_ENTRIES = 300
_PROJECT_DAYS = 30


async def _knowledge(request: ConsoleRequest) -> Response:
    knowledge = await request.services.knowledge.read()
    words = request.query("q").lower().split()
    matching = [
        entry
        for entry in reversed(knowledge.entries.values())
        if all(word in f"{entry.scope} {entry.gist}".lower() for word in words)
    ]
    return await request.page("knowledge", knowledge=knowledge, entries=matching[:_ENTRIES], count=len(matching))


async def _prompts(request: ConsoleRequest) -> Response:
    return await request.page("prompts", **await request.services.prompts.listing())


async def _pin(request: ConsoleRequest) -> Response:
    form = await read_form(request.http)
    await request.services.prompts.pin(request.caller, form.get("name", ""), form.get("version"))
    return redirect("/ui/prompts")


async def _memory(request: ConsoleRequest) -> Response:
    services = request.services
    caller = request.caller
    used = dict.fromkeys(run["project"] for run in await services.ledger.summaries(caller, _PROJECT_DAYS))
    folders = [Path(name) for name in used if name and not services.file_access(caller).denial_reason(Path(name))]
    memories = [await services.project_memory.show(caller, folder) for folder in folders]
    return await request.page("memory", memories=[memory for memory in memories if memory["top_contexts"]])


async def _change_memory(request: ConsoleRequest) -> Response:
    form = await read_form(request.http)
    change = ProjectMemory.forget if "forget" in form else ProjectMemory.refresh
    await change(request.services.project_memory, request.caller, await request.project(form.get("project_id", "")))
    return redirect("/ui/memory")


ACTIONS = [
    Action("GET", "/ui/knowledge", _knowledge),
    Action("GET", "/ui/prompts", _prompts),
    Action("POST", "/ui/prompts", _pin, "admin"),
    Action("GET", "/ui/memory", _memory),
    Action("POST", "/ui/memory", _change_memory, "write"),
]
