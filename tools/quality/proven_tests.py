"""testgen with `run_checks`: tests that were really run, and the coverage that they add."""

from dataclasses import replace

from checks.check_runner import open_check_runner
from checks.report import coverage_added
from consultation.project import Project
from consultation.question import Inquiry
from foundation.errors import InputError
from patching.loop import EDITING, PatchLoop
from tools.arguments import ModelRequest
from tools.base import Reply
from tools.call import Call


async def proven_tests(
    request: ModelRequest, call: Call, project: Project, inquiry: Inquiry, select: list[str]
) -> Reply:
    if project.folder is None or request.models:
        raise InputError("With run_checks, testgen needs the project's folder as `path`, and one `model`.")
    inquiry = replace(inquiry, prompts=("testgen", "implement_tests", *EDITING))
    async with open_check_runner(call, project, written=True, select=select) as runner:
        loop = PatchLoop(runner, project, request, inquiry, tests_only=True)
        reply = await loop.run()
    if loop.best and loop.best.results and loop.best.results.coverage.status == "ok":
        reply["coverage_added"] = coverage_added(loop.best.results.coverage, loop.best.before.coverage)
    return reply
