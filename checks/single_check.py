"""One check: copy the project, run its linter and tests there, and read what they report."""

import asyncio
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from checks import toolchain
from checks.commands import Commands
from checks.formats import ReportReader
from checks.portable import shell_command
from checks.results import CheckResults, TestOutcome
from checks.sandbox import OUTPUT_BYTES, Isolation, Sandbox
from checks.scratch import Scratch
from conf.limits import MIB
from conf.settings import Settings
from foundation.processes import Finished
from workspace.file_access import FileAccess
from workspace.reading import UnreadableError, read_bytes

PYTHON_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_BESIDE_CONFER = (str(Path(sys.executable).parent),)
_REPORT_BYTES = 64 * MIB  # for all the reports of one command
_MOST_REPORTS = 5000
_REPORT_SUFFIXES = (".xml", ".sarif", ".json", ".info", ".lcov")  # in subfolders, where tools also put web pages
_OUTPUT_CHARS = 2000
_NOT_FOUND = (127, 9009)  # sh's code, and cmd's
_PYTEST_FOUND_NONE = 5
_HOW = ".confer.toml; Confer's docs/quality.md shows how."
_NO_JUNIT = "The run wrote no JUnit XML. The test command must write that into the folder {reports}."
_PYTEST = ("--verbosity=1", "--tb=short", "--maxfail=0", "--continue-on-collection-errors", "--color=no")
_NAMES_SOURCES = re.compile(rb"(?m)^\[(?:tool\.coverage\.|coverage:)?run\].*\n(?:(?!\[).*\n)*?(?:source|include)\w* *=")
_RUFF = re.compile(rb"\bruff\b")
_TOOL_LISTS = (".pre-commit-config.yaml", "requirements.txt", "requirements-dev.txt", "Makefile", "noxfile.py")
_EXPORT_COVERAGE = """
import coverage, sys
measured = coverage.Coverage(data_file=sys.argv[1])
measured.combine()
measured.xml_report(outfile=sys.argv[2], ignore_errors=True)
"""


@dataclass(frozen=True)
class CheckTarget:
    """What to check, and how."""

    root: Path
    folder: Path  # where commands start, from the root
    access: FileAccess
    commands: Commands
    isolation: Isolation
    tracked: Sequence[str] = ()
    select: Sequence[str] = ()
    tests_only: bool = False  # without lint and coverage


async def run_checks(target: CheckTarget, settings: Settings, overlay: Mapping[str, bytes | None]) -> CheckResults:
    """Check the project as it would be with the files of `overlay`."""
    scratch = Scratch(target.root, target.access)
    filling = asyncio.ensure_future(asyncio.to_thread(scratch.fill, target.tracked, overlay))
    try:
        await asyncio.shield(filling)
        sandbox = Sandbox(target.isolation, scratch, settings, target.folder, target.access.private)
        return await _SingleCheck(target, sandbox, ReportReader(sandbox, target.access.secrets)).run()
    finally:
        await asyncio.wait([filling])  # a thread cannot be cancelled, and would put the folder back
        await asyncio.to_thread(scratch.remove)


@dataclass(frozen=True)
class _SingleCheck:
    """Runs the commands of one check in its sandbox."""

    target: CheckTarget
    sandbox: Sandbox
    reader: ReportReader

    async def run(self) -> CheckResults:
        commands = self.target.commands
        python = await self._find_python()
        await asyncio.to_thread(self._prepare_sandbox)
        # Lint comes first, since tests may rewrite the copy.
        lint = TestOutcome("not_run") if self.target.tests_only else await self._lint(python)
        if commands.test:
            test = coverage = _judge_tests(*await self._step(self._shell(commands.test)))
        elif python:
            test, coverage = await self._pytest(python)
        else:
            test = TestOutcome(detail="Only pytest is detected. Give a [check] test command in .confer.toml.")
            coverage = TestOutcome("not_run")
        if commands.coverage and not self.target.tests_only:
            coverage = (await self._step(self._shell(commands.coverage)))[0]
        if coverage.percent is not None:
            coverage = TestOutcome("ok", lines=coverage.lines)
        elif coverage is test or coverage.status == "ok":
            coverage = TestOutcome(detail="No run wrote LCOV or Cobertura that covers the project's files.")
        scratch = self.sandbox.scratch
        lacks_tests = scratch.lacks_tests(self.target.folder) and not self.target.select
        return CheckResults(self.target.isolation.name, lint, test, coverage, scratch.omitted, lacks_tests)

    @property
    def _working_folder(self) -> Path:
        return self.sandbox.scratch.tree / self.target.folder

    async def _find_python(self) -> toolchain.Interpreter | None:
        target = self.target
        if environment := await asyncio.to_thread(
            toolchain.find_environment, target.root, target.folder, target.access
        ):
            return await toolchain.use_environment(self.sandbox, environment)
        return await toolchain.use_host_python(self.sandbox) if await asyncio.to_thread(self._is_python) else None

    def _is_python(self) -> bool:
        if any((self._working_folder / mark).exists() for mark in PYTHON_MARKS):
            return True
        is_other = self.target.commands.test or (self._working_folder / "package.json").exists()
        return not is_other and any(self._working_folder.rglob("*.py"))

    def _prepare_sandbox(self) -> None:
        """Show the sandbox what the project's own commands need."""
        sandbox = self.sandbox
        commands = self.target.commands
        sandbox.mounts |= sandbox.scratch.link_node_modules(sandbox.modules)
        sandbox.programs += [str(sandbox.tree / base / "node_modules" / ".bin") for base in (sandbox.folder, "")]
        if spelled := f"{commands.lint} {commands.test} {commands.coverage}".strip():
            for word in {"node", *re.findall(r"(?<![\w./-])\w[\w.+-]*", spelled)}:
                toolchain.use_program(sandbox, word)
        home = sandbox.settings.environment.get("HOME") or str(Path.home())

        def expand(value: str) -> str:
            return home + value[1:] if value.startswith("~/") else value

        sandbox.show(Path(os.path.normpath(self.target.root / expand(name))) for name in commands.read)
        sandbox.variables |= {name: expand(value) for name, value in commands.env.items()}

    async def _lint(self, python: toolchain.Interpreter | None) -> TestOutcome:
        if self.target.commands.lint:
            command = self._shell(self.target.commands.lint)
        elif python is None or not await asyncio.to_thread(self._is_for_ruff):
            return TestOutcome(detail=f"The project does not use ruff. Give a [check] lint command in {_HOW}")
        elif ruff := await asyncio.to_thread(toolchain.use_program, self.sandbox, "ruff", _BESIDE_CONFER):
            options = ["--no-cache", "--no-fix", "--no-fix-only", "--output-format=sarif"]
            # The sandbox shows these in the copy, where git does not hide them and a project's own `exclude` may not.
            options.append("--extend-exclude=.venv,venv,node_modules")
            command = [ruff, "check", *options, f"--output-file={self.sandbox.reports / 'ruff.sarif'}"]
        else:
            return TestOutcome("not_installed", "ruff is neither in the project's environment nor on PATH. Install it.")
        outcome, _ = await self._step(command)
        if outcome.status in ("ok", "failed") and outcome.violations:
            return replace(outcome, status="violations", detail="")
        return replace(outcome, status="error") if outcome.status == "failed" else outcome

    def _is_for_ruff(self) -> bool:
        """Whether ruff is this project's linter.

        A project that chose another linter is not held to ruff's rules. Loose code has made no choice.
        """
        folder = self.target.folder
        places = [self.sandbox.scratch.tree / place for place in (folder, *folder.parents)]
        if not any((place / mark).exists() for place in places for mark in PYTHON_MARKS):
            return True
        has_settings = any((place / name).exists() for place in places for name in ("ruff.toml", ".ruff.toml"))
        return has_settings or self._mentions(_RUFF, (*PYTHON_MARKS, *_TOOL_LISTS), (folder, *folder.parents))

    def _mentions(self, pattern: re.Pattern[bytes], names: Sequence[str], folders: Sequence[Path]) -> bool:
        """Whether one of these files matches. The originals are read, where no command can have put a link."""
        files = (self.target.root / folder / name for folder in folders for name in names)
        return any(file.is_file() and pattern.search(file.read_bytes()) for file in files)

    async def _pytest(self, python: toolchain.Interpreter) -> tuple[TestOutcome, TestOutcome]:
        program = str(python.executable)
        reports = self.sandbox.reports
        if python.fault:
            fault = self.reader.text(f"{program} does not start. {python.fault}", 1000)
            return TestOutcome("error", fault), TestOutcome("not_run")
        if "pytest" not in python.modules:
            return TestOutcome(
                "not_installed", f"{self.reader.text(program)} has no pytest. Install it there."
            ), TestOutcome("not_run")
        pytest = ["-m", "pytest", *_PYTEST, f"--junitxml={reports / 'junit.xml'}", *self.target.select]
        if "coverage" not in python.modules or self.target.tests_only:
            test = _judge_tests(*await self._step([program, *pytest]))
            return test, TestOutcome("not_installed", f"{self.reader.text(program)} has no coverage. Install it there.")
        # Either plugin would take the tests out of coverage's sight.
        pytest += [flag for name, flag in (("pytest_cov", "--no-cov"), ("xdist", "-n0")) if name in python.modules]
        data = str(reports / "data" / "coverage")
        settings = (".coveragerc", *PYTHON_MARKS)
        names_sources = await asyncio.to_thread(self._mentions, _NAMES_SOURCES, settings, [self.target.folder])
        measure = [program, "-m", "coverage", "run", "-p", *([] if names_sources else ["--source=."]), *pytest]
        test = _judge_tests(*await self._step(measure, {"COVERAGE_FILE": data}))
        if not test.cases:
            return test, TestOutcome("not_run")
        coverage, _ = await self._step([program, "-c", _EXPORT_COVERAGE, data, str(reports / "coverage.xml")])
        if "No data to report" in coverage.detail or (coverage.status == "ok" and coverage.percent is None):
            return test, TestOutcome(
                "not_run", "Nothing but tests was measured. Check `source` in coverage's settings."
            )
        return test, replace(coverage, status="error") if coverage.status == "failed" else coverage

    def _shell(self, command: str) -> list[str]:
        return shell_command(command, self.sandbox.reports)

    async def _step(
        self, command: Sequence[str], variables: Mapping[str, str] | None = None
    ) -> tuple[TestOutcome, int]:
        """Run one command. Its status is `ok` or `failed` if it ran to its end and left readable reports."""
        earlier = await asyncio.to_thread(self._report_files)
        finished = await self.sandbox.run(command, variables)
        return await asyncio.to_thread(self._outcome, finished, earlier), finished.code

    def _report_files(self) -> dict[Path, int]:
        """The report files with their times, since one that was there before is no evidence of this run."""
        top = self.sandbox.scratch.reports
        written = (file for file in top.rglob("*") if file.parent == top or file.suffix in _REPORT_SUFFIXES)
        places = [written, *map(self._working_folder.glob, self.target.commands.reports)]
        files = islice((file for place in places for file in place), _MOST_REPORTS)
        return {file: file.lstat().st_mtime_ns for file in files if file.is_symlink() or not file.is_dir()}

    def _outcome(self, finished: Finished, earlier: Mapping[Path, int]) -> TestOutcome:
        ending = (finished.stdout + finished.stderr)[-50 * _OUTPUT_CHARS :].decode(errors="replace")
        output = self.reader.text(ending, len(ending) * 2)[-_OUTPUT_CHARS:]
        if finished.timed_out:
            limit = f"{self.sandbox.settings.check_seconds:g} s (CONFER_CHECK_SECONDS)"
            return TestOutcome("timed_out", f"Ended after {limit}. Its last output:\n{output}")
        if finished.overflowed:
            return TestOutcome(
                "error", f"Ended for printing over {OUTPUT_BYTES // MIB} MiB. Its last output:\n{output}"
            )
        if finished.code in _NOT_FOUND:
            return TestOutcome("not_installed", output)
        outcome = TestOutcome("failed", f"Exit code {finished.code}. {output}") if finished.code else TestOutcome("ok")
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


def _judge_tests(outcome: TestOutcome, code: int) -> TestOutcome:
    """Decide a test command's status. A pass needs a report of passed tests, and an exit code that agrees."""
    if outcome.status not in ("ok", "failed"):
        return outcome
    if outcome.tests("failed"):
        return replace(outcome, status="failed", detail="")
    if "junit" not in outcome.formats:
        return replace(outcome, status="error", detail=f"{_NO_JUNIT} {outcome.detail}".strip())
    if not outcome.tests("passed") and code in (0, _PYTEST_FOUND_NONE):
        return replace(outcome, status="no_tests", detail="Every test was skipped." if outcome.cases else "")
    return replace(outcome, status="error" if code else "passed")
