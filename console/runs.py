"""Runs: what was asked, what each model was shown, and what it said."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from accounting.spend import summed
from console.request import Action, ConsoleRequest, redirect
from conversation.turns import Turn
from foundation.errors import NotFoundError
from review.finding import Finding
from review.parsing import ParsedAnswer, parse_review
from review.review import Review
from workspace.excerpt import Excerpt

StoredRun = dict[str, Any]

_PAGE = 50
_BATCH = 20
_LINES_AROUND = 3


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


def as_review(text: str) -> ParsedAnswer | None:
    """A model's answer taken apart, if it is a review in JSON."""
    review = parse_review(text, "") if '"findings"' in text else None
    return review if review and review.parsed else None


def _cited(finding: Finding, shown: Sequence[Excerpt]) -> Excerpt | None:
    """The lines around a finding as the model saw them, which may not be as they are now."""
    if finding.citation == "missing":
        return None
    line = finding.line or 0
    for excerpt in reversed(shown):
        if excerpt.path == finding.file and 0 < excerpt.start <= line <= excerpt.end:
            return excerpt.part(line - _LINES_AROUND, line + _LINES_AROUND)
    return None


def _row(run: StoredRun) -> StoredRun:
    """What the list of runs shows of one."""
    return {name: run[name] for name in ("id", "tool", "status", "prompt", "caller", "created_at", "seconds")} | {
        "models": [call["model"] for call in run["calls"]],
        "total": summed(run["calls"]),
        "reply": {name: run["reply"].get(name) for name in ("verdict", "incomplete")},
    }


async def _listing(request: ConsoleRequest) -> Response:
    limit = request.query_number("limit", _PAGE, 1000)
    await request.services.rescue.adopt_orphans()
    runs, jobs = await asyncio.gather(latest(request, limit + 1, _row), request.services.jobs.listing(request.caller))
    running = [job for job in jobs if job.state == "running"]
    return await request.page("runs", runs=runs[:limit], more=len(runs) > limit, jobs=running)


async def _run(request: ConsoleRequest) -> Response:
    run = await request.services.ledger.detail(request.path_id, request.caller)
    asked = [Turn.from_json(question) for question in run["questions"]]
    review = Review.from_json(run["reply"])
    earlier = []
    until = max(call["until"] for call in run["calls"])
    if until and review.findings:
        with suppress(NotFoundError):
            turns = (await request.services.threads.load(run["thread"], request.caller)).turns
            earlier = [turn for turn in turns if turn.id <= until and turn.visibility == "public"]
    shown = [excerpt for turn in (*earlier, *asked) for excerpt in turn.shown]
    return await request.page(
        "run",
        run=run,
        reply=run["reply"],
        review=review,
        question=question_of(run),
        findings=[(finding, _cited(finding, shown)) for finding in review.findings],
        excerpts={excerpt.label: excerpt for excerpt in shown},
        as_review=as_review,
    )


async def _prompt(request: ConsoleRequest) -> Response:
    ledger = request.services.ledger
    run = await ledger.detail(request.path_id, request.caller)
    call = run["calls"][request.query_number("call", 1, len(run["calls"])) - 1]
    (messages,) = await ledger.prompts(run | {"calls": [call]}, request.caller)
    return await request.page("prompt", run=run, call=call, messages=messages)


async def _patch(request: ConsoleRequest) -> Response:
    run = await request.services.ledger.detail(request.path_id, request.caller)
    if "patch" not in run["reply"]:
        raise NotFoundError(f"The run {run['id']} made no patch.")
    saved_as = {"content-disposition": f'attachment; filename="{run["id"]}.patch"'}
    return Response(run["reply"]["patch"], headers=saved_as, media_type="text/x-diff")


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
