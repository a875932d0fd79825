"""The JSON API."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, RootModel
from starlette.responses import Response

from console import runs
from console.request import Action, ConsoleRequest
from conversation.caller import Permission
from foundation.errors import InputError
from knowledge.project_memory import ProjectMemory
from protocol.http.bodies import json_response
from sessions.messages import iso
from tools.base import Reply


class _RunBody(BaseModel, extra="forbid"):
    task_type: Literal["code_generation", "refactoring", "code_review"]
    user_input: str
    project_id: str | None = None
    options: dict[str, Any] | None = None


class _CheckBody(BaseModel, extra="forbid"):
    payload: dict[str, Any]


class _ProjectBody(BaseModel, extra="forbid"):
    project_id: str = ""


def _outcome(reply: Reply) -> Reply:
    """The keys that every run has, whichever tool made it."""
    return {
        "llm_output": reply.get("llm_output", reply.get("content", "")),
        "memory_snapshot": reply.get("memory_snapshot", ""),
        "retrieved_context": reply.get("retrieved_context", []),
        "quality_report": reply.get("quality_report"),
    }


def _record(run: runs.StoredRun) -> Reply:
    """A stored run as the API shows it."""
    return {
        "id": run["id"],
        "created_at": iso(run["created_at"]),
        "duration_ms": round(run["seconds"] * 1000),
        "task_type": run["reply"].get("task_type", run["tool"]),
        "user_input": runs.question_of(run),
        "project_id": run["project"],
        **{name: run[name] for name in ("tool", "status", "caller", "thread")},
        "usage": run["reply"].get("usage"),
    } | _outcome({"retrieved_context": run["sent"]} | run["reply"])


async def _run(request: ConsoleRequest) -> Reply:
    body = await request.body(_RunBody)
    started = time.monotonic()
    arguments = (body.options or {}) | {"task_type": body.task_type, "prompt": body.user_input}
    if body.project_id and body.project_id != "default":
        arguments["path"] = str(await request.project(body.project_id))
    reply = await request.call("implement", arguments)
    return reply | _outcome(reply) | {"duration_ms": round((time.monotonic() - started) * 1000)}


async def _runs(request: ConsoleRequest) -> list[Reply]:
    return await runs.latest(request, request.query_number("limit", 20, 200), _record)


async def _one_run(request: ConsoleRequest) -> Reply:
    run = await request.services.ledger.detail(request.path_id, request.caller)
    return _record(run) | {name: run[name] for name in ("prompt_versions", "sent", "omitted", "calls", "reply")}


async def _delete_run(request: ConsoleRequest) -> Reply:
    await runs.erase(request)
    return {"id": request.path_id, "deleted": True}


async def _run_stats(request: ConsoleRequest) -> Reply:
    async def task_type(line: Reply) -> str:
        run = await runs.load_if_kept(request, line, _record) if line["tool"] == "implement" else None
        return str(run["task_type"] if run else line["tool"])

    lines = await request.services.ledger.summaries(request.caller)
    return {
        "total_runs": len(lines),
        "project_count": len({line["project"] for line in lines} - {None}),
        "task_type_counts": Counter([await task_type(line) for line in lines]),
        "latest_run_at": iso(max((line["created_at"] for line in lines), default=None)),
    }


async def _prompts(request: ConsoleRequest) -> object:
    return (await request.services.prompts.listing())["prompts"]


async def _add_prompt(request: ConsoleRequest) -> Reply:
    return await request.services.prompts.add(request.caller, (await request.body(RootModel[dict[str, Any]])).root)


async def _memory(operation: Callable[..., Awaitable[Reply]], request: ConsoleRequest) -> Reply:
    """Do an operation on the memory of the project that the path, the query or the body names."""
    named = request.http.path_params.get("id") or request.query("project_id")
    if not named:
        named = (await request.body(_ProjectBody)).project_id
    if not named:
        raise InputError("Name the project's folder in `project_id`.")
    return await operation(request.services.project_memory, request.caller, await request.project(named))


async def _memory_stats(request: ConsoleRequest) -> Reply:
    return await request.services.project_memory.stats(request.caller)


async def _check(part: str, request: ConsoleRequest) -> Reply:
    """Run the check tool, and return one part of its report."""
    report = await request.call("check", (await request.body(_CheckBody)).payload)
    detail = {"count": 0, "violations": []} if part == "lint" and report[part]["status"] == "ok" else {}
    detail |= report[part] | {"isolation": report["isolation"]}
    return {"status": detail.pop("status"), "detail": detail}


def _api(
    method: str, path: str, answer: Callable[[ConsoleRequest], Awaitable[object]], needs: Permission = "read"
) -> Action:
    """An action that answers with JSON."""

    async def handler(request: ConsoleRequest) -> Response:
        return json_response(await answer(request))

    return Action(method, path, handler, needs)


ACTIONS = [
    _api("POST", "/run", _run, "write"),
    _api("GET", "/runs", _runs),
    _api("GET", "/runs/stats", _run_stats),
    _api("GET", "/runs/{id}", _one_run),
    _api("DELETE", "/runs/{id}", _delete_run, "write"),
    _api("GET", "/prompts", _prompts),
    _api("POST", "/prompts", _add_prompt, "admin"),
    _api("GET", "/memory", partial(_memory, ProjectMemory.show)),
    _api("GET", "/memory/stats", _memory_stats),
    _api("POST", "/memory/refresh", partial(_memory, ProjectMemory.refresh), "write"),
    _api("GET", "/memory/{id:path}/history", partial(_memory, ProjectMemory.history)),
    _api("DELETE", "/memory/{id:path}", partial(_memory, ProjectMemory.forget), "write"),
    *(_api("POST", f"/tool/{part}", partial(_check, part), "write") for part in ("lint", "test", "coverage")),
]
