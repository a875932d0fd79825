"""job: wait for, page through, cancel or list calls that outlasted their client's time limit."""

from contextlib import suppress
from dataclasses import replace

from pydantic import Field

from accounting.jobs import Job
from conf.clients import client_limits
from foundation.errors import InputError, RefusedError
from foundation.pages import paginate, size_of
from sessions.messages import iso
from storage.base import StoreError
from tools.arguments import Arguments
from tools.base import Reply, SimpleTool
from tools.call import Call

_LISTED = 20
_CANCEL_SECONDS = 15
_RUNNING_KEYS_CHARS = 600  # room for a running job's other keys


class JobRequest(Arguments):
    """Which job to wait for, page through or cancel."""

    job_id: str | None = Field(None, description="Omit to list jobs")
    page: int = Field(1, ge=1)
    cancel: bool = False
    wait_seconds: float | None = Field(None, ge=0, description="0 only looks; default is as long as your client allows")


async def job(request: JobRequest, call: Call) -> Reply:
    """Wait for a job and give a page of its reply; or cancel it, or list the caller's jobs."""
    jobs = call.services.jobs
    limits = client_limits(call.caller.client, call.settings, is_remote=call.caller.remote)
    await call.services.rescue.adopt_orphans()
    if request.job_id is None:
        if request.cancel:
            raise InputError("Say which job to cancel in job_id. Call job without arguments to list them.")
        return {"jobs": [_listed(each) for each in (await jobs.listing(call.caller))[:_LISTED]]}
    found = await jobs.load(request.job_id.strip(), call.caller)
    wait = limits.wait_seconds if request.wait_seconds is None else min(request.wait_seconds, 3600)
    too_late = request.cancel and found.state != "running"
    if request.cancel and not too_late:
        if not call.caller.may("write"):
            raise RefusedError("Cancelling a job needs the write permission. Ask for a token that has it.")
        await jobs.signal(found.id, "cancel")
        wait = _CANCEL_SECONDS
    async for latest in jobs.watch(found, call.caller, wait):
        found = latest
        call.progress(latest.progress)
    if found.state == "running":
        return running_reply(found, limits.page_chars)
    if found.state == "lost":  # perhaps only now, with answers that its last heartbeat lacked
        await call.services.rescue.adopt_orphans()
        found = await jobs.load(found.id, call.caller)
    reply = found.reply or _lost_reply(found)
    page_chars = limits.page_for(reply)
    if found.page_chars is None and size_of(reply) > page_chars and found.state == "finished":
        found = replace(found, page_chars=page_chars)
        with suppress(StoreError):
            await jobs.save(found)
    pages = paginate(reply, found.id, found.page_chars or page_chars)
    if request.page > len(pages):
        raise InputError(f"Job {found.id} has no page {request.page}: its last is {len(pages)}.")
    if too_late:  # the call's warnings take the place of the reply's, so those join them
        for warning in (*pages[request.page - 1].get("warnings", ()), "The job had ended, so nothing was cancelled."):
            call.warn(warning)
    obeyed = request.cancel and reply.get("code") == "CANCELLED"  # what was asked for, so no error
    ids = _ids(replace(found, thread=reply.get("continuation_id")))
    return ids | pages[request.page - 1] | ({"status": "cancelled"} if obeyed else {})


def running_reply(running: Job, page_chars: int) -> Reply:
    """The reply for a job that is still running. Finished members come with their answers, as far as those fit."""
    members = []
    room = page_chars - _RUNNING_KEYS_CHARS
    for member in running.members:
        shown = {"model": member["model"], "status": member["status"], "characters": len(member["content"])}
        if member["status"] == "done" and size_of(member) < room:
            shown = member
        elif "error" in member and size_of(member["error"]) < room:
            shown["error"] = member["error"]
        members.append(shown)
        room -= size_of(shown)
    return _ids(running) | {
        "status": "running",
        "next_steps": "The work goes on. Call job with this job_id to wait for the answer. Do not ask again.",
        "progress": running.progress,
        "members": members,
    }


def _ids(job: Job) -> Reply:
    return ({"continuation_id": job.thread} if job.thread else {}) | {"job_id": job.id}


def _lost_reply(lost: Job) -> Reply:
    remedy = f"Call {lost.tool} again."
    if any(member["status"] == "done" for member in lost.members):
        remedy = f"The finished answers are in `partial` and in the thread. Call {lost.tool} again only for the rest."
    return _ids(lost) | {
        "status": "error",
        "content": f"The job failed: the process that ran it has stopped. {remedy}",
        "code": "JOB_LOST",
        "partial": [member for member in lost.members if member["content"]],
    }


def _listed(job: Job) -> Reply:
    status = job.reply["status"] if job.reply else "running" if job.state == "running" else "error"
    return _ids(job) | {"tool": job.tool, "status": status, "created_at": iso(job.created_at, "seconds")}


TOOL = SimpleTool(
    name="job",
    description="Wait for a call that returned status running, read a long reply's next page, cancel, or list jobs.",
    request=JobRequest,
    permission="read",
    paged=False,
    answer=job,
)
