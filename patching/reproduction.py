"""Judging a test and a fix: the test must fail on the code as it is, for a fault, and pass with the fix."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from checks.check_runner import CheckRunner
from checks.flags import is_check_configuration
from checks.patch import FileChange
from checks.results import CaseResult, CheckResults, TestOutcome
from patching.hollow_tests import decoy_of, failed_to_load, name_from_fix, reads_source
from patching.loop import AGAIN, Feedback
from workspace.excerpt import Excerpt
from workspace.roles import is_test_path

_MOST_FAILURES = 3
_READS_SOURCE = "The test inspects the source's text instead of running it."
_USES_THE_FIX = "The test uses `{}`, which only the fix defines, so it fails with or without a fault."
_OR_GIVE_UP = "If the claim is wrong, or no test can show it, say so and send no edits."


@dataclass(frozen=True)
class Trial:
    """A test and a fix, and what is known of them. While they run, neither verdict is set."""

    test: FileChange
    fix: Sequence[FileChange]
    failure: str = ""  # of the test, on the code as it is
    shortcoming: str = ""  # why it proves nothing
    is_reproduced: bool = False


async def first_run(runner: CheckRunner, file: str) -> CheckResults:
    """Start the test runner for a source file before a model is paid, to learn whether it works.

    A project's own command cannot be narrowed, so that runs all the tests, which then tell the new ones apart.
    """
    return await runner.loading(file).check()


def why_untestable(first: CheckResults, runner: CheckRunner) -> str:
    """Why no new test could be run after this `first_run`, if none could."""
    test = first.test
    has_older_failures = test.status == "failed" and (runner.target.commands.test or test.tests("passed"))
    if test.status in ("no_tests", "passed") or has_older_failures:
        return ""
    return f"The project's tests cannot be run ({test.status}). {_failures_of(test)}"


class ReproductionJudge:
    """Is content with a test that shows a fault in `file`. `trial` is the latest that it was given."""

    def __init__(self, runner: CheckRunner, file: str, first: CheckResults) -> None:
        self.trial: Trial | None = None
        self._runner = runner
        self._file = file
        self._older_tests = {case.test for case in first.test.cases}

    def objection(self, changes: Sequence[FileChange]) -> str:
        for change in changes:
            if is_check_configuration(change.path):
                return f"{change.path} decides how the project is tested, so a proof may not change it."
        tests = [change for change in changes if self._is_test(change)]
        if len(tests) != 1 or tests[0].before is not None:
            return "Write exactly one new test file, named as the project's are, and change no other test."
        folder = self._runner.target.folder
        if not Path(tests[0].path).is_relative_to(folder):
            return f"The test must lie under {folder.as_posix()}, where the tests are run."
        return ""

    async def judge(self, answer: str, changes: Sequence[FileChange], round_number: int) -> Feedback | None:
        (test,) = filter(self._is_test, changes)
        self.trial = Trial(test, [change for change in changes if change is not test])
        shortcoming, output = await self._try(self.trial)
        self.trial = replace(self.trial, shortcoming=shortcoming, is_reproduced=not shortcoming)
        if not shortcoming:
            return None
        report = Excerpt("the run of your test", output, start=0, origin="report") if output else None
        return Feedback(f"That proves nothing. {shortcoming} {AGAIN} {_OR_GIVE_UP}", report)

    def _is_test(self, change: FileChange) -> bool:
        return is_test_path(change.path) and change.path != self._file

    async def _try(self, trial: Trial) -> tuple[str, str]:
        """Why a test proves nothing, with the output that shows it. Both are empty if it proves the fault."""
        test = trial.test
        if await asyncio.to_thread(reads_source, test, trial.fix):
            return _READS_SOURCE, ""
        if name := await asyncio.to_thread(name_from_fix, test, trial.fix):
            return _USES_THE_FIX.format(name), ""
        before = await self._run(test, ())
        failure = _failures_of(before)
        self.trial = replace(trial, failure=failure)
        if shortcoming := _why_no_failure(before, test):
            return shortcoming, failure
        if name := await asyncio.to_thread(name_from_fix, test, trial.fix, before.tests("failed")):
            return _USES_THE_FIX.format(name), failure
        if not trial.fix:
            return "The test fails, but no fix came with it to show that it can pass.", failure
        failed = {case.test for case in before.tests("failed")}
        after = await self._run(test, trial.fix)
        if after.tests("failed") or after.status not in ("passed", "failed", "no_tests"):
            return "The test fails with the fix too.", _failures_of(after)
        if not failed <= _passed(after):
            return "What failed without the fix did not run with it.", failure
        decoy = decoy_of(trial.fix)
        if decoy and failed <= _passed(await self._run(test, decoy)):
            return "The test passes without the fixed code's having run: it reads the source, or is flaky.", ""
        return "", ""

    async def _run(self, test: FileChange, others: Sequence[FileChange]) -> TestOutcome:
        """Run the new test with these changes. Only its own cases are in the outcome."""
        outcome = (await self._runner.only(test.path).check([test, *others])).test
        return replace(outcome, cases=[case for case in outcome.cases if case.test not in self._older_tests])


def _why_no_failure(outcome: TestOutcome, test: FileChange) -> str:
    """Why a run on the code as it is shows no fault, if it shows none."""
    failed = outcome.tests("failed")
    if outcome.status == "timed_out":
        return "The test does not finish in time."
    if outcome.status == "not_installed" or any(failed_to_load(case, test) for case in failed):
        return "The test fails to import or compile."
    if failed:
        return ""
    return "The test passes on the code as it is." if outcome.tests("passed") else "The test did not run."


def _passed(outcome: TestOutcome) -> set[str]:
    return {case.test for case in outcome.tests("passed")}


def _failures_of(outcome: TestOutcome) -> str:
    failed: list[CaseResult] = outcome.tests("failed")[:_MOST_FAILURES]
    return "\n\n".join(f"{case.test}\n{case.detail}" for case in failed) or outcome.detail
