"""The form that starts a run, and the page that follows it as a job."""

from typing import Any, NamedTuple

from starlette.responses import Response

from console.request import Action, ConsoleRequest, read_form, redirect
from foundation.errors import InputError
from protocol.http.bodies import status_of


class FormTask(NamedTuple):
    """One choice of the form: a tool, and the arguments that the choice fixes."""

    title: str
    tool: str
    fixed: dict[str, str]


_MISTAKE_SECONDS = 1.0
_TASKS = {
    "chat": FormTask("Ask", "chat", {}),
    "codereview": FormTask("Review code", "codereview", {}),
    "precommit": FormTask("Review the uncommitted change", "precommit", {}),
    "debug": FormTask("Debug", "debug", {}),
    "consensus": FormTask("Get a consensus", "consensus", {}),
    "code_generation": FormTask("Write a tested patch", "implement", {"task_type": "code_generation"}),
    "refactoring": FormTask("Refactor", "implement", {"task_type": "refactoring"}),
    "check": FormTask("Lint and test", "check", {}),
}


def _arguments(task: FormTask, form: dict[str, str]) -> dict[str, Any]:
    if task.tool == "check":
        return {"path": form.get("path")}
    arguments: dict[str, Any] = {name: form[name] for name in ("prompt", "path", "continuation_id") if name in form}
    if models := form.get("models", "").strip(", "):
        is_panel = "," in models or task.tool == "consensus"
        arguments["models" if is_panel else "model"] = models
    if "files" in form:
        arguments["files"] = [line.strip() for line in form["files"].splitlines()]
    if "code" in form:
        arguments["inline_files"] = [{"path": form.get("code_name", "pasted"), "content": form["code"]}]
    return arguments | task.fixed


async def _form(
    request: ConsoleRequest, form: dict[str, str] | None = None, error: str = "", status: int = 200
) -> Response:
    tools = request.replica.dispatcher.tools
    settings = request.services.settings
    may_run_code = settings.remote_execution or not request.caller.remote
    usable = {name for name, tool in tools.items() if may_run_code or not tool.runs_code}
    tasks = {name: task for name, task in _TASKS.items() if task.tool in usable}
    filled = form or dict(request.http.query_params)
    return await request.page("new", status=status, tasks=tasks, form=filled, error=error, settings=settings)


async def _start(request: ConsoleRequest) -> Response:
    form = await read_form(request.http)
    task = _TASKS.get(form.get("task", ""))
    if task is None:
        raise InputError("Choose what to run.")
    # A mistyped file or model fails at once, and is best shown on the form with all that was typed.
    reply = await request.start(task.tool, _arguments(task, form), _MISTAKE_SECONDS)
    if job_id := reply.get("job_id"):
        return redirect(f"/ui/jobs/{job_id}")
    if reply["status"] == "error":
        return await _form(request, form, reply["content"], status_of(reply["code"]))
    return await _outcome(request, task.tool, reply)


async def _outcome(request: ConsoleRequest, tool: str, reply: dict[str, Any]) -> Response:
    """Lead to a finished call's run, or show its reply if it has none."""
    if run_id := reply.get("metadata", {}).get("run_id"):
        return redirect(f"/ui/runs/{run_id}")
    return await request.page("outcome", tool=tool, reply=reply)  # no model was asked, so there is no run


async def _job(request: ConsoleRequest) -> Response:
    job = await request.services.jobs.load(request.path_id, request.caller)
    if job.reply:
        return await _outcome(request, job.tool, job.reply)
    return await request.page("job", live=job.beat_at if job.state == "running" else None, job=job)


async def _cancel(request: ConsoleRequest) -> Response:
    job = await request.services.jobs.load(request.path_id, request.caller)
    await request.replica.dispatcher.call("job", {"job_id": job.id, "cancel": True}, request.caller)
    return redirect(f"/ui/jobs/{job.id}")


ACTIONS = [
    Action("GET", "/ui/new", _form, "write"),
    Action("POST", "/ui/new", _start, "write"),
    Action("GET", "/ui/jobs/{id}", _job),
    Action("POST", "/ui/jobs/{id}/cancel", _cancel, "write"),
]
