"""One check: copy the project, run its linter and tests there, and read what they report."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from checks import toolchain
from checks.commands import Commands
from checks.formats import ReportReader
from checks.results import CheckResults, TestOutcome, combined
from checks.sandbox import BuildFolder, Isolation, Sandbox
from checks.scratch import Scratch
from checks.steps import Steps
from checks.suites.base import HOW_TO_CONFIGURE, Scope, Suite, TestRun
from checks.suites.detection import detect, selected_for
from checks.suites.python import PythonSuite
from conf.settings import Settings
from workspace.file_access import FileAccess

_NO_JUNIT = "The run wrote no JUnit XML. The test command must write that into the folder {reports}."
_NO_RUNNER = "No pytest, Vitest, Jest, node:test, Go or Cargo project was found."
_NO_COVERAGE = "No run wrote LCOV or Cobertura that covers the project's files."


@dataclass(frozen=True)
class CheckTarget:
    """What to check, and how."""

    root: Path
    folder: Path  # where commands start, from the root
    access: FileAccess
    commands: Commands
    isolation: Isolation
    build_folder: BuildFolder
    tracked: Sequence[str] = ()
    select: Sequence[str] = ()
    tests_only: bool = False  # without lint and coverage
    loads_only: bool = False  # start the runner for the selected source file, and run no test


async def run_checks(target: CheckTarget, settings: Settings, overlay: Mapping[str, bytes | None]) -> CheckResults:
    """Check the project as it would be with the files of `overlay`."""
    scratch = Scratch(target.root, target.access)
    filling = asyncio.ensure_future(asyncio.to_thread(scratch.fill, target.tracked, overlay))
    try:
        await asyncio.shield(filling)
        sandbox = Sandbox(target.isolation, scratch, settings, target.folder, target.build_folder)
        steps = Steps(sandbox, ReportReader(sandbox, target.access.secrets), target.commands.reports)
        return await _SingleCheck(target, steps).run()
    finally:
        await asyncio.wait([filling])  # a thread cannot be cancelled, and would put the folder back
        await asyncio.to_thread(scratch.remove)


@dataclass(frozen=True)
class _SingleCheck:
    """Runs a project's own commands, and the suites that were detected for whatever it does not name."""

    target: CheckTarget
    steps: Steps

    async def run(self) -> CheckResults:
        target = self.target
        scratch = self.steps.sandbox.scratch
        scopes = await asyncio.to_thread(self._find_suites)
        for suite in scopes:
            await suite.prepare()
        await asyncio.to_thread(self._prepare_sandbox)
        # Lint comes first, since tests may rewrite the copy.
        lint = TestOutcome("not_run") if target.tests_only else await self._lint(list(scopes))
        test, coverage = await self._test(scopes)
        if target.commands.coverage and not target.tests_only:
            coverage = (await self.steps.run_in_shell(target.commands.coverage)).outcome
        if coverage.percent is not None:
            coverage = TestOutcome("ok", lines=coverage.lines)
        elif coverage.status == "ok":
            coverage = TestOutcome(detail=_NO_COVERAGE)
        lacks_tests = scratch.lacks_tests(target.folder) and not target.select
        advice = {suite.family: suite.advice() for suite in scopes}
        return CheckResults(target.isolation.name, lint, test, coverage, scratch.omitted, lacks_tests, advice)

    def _find_suites(self) -> dict[Suite, Scope]:
        """The suites that have something to do, and what."""
        target = self.target
        if target.commands.test:  # it may need the project's Python; any other toolchain is for it to set up
            python = PythonSuite(self.steps)
            return {python: Scope()} if python.is_declared() else {}
        suites = detect(self.steps, target.select)
        selections = {suite: selected_for(suite, target.select, is_alone=len(suites) == 1) for suite in suites}
        return {
            suite: Scope(select, target.tests_only, target.loads_only)
            for suite, select in selections.items()
            if select or not target.select
        }

    def _prepare_sandbox(self) -> None:
        """Show the sandbox Node's packages, and what the project's own commands need."""
        sandbox = self.steps.sandbox
        commands = self.target.commands
        sandbox.mounts |= sandbox.scratch.link_node_modules(sandbox.modules)
        bases = (sandbox.folder, *sandbox.folder.parents)
        sandbox.programs[:0] = [str(sandbox.tree / base / "node_modules" / ".bin") for base in bases]
        if spelled := f"{commands.lint} {commands.test} {commands.coverage}".strip():
            for word in {"node", *re.findall(r"(?<![\w./-])\w[\w.+-]*", spelled)}:
                toolchain.use_program(sandbox, word)
        home = toolchain.home_of(sandbox.settings)

        def expand(value: str) -> str:
            return f"{home}{value[1:]}" if value.startswith("~/") else value

        sandbox.show(Path(os.path.normpath(self.target.root / expand(name))) for name in commands.read)
        sandbox.variables |= {name: expand(value) for name, value in commands.env.items()}

    async def _lint(self, suites: Sequence[Suite]) -> TestOutcome:
        if self.target.commands.lint:
            return (await self.steps.run_in_shell(self.target.commands.lint)).as_lint()
        if not suites:
            return TestOutcome(detail=f"No linter was found. Give a [check] lint command in {HOW_TO_CONFIGURE}")
        return combined([await suite.lint() for suite in suites])

    async def _test(self, scopes: Mapping[Suite, Scope]) -> TestRun:
        if self.target.commands.test:
            test = (await self.steps.run_in_shell(self.target.commands.test)).as_tests(_NO_JUNIT)
            return TestRun(test, TestOutcome("ok", lines=test.lines))
        if not scopes:
            return TestRun.of(TestOutcome(detail=f"{_NO_RUNNER} Give a [check] test command in {HOW_TO_CONFIGURE}"))
        runs = [await suite.test(scope) for suite, scope in scopes.items()]
        return TestRun(combined([run.test for run in runs]), combined([run.coverage for run in runs]))
