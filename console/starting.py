"""Starting a run from the form, and the page that follows it as a job."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, get_args

from starlette.responses import Response

from accounting.jobs import Job
from conf.settings import ThinkingMode
from console.form import LABELS, TASKS, FormTask, arguments_for
from console.request import Action, ConsoleRequest, read_form, redirect
from foundation.errors import InputError, NotFoundError
from protocol.http.bodies import status_of
from tools.base import Reply
from workspace.project import readable_repository

_MISTAKE_SECONDS = 5.0
_LISTING_SECONDS = 3.0
_OFFERED_MODELS = 4  # of each provider, as buttons; the field completes every name


async def _form(
    request: ConsoleRequest, form: Mapping[str, str] | None = None, error: str = "", status: int = 200
) -> Response:
    tools = request.replica.dispatcher.tools
    settings = request.services.settings
    may_run_code = settings.remote_execution or not request.caller.remote
    usable = {name for name, tool in tools.items() if may_run_code or not tool.runs_code}
    if form is None:
        form = dict(request.http.query_params)
        if "continuation_id" not in form:  # a thread has its own
            form.setdefault("path", await request.services.off_loop(_usual_folder, request))
    models = await _model_names(request)
    return await request.page(
        "new",
        status=status,
        tasks={name: task for name, task in TASKS.items() if task.tool in usable},
        labels=LABELS,
        form=form,
        error=error,
        settings=settings,
        thinking_modes=get_args(ThinkingMode),
        may_prove="implement" in usable,
        models=[name for names in models for name in names],
        offered=[name for names in models for name in names[:_OFFERED_MODELS]],
    )


def _usual_folder(request: ConsoleRequest) -> str:
    """Where the console was started, or a team server's only root, if that is in a repository. This blocks."""
    caller = request.caller
    settings = request.services.settings
    access = request.services.file_access(caller)
    places = (access.roots or ()) if caller.remote else [settings.project or caller.folder]
    place = places[0] if len(places) == 1 else None
    return str(place) if place and not access.denial_reason(place) and readable_repository(place, access) else ""


async def _model_names(request: ConsoleRequest) -> list[list[str]]:
    """Each provider's models that the caller may ask, the best first. The form does not wait long for them."""
    may_run_programs = request.services.may_run_programs(request.caller)
    offers = []
    with suppress(TimeoutError):
        offers = await asyncio.wait_for(request.services.models.list_models(), _LISTING_SECONDS)
    return [
        [
            model.id if model.runs_program else model.name
            for model in offer.models
            if not model.successor and (may_run_programs or not model.runs_program)
        ]
        for offer in offers
    ]


async def _start(request: ConsoleRequest) -> Response:
    form = await read_form(request.http)
    task = TASKS.get(form.get("task", ""))
    if task is None:
        raise InputError("Choose what to run.")
    try:
        reply = await _until_under_way(request, task, arguments_for(task, form))
    except InputError as error:
        reply = error.reply()
    if job_id := reply.get("job_id"):
        return redirect(f"/ui/jobs/{job_id}")
    if reply["status"] == "error":
        return await _form(request, form, reply["content"], status_of(reply["code"]))
    return await _outcome(request, task.tool, reply, form.get("prompt", ""))


async def _until_under_way(request: ConsoleRequest, task: FormTask, arguments: dict[str, Any]) -> Reply:
    """Start a job, and wait until it asks a model. A mistake is best shown on the form, with all that was typed."""
    reply = await request.start(task.tool, arguments, 0)
    if job_id := reply.get("job_id"):
        begun = Job(job_id, task.tool, request.caller.name)
        async for job in request.services.jobs.watch(begun, request.caller, _MISTAKE_SECONDS):
            if job.reply or job.members:
                return job.reply or reply
    return reply


async def _outcome(request: ConsoleRequest, tool: str, reply: Reply, question: str) -> Response:
    """Lead to a finished call's run. One that asked no model has none, so its reply is shown."""
    if run_id := reply.get("metadata", {}).get("run_id"):
        return redirect(f"/ui/runs/{run_id}")
    if reply.get("code") == "CANCELLED":
        reply = reply | {"status": "cancelled", "content": ""}
    return await request.page("outcome", tool=tool, reply=reply, question=question)


async def _load_job(request: ConsoleRequest) -> Job:
    try:
        return await request.services.jobs.load(request.path_id, request.caller)
    except NotFoundError:
        raise NotFoundError("There is no such job: it expired, or its run was deleted. See Runs.") from None


async def _job(request: ConsoleRequest) -> Response:
    job = await _load_job(request)
    if job.reply:
        return await _outcome(request, job.tool, job.reply, job.question)
    return await request.page("job", live=job.beat_at if job.state == "running" else None, job=job)


async def _cancel(request: ConsoleRequest) -> Response:
    job = await _load_job(request)
    await request.replica.dispatcher.call("job", {"job_id": job.id, "cancel": True}, request.caller)
    return redirect(f"/ui/jobs/{job.id}")


ACTIONS = [
    Action("GET", "/ui/new", _form, "write"),
    Action("POST", "/ui/new", _start, "write"),
    Action("GET", "/ui/jobs/{id}", _job),
    Action("POST", "/ui/jobs/{id}/cancel", _cancel, "write"),
]
