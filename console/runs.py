"""Runs: what was asked, what each model was shown, and what it said."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from accounting.jobs import Job
from accounting.ledger import job_id_of
from accounting.spend import summed
from console.form import follow_up_of
from console.request import Action, ConsoleRequest, redirect
from console.reviews import history_of, review_of, show_review
from consultation.log import PROMPT_CHARS
from conversation.turns import Turn
from foundation.errors import NotFoundError
from review.review import Review

StoredRun = dict[str, Any]

_PAGE = 50
_BATCH = 20


async def load_if_kept(
    request: ConsoleRequest, line: StoredRun, summarise: Callable[[StoredRun], StoredRun]
) -> StoredRun | None:
    """Load and summarise the run behind a ledger line, unless its text expired or was deleted."""
    if line["created_at"] + line["seconds"] + request.services.threads.ttl > time.time():
        with suppress(NotFoundError):
            return summarise(await request.services.ledger.detail(line["id"], request.caller))
    return None


async def latest(request: ConsoleRequest, limit: int, summarise: Callable[[StoredRun], StoredRun]) -> list[StoredRun]:
    """The newest kept runs, of the project in the query if it names one.

    Each is summarised as it is loaded, since a whole one may hold megabytes of code.
    """
    named = request.query("project_id")
    project = named and str(await request.project(named))
    found: list[StoredRun] = []
    tried: set[str] = set()
    for days in (2, int(request.services.threads.ttl // 86400) + 2):  # a busy server's older days are long to read
        lines = await request.services.ledger.summaries(request.caller, days)
        lines = [line for line in lines if line["id"] not in tried and project in ("", line["project"])]
        tried |= {line["id"] for line in lines}
        for start in range(0, len(lines), _BATCH):
            batch = (load_if_kept(request, line, summarise) for line in lines[start : start + _BATCH])
            found += filter(None, await asyncio.gather(*batch))
            if len(found) >= limit:
                return found[:limit]
    return found


async def erase(request: ConsoleRequest) -> None:
    """Erase the text of the run in the path, and record who did."""
    run = await request.services.ledger.detail(request.path_id, request.caller)
    await request.services.ledger.erase_run(run["id"])
    await request.services.audit.record("run_deleted", request.caller.name, run["thread"], run=run["id"])


def question_of(run: StoredRun) -> str:
    """The run's first question, in full."""
    return str(run["questions"][0]["text"] if run["questions"] else run["prompt"])


def _row(run: StoredRun) -> StoredRun:
    """What the list of runs shows of one."""
    return {name: run[name] for name in ("id", "tool", "status", "prompt", "caller", "created_at", "seconds")} | {
        "models": [call["model"] for call in run["calls"]],
        "failed": sum(call["outcome"] == "error" for call in run["calls"]),
        "total": summed(run["calls"]),
        "reply": {name: run["reply"].get(name) for name in ("verdict", "incomplete")},
        "review": Review.from_json(run["reply"]),
    }


async def _listing(request: ConsoleRequest) -> Response:
    services = request.services
    limit = request.query_number("limit", _PAGE, 1000)
    await services.rescue.adopt_orphans()
    jobs = [job for job in await services.jobs.listing(request.caller) if job.state == "running"]
    # What a poll compares must cost less than loading the runs themselves.
    lines = await services.ledger.summaries(request.caller, 2)
    running = await services.ledger.running()
    states = [(line["id"], line["status"], line["id"] in running) for line in lines]
    live = [states, [(job.id, _stage_of(job)) for job in jobs]]
    found = [] if request.has_seen(live) else await latest(request, limit + 1, _row)
    job_ids = {job.id for job in jobs}
    return await request.page(
        "runs",
        live=live,
        runs=[run for run in found[:limit] if job_id_of(run["id"]) not in job_ids],
        running=running,
        more=len(found) > limit,
        jobs=[(job, _stage_of(job)) for job in jobs],
    )


def _stage_of(job: Job) -> str:
    done = sum(member["status"] == "done" for member in job.members)
    return f"{done} of {len(job.members)} answered" if job.members else "preparing"


async def _run(request: ConsoleRequest) -> Response:
    run = await request.services.ledger.detail(request.path_id, request.caller)
    is_running = run["status"] == "unfinished" and run["id"] in await request.services.ledger.running()
    history = await history_of(request, run)
    turns = [*(history or ()), *map(Turn.from_json, run["questions"])]
    return await request.page(
        "run",
        live=[call["outcome"] for call in run["calls"]] if is_running else None,
        run=run,
        reply=run["reply"],
        has_thread=history is not None,
        follow_up=follow_up_of(history[-1]) if history else None,
        shown=await show_review(request, run, history or ()),
        question=_as_typed(run, history or ()),
        excerpts={excerpt.label: excerpt for turn in turns for excerpt in turn.shown},
    )


def _as_typed(run: StoredRun, history: Sequence[Turn]) -> str:
    """The run's question. The short copy lacks the notes that Confer adds, but a long question is cut there."""
    opening = str(run["prompt"])
    if len(opening) < PROMPT_CHARS:
        return opening
    return next((turn.text for turn in reversed(history) if turn.text.startswith(opening)), question_of(run))


async def _prompt(request: ConsoleRequest) -> Response:
    ledger = request.services.ledger
    run = await ledger.detail(request.path_id, request.caller)
    call = run["calls"][request.query_number("call", 1, len(run["calls"])) - 1]
    (messages,) = await ledger.prompts(run | {"calls": [call]}, request.caller)
    return await request.page("prompt", run=run, call=call, messages=messages)


async def _patch(request: ConsoleRequest) -> Response:
    """The run's patch, or the test and the fix of the finding in the query."""
    run = await request.services.ledger.detail(request.path_id, request.caller)
    patch = run["reply"].get("patch")
    if finding_id := request.query("finding"):
        review = review_of(run, await history_of(request, run) or ()) or Review()
        patch = next((each.proof.patch for each in review.findings if each.proof and each.id == finding_id), None)
    if not patch:
        raise NotFoundError(f"The run {run['id']} made no such patch.")
    saved_as = {"content-disposition": f'attachment; filename="{finding_id or run["id"]}.patch"'}
    return Response(patch, headers=saved_as, media_type="text/x-diff")


async def _delete(request: ConsoleRequest) -> Response:
    await erase(request)
    return redirect("/ui/runs")


ACTIONS = [
    Action("GET", "/ui/runs", _listing),
    Action("GET", "/ui/runs/{id}", _run),
    Action("GET", "/ui/runs/{id}/prompt", _prompt),
    Action("GET", "/ui/runs/{id}/patch", _patch),
    Action("POST", "/ui/runs/{id}/delete", _delete, "write"),
]
