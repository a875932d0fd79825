"""Running one command of a check, and reading what it reported."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from checks.formats import ReportReader
from checks.portable import shell_command
from checks.results import TestOutcome
from checks.sandbox import Sandbox
from conf.limits import MIB
from foundation.processes import Finished
from workspace.file_access import FileAccess
from workspace.reading import UnreadableError, read_bytes

_REPORT_BYTES = 64 * MIB  # for all the reports of one command
_MOST_REPORTS = 5000
_REPORT_SUFFIXES = (".xml", ".sarif", ".json", ".info", ".lcov")  # in subfolders, where tools also put web pages
_OUTPUT_CHARS = 2000
_NOT_FOUND = (127, 9009)  # sh's code, and cmd's
_PYTEST_FOUND_NONE = 5


class Step(NamedTuple):
    """A command that has run. Its status is `ok` or `failed` if it ran to its end and left readable reports."""

    outcome: TestOutcome
    code: int

    def as_lint(self) -> TestOutcome:
        """The outcome of a linter. One that fails and names no violation is broken."""
        outcome = self.outcome
        if outcome.status in ("ok", "failed") and outcome.violations:
            return replace(outcome, status="violations", detail="")
        return replace(outcome, status="error") if outcome.status == "failed" else outcome

    def as_tests(self, without_report: str = "") -> TestOutcome:
        """The outcome of a test runner. A pass needs a report of passed tests, and an exit code that agrees."""
        outcome, code = self
        if outcome.status not in ("ok", "failed"):
            return outcome
        if outcome.tests("failed"):
            return replace(outcome, status="failed", detail="")
        if "tests" not in outcome.formats:
            return replace(outcome, status="error", detail=f"{without_report} {outcome.detail}".strip())
        if not outcome.tests("passed") and code in (0, _PYTEST_FOUND_NONE):
            return replace(outcome, status="no_tests", detail="Every test was skipped." if outcome.cases else "")
        return replace(outcome, status="error" if code else "passed")


@dataclass(frozen=True)
class Steps:
    """Runs the commands of one check in its sandbox."""

    sandbox: Sandbox
    reader: ReportReader
    report_globs: Sequence[str] = ()  # for reports that are written into the copy

    async def run(self, command: Sequence[str], variables: Mapping[str, str] | None = None) -> Step:
        earlier = await asyncio.to_thread(self._report_files)
        finished = await self.sandbox.run(command, variables, self.reader.most_output)
        return Step(await asyncio.to_thread(self._outcome, finished, earlier), finished.code)

    async def run_in_shell(self, command: str) -> Step:
        """Run a line of the system's shell, in which `{reports}` stands for the folder of reports."""
        return await self.run(shell_command(command, self.sandbox.reports))

    def _report_files(self) -> dict[Path, int]:
        """The report files with their times, since one that was there before is no evidence of this run."""
        top = self.sandbox.scratch.reports
        written = (file for file in top.rglob("*") if file.parent == top or file.suffix in _REPORT_SUFFIXES)
        places = [written, *map((self.sandbox.scratch.tree / self.sandbox.folder).glob, self.report_globs)]
        files = islice((file for place in places for file in place), _MOST_REPORTS)
        return {file: file.lstat().st_mtime_ns for file in files if file.is_symlink() or not file.is_dir()}

    def _outcome(self, finished: Finished, earlier: Mapping[Path, int]) -> TestOutcome:
        outcome = TestOutcome("ok")
        printed = (finished.stdout + finished.stderr).decode(errors="replace")
        ending = self.reader.read_output(printed, outcome)[-50 * _OUTPUT_CHARS :]
        output = self.reader.text(ending, len(ending) * 2)[-_OUTPUT_CHARS:]
        if finished.timed_out:
            limit = f"{self.sandbox.settings.check_seconds:g} s (CONFER_CHECK_SECONDS)"
            return TestOutcome("timed_out", f"Ended after {limit}. Its last output:\n{output}")
        if finished.overflowed:
            limit = f"{self.reader.most_output // MIB} MiB"
            return TestOutcome("error", f"Ended for printing over {limit}. Its last output:\n{output}")
        if finished.code in _NOT_FOUND:
            return TestOutcome("not_installed", output)
        if finished.code:
            outcome = replace(outcome, status="failed", detail=f"Exit code {finished.code}. {output}")
        if finished.code and (remedy := self.reader.what_to_install(printed)):
            ran = [case for case in outcome.cases if not case.is_whole_file]
            return TestOutcome("not_installed", "\n".join([remedy, *output.splitlines()[-4:]]), cases=ran)
        return self._with_reports(outcome, earlier)

    def _with_reports(self, outcome: TestOutcome, earlier: Mapping[Path, int]) -> TestOutcome:
        room = _REPORT_BYTES
        root = self.sandbox.scratch.root
        for file, _ in sorted(self._report_files().items() - earlier.items()):
            if not Path(os.path.realpath(file)).is_relative_to(root):
                return TestOutcome("error", "A report is a link that leaves the copy, or lies behind one.")
            try:
                raw = read_bytes(file, FileAccess(root), room)
                room -= len(raw)
                self.reader.read(raw, outcome)
            except UnreadableError as error:
                return TestOutcome("error", f"The report {self.reader.text(file.name)} cannot be used ({error}).")
        return outcome
