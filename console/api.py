"""The JSON API."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, RootModel
from starlette.responses import Response

from console import runs
from console.visit import Action, ConsoleRequest
from conversation.caller import Permission
from foundation.errors import InputError
from knowledge.project_memory import ProjectMemory
from protocol.http.gate import json_response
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


def _record(run: runs.Detail) -> Reply:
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


async def _run(visit: ConsoleRequest) -> Reply:
    body, started = await visit.body(_RunBody), time.monotonic()
    arguments = (body.options or {}) | {"task_type": body.task_type, "prompt": body.user_input}
    if body.project_id and body.project_id != "default":
        arguments["path"] = str(await visit.project(body.project_id))
    reply = await visit.call("implement", arguments)
    return reply | _outcome(reply) | {"duration_ms": round((time.monotonic() - started) * 1000)}


async def _runs(visit: ConsoleRequest) -> list[Reply]:
    return await runs.latest(visit, visit.number("limit", 20, 200), _record)


async def _one_run(visit: ConsoleRequest) -> Reply:
    run = await visit.services.ledger.detail(visit.subject, visit.caller)
    return _record(run) | {name: run[name] for name in ("prompt_versions", "sent", "omitted", "calls", "reply")}


async def _delete_run(visit: ConsoleRequest) -> Reply:
    await runs.erase(visit)
    return {"id": visit.subject, "deleted": True}


async def _run_stats(visit: ConsoleRequest) -> Reply:
    async def task_type(line: Reply) -> str:
        run = await runs.kept(visit, line, _record) if line["tool"] == "implement" else None
        return str(run["task_type"] if run else line["tool"])

    lines = await visit.services.ledger.summaries(visit.caller)
    return {
        "total_runs": len(lines),
        "project_count": len({line["project"] for line in lines} - {None}),
        "task_type_counts": Counter([await task_type(line) for line in lines]),
        "latest_run_at": iso(max((line["created_at"] for line in lines), default=None)),
    }


async def _prompts(visit: ConsoleRequest) -> object:
    return (await visit.services.prompts.listing())["prompts"]


async def _add_prompt(visit: ConsoleRequest) -> Reply:
    return await visit.services.prompts.add(visit.caller, (await visit.body(RootModel[dict[str, Any]])).root)


async def _memory(operation: Callable[..., Awaitable[Reply]], visit: ConsoleRequest) -> Reply:
    named = visit.request.path_params.get("id") or visit.query("project_id")
    if not (named := named or (await visit.body(_ProjectBody)).project_id):
        raise InputError("Name the project's folder in `project_id`.")
    return await operation(visit.services.project_memory, visit.caller, await visit.project(named))


async def _memory_stats(visit: ConsoleRequest) -> Reply:
    return await visit.services.project_memory.stats(visit.caller)


async def _check(part: str, visit: ConsoleRequest) -> Reply:
    report = await visit.call("check", (await visit.body(_CheckBody)).payload)
    detail = {"count": 0, "violations": []} if part == "lint" and report[part]["status"] == "ok" else {}
    detail |= report[part] | {"isolation": report["isolation"]}
    return {"status": detail.pop("status"), "detail": detail}


def _api(
    method: str, path: str, answer: Callable[[ConsoleRequest], Awaitable[object]], needs: Permission = "read"
) -> Action:
    async def handler(visit: ConsoleRequest) -> Response:
        return json_response(await answer(visit))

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
