"""Python: ruff, pytest and coverage.py."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path

from checks import toolchain
from checks.results import TestOutcome
from checks.steps import Steps
from checks.suites.base import Scope, Suite, TestRun, no_linter
from workspace.roles import is_test_path

_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_BESIDE_CONFER = (str(Path(sys.executable).parent),)
_PYTEST = ("--verbosity=1", "--tb=short", "--maxfail=0", "--continue-on-collection-errors", "--color=no")
_NAMES_SOURCES = r"(?m)^\[(?:tool\.coverage\.|coverage:)?run\].*\n(?:(?!\[).*\n)*?(?:source|include)\w* *="
_TOOL_LISTS = (".pre-commit-config.yaml", "requirements.txt", "requirements-dev.txt", "Makefile", "noxfile.py")
_EXPORT_COVERAGE = """
import coverage, sys
measured = coverage.Coverage(data_file=sys.argv[1])
measured.combine()
measured.xml_report(outfile=sys.argv[2], ignore_errors=True)
"""


class PythonSuite(Suite):
    """Uses the project's virtual environment, or else the machine's Python."""

    family = "py"
    _python: toolchain.Interpreter  # once it is prepared

    def __init__(self, steps: Steps) -> None:
        super().__init__(steps)
        scratch = self.sandbox.scratch
        self._environment = toolchain.find_environment(scratch.origin, self.sandbox.folder, scratch.access)

    @classmethod
    def is_package(cls, folder: Path) -> bool:
        return any((folder / mark).is_file() for mark in _MARKS)

    def is_declared(self) -> bool:
        return super().is_declared() or bool(self._environment)

    def is_loose(self) -> bool:
        is_script = "package.json" in self.files and not any(map(is_test_path, self.sources))
        return bool(self.sources) and not is_script

    def advice(self) -> str:
        return "Tests are run with pytest."

    async def prepare(self) -> None:
        if self._environment:
            self._python = await toolchain.use_environment(self.sandbox, self._environment)
        else:
            self._python = await toolchain.use_host_python(self.sandbox)

    async def lint(self) -> TestOutcome:
        if not await asyncio.to_thread(self._is_for_ruff):
            return no_linter("ruff")
        ruff = await asyncio.to_thread(toolchain.use_program, self.sandbox, "ruff", _BESIDE_CONFER)
        if not ruff:
            return TestOutcome("not_installed", "ruff is neither in the project's environment nor on PATH. Install it.")
        options = ["--no-cache", "--no-fix", "--no-fix-only", "--output-format=sarif"]
        # The sandbox shows these in the copy, where git does not hide them and a project's own `exclude` may not.
        options.append("--extend-exclude=.venv,venv,node_modules")
        report = f"--output-file={self.sandbox.reports / 'ruff.sarif'}"
        return (await self.steps.run([ruff, "check", *options, report])).as_lint()

    def _is_for_ruff(self) -> bool:
        """Whether ruff is this project's linter. Loose code has made no other choice."""
        places = self.places_above()
        if not any(map(self.is_package, places)):
            return True
        has_settings = any((place / name).exists() for place in places for name in ("ruff.toml", ".ruff.toml"))
        return has_settings or self.mentions(r"\bruff\b", (*_MARKS, *_TOOL_LISTS), places)

    async def test(self, scope: Scope) -> TestRun:
        python = self._python
        program = str(python.executable)
        shown = self.steps.reader.text
        if python.fault:
            return TestRun.of(TestOutcome("error", shown(f"{program} does not start. {python.fault}", 1000)))
        if "pytest" not in python.modules:
            return TestRun.of(TestOutcome("not_installed", f"{shown(program)} has no pytest. Install it there."))
        tests = ["--ignore-glob=*"] if scope.loads_only else scope.select
        pytest = ["-m", "pytest", *_PYTEST, f"--junitxml={self.sandbox.reports / 'junit.xml'}", *tests]
        if "coverage" in python.modules and not scope.tests_only:
            return await self._measure(program, pytest)
        test = (await self.steps.run([program, *pytest])).as_tests()
        return TestRun(test, TestOutcome("not_installed", f"{shown(program)} has no coverage. Install it there."))

    async def _measure(self, program: str, pytest: list[str]) -> TestRun:
        """Run pytest under coverage.py."""
        reports = self.sandbox.reports
        # Either plugin would take the tests out of coverage's sight.
        plugins = (("pytest_cov", "--no-cov"), ("xdist", "-n0"))
        plugins_off = [flag for name, flag in plugins if name in self._python.modules]
        data = str(reports / "data" / "coverage")
        names_sources = await asyncio.to_thread(self.mentions, _NAMES_SOURCES, (".coveragerc", *_MARKS), [self.folder])
        measure = [program, "-m", "coverage", "run", "-p", *([] if names_sources else ["--source=."])]
        test = (await self.steps.run([*measure, *pytest, *plugins_off], {"COVERAGE_FILE": data})).as_tests()
        if not test.cases:
            return TestRun.of(test)
        coverage, _ = await self.steps.run([program, "-c", _EXPORT_COVERAGE, data, str(reports / "coverage.xml")])
        if "No data to report" in coverage.detail or (coverage.status == "ok" and coverage.percent is None):
            remedy = "Check `source` in coverage's settings."
            return TestRun(test, TestOutcome("not_run", f"Nothing but tests was measured. {remedy}"))
        return TestRun(test, replace(coverage, status="error") if coverage.status == "failed" else coverage)
