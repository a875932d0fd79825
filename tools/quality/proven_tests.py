"""testgen with `run_checks`: tests that were really run, and the coverage that they add."""

from collections.abc import Sequence
from dataclasses import replace

from checks.report import coverage_added
from consultation.consultant import Consultant
from consultation.question import Question
from foundation.errors import InputError
from patching.task import EDITING, PatchLimits, with_existing_tests
from tools.base import Reply
from tools.call import Call
from tools.quality.patches import patch_reply, unchecked_dry_run_reply, write_patch


async def proven_tests(question: Question, select: Sequence[str], call: Call, consultant: Consultant) -> Reply:
    """Have a model write tests as a patch, and run them until they pass."""
    if question.project.folder is None or question.panel:
        raise InputError("With run_checks, testgen needs the project's folder as `path`, and one `model`.")
    question = replace(question, prompts=("testgen", "implement_tests", *EDITING))
    runners = call.services.check_runners
    async with runners.open(
        question.project, call, is_remote=call.caller.remote, written=True, select=select
    ) as opened:
        runner = with_existing_tests(opened, question.text)
        plan = await consultant.plan(await consultant.prepare(question))
        if question.dry_run:
            return unchecked_dry_run_reply(plan, consultant)
        outcome = await write_patch(plan, runner, consultant, PatchLimits(tests_only=True))
        reply = await call.services.off_loop(patch_reply, outcome, consultant)
    best = outcome.best
    if best and best.results and best.results.coverage.status == "ok":
        reply["coverage_added"] = coverage_added(best.results.coverage, best.before.coverage)
    return reply
