"""The form that starts a run, and the page that follows it as a job."""

from typing import Any, NamedTuple

from starlette.responses import Response

from console.visit import Action, ConsoleRequest, read_form, redirect
from foundation.errors import InputError
from protocol.http.gate import status_of


class Task(NamedTuple):
    title: str
    tool: str
    fixed: dict[str, str]


_MISTAKE_SECONDS = 1.0
_TASKS = {
    "chat": Task("Ask", "chat", {}),
    "codereview": Task("Review code", "codereview", {}),
    "precommit": Task("Review the uncommitted change", "precommit", {}),
    "debug": Task("Debug", "debug", {}),
    "consensus": Task("Get a consensus", "consensus", {}),
    "code_generation": Task("Write a tested patch", "implement", {"task_type": "code_generation"}),
    "refactoring": Task("Refactor", "implement", {"task_type": "refactoring"}),
    "check": Task("Lint and test", "check", {}),
}


def _arguments(task: Task, form: dict[str, str]) -> dict[str, Any]:
    if task.tool == "check":
        return {"path": form.get("path")}
    arguments: dict[str, Any] = {name: form[name] for name in ("prompt", "path", "continuation_id") if name in form}
    if models := form.get("models", "").strip(", "):
        arguments["models" if "," in models or task.tool == "consensus" else "model"] = models
    if "files" in form:
        arguments["files"] = [line.strip() for line in form["files"].splitlines()]
    if "code" in form:
        arguments["inline_files"] = [{"path": form.get("code_name", "pasted"), "content": form["code"]}]
    return arguments | task.fixed


async def _form(
    visit: ConsoleRequest, form: dict[str, str] | None = None, error: str = "", status: int = 200
) -> Response:
    tools, settings = visit.replica.dispatcher.tools, visit.services.settings
    may_run_code = settings.remote_execution or not visit.caller.remote
    usable = {name for name, tool in tools.items() if may_run_code or not tool.runs_code}
    tasks = {name: task for name, task in _TASKS.items() if task.tool in usable}
    filled = form or dict(visit.request.query_params)
    return await visit.page("new", status=status, tasks=tasks, form=filled, error=error, settings=settings)


async def _start(visit: ConsoleRequest) -> Response:
    form = await read_form(visit.request)
    if (task := _TASKS.get(form.get("task", ""))) is None:
        raise InputError("Choose what to run.")
    # A mistyped file or model fails at once, and is best shown on the form with all that was typed.
    reply = await visit.start(task.tool, _arguments(task, form), _MISTAKE_SECONDS)
    if job_id := reply.get("job_id"):
        return redirect(f"/ui/jobs/{job_id}")
    if reply["status"] == "error":
        return await _form(visit, form, reply["content"], status_of(reply["code"]))
    return await _outcome(visit, task.tool, reply)


async def _outcome(visit: ConsoleRequest, tool: str, reply: dict[str, Any]) -> Response:
    if run_id := reply.get("metadata", {}).get("run_id"):
        return redirect(f"/ui/runs/{run_id}")
    return await visit.page("outcome", tool=tool, reply=reply)  # no model was asked, so there is no run


async def _job(visit: ConsoleRequest) -> Response:
    job = await visit.services.jobs.load(visit.subject, visit.caller)
    if job.reply:
        return await _outcome(visit, job.tool, job.reply)
    return await visit.page("job", live=job.beat_at if job.state == "running" else None, job=job)


async def _cancel(visit: ConsoleRequest) -> Response:
    job = await visit.services.jobs.load(visit.subject, visit.caller)
    await visit.replica.dispatcher.call("job", {"job_id": job.id, "cancel": True}, visit.caller)
    return redirect(f"/ui/jobs/{job.id}")


ACTIONS = [
    Action("GET", "/ui/new", _form, "write"),
    Action("POST", "/ui/new", _start, "write"),
    Action("GET", "/ui/jobs/{id}", _job),
    Action("POST", "/ui/jobs/{id}/cancel", _cancel, "write"),
]
