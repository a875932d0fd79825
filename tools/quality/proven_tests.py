"""testgen with `run_checks`: tests that were really run, and the coverage that they add."""

from dataclasses import replace

from conf.errors import InputError
from tools.arguments import ModelRequest
from tools.base import Reply
from tools.call import Call
from tools.consultation.inquiry import Inquiry
from tools.consultation.project import Project
from tools.quality.bench import open_bench
from tools.quality.loop import EDITING, Loop
from workspace.checks.report import coverage_added


async def proven_tests(
    request: ModelRequest, call: Call, project: Project, inquiry: Inquiry, select: list[str]
) -> Reply:
    if project.folder is None or request.models:
        raise InputError("With run_checks, testgen needs the project's folder as `path`, and one `model`.")
    inquiry = replace(inquiry, prompts=("testgen", "implement_tests", *EDITING))
    async with open_bench(call, project, written=True, select=select) as bench:
        loop = Loop(bench, project, request, inquiry, tests_only=True)
        reply = await loop.run()
    if loop.best and loop.best.results and loop.best.results.coverage.status == "ok":
        reply["coverage_added"] = coverage_added(loop.best.results.coverage, loop.best.before.coverage)
    return reply
