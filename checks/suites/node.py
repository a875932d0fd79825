"""JavaScript and TypeScript: ESLint, and Vitest, Jest or node:test."""

import asyncio
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from checks import toolchain
from checks.formats import ReportReader
from checks.portable import quoted
from checks.results import CaseResult, TestOutcome, Violation, combined
from checks.steps import Steps
from checks.suites.base import Scope, Suite, TestRun, no_linter, read_text
from checks.suites.node_scripts import Manifest, TestCommand
from workspace.roles import is_test_path

_REPORTER = Path(__file__).with_name("node_reporter.mjs")
_IMPORTS_NODE_TEST = re.compile(r"""["']node:test["']""")
_ESLINT_SETTINGS = ("eslint.config.*", ".eslintrc*")
_ESLINT_ERROR = 2
_NO_TEST = "no-such-test"
_INSTALL = "Install the project's packages, as with `npm ci`."
# A threshold would let coverage decide the verdict.
_VITEST_COVERAGE = (
    "--coverage.enabled --coverage.reportOnFailure --coverage.reporter=lcovonly"
    " --coverage.reportsDirectory={reports}/coverage --coverage.thresholds.lines=0 --coverage.thresholds.functions=0"
    " --coverage.thresholds.branches=0 --coverage.thresholds.statements=0"
)
_JEST_COVERAGE = "--coverage --coverageReporters=lcovonly --coverageDirectory={reports}/coverage --coverageThreshold={}"
_NODE_COVERAGE = "--experimental-test-coverage --test-reporter=lcov --test-reporter-destination={reports}/lcov.info"


class NodeSuite(Suite):
    """Starts the runner as the `test` script does, without the script's other commands."""

    family = "js"

    def __init__(self, steps: Steps) -> None:
        super().__init__(replace(steps, reader=_NodeReader(steps.sandbox, steps.reader.secrets)))
        self._manifest = Manifest.read(self.folder)
        self._commands = self._manifest.test_commands() or [TestCommand("node:test", ("node",), ("--test",))]
        self._has_node = False

    @classmethod
    def is_package(cls, folder: Path) -> bool:
        return bool(Manifest.read(folder).test_commands())

    def is_loose(self) -> bool:
        tests = filter(is_test_path, self.sources)
        return any(_IMPORTS_NODE_TEST.search(read_text(self.folder / name)) for name in tests)

    def advice(self) -> str:
        return f"Tests are run with {self._commands[0].runner}, and nothing is built first."

    async def prepare(self) -> None:
        self._has_node = await toolchain.use_node(self.sandbox)

    async def lint(self) -> TestOutcome:
        scripted = [words for words in self._manifest.commands_of("lint") if words[0] == "eslint"]
        if not scripted and not await asyncio.to_thread(self.mentions, "", _ESLINT_SETTINGS, self.places_above()):
            return no_linter("ESLint")
        if missing := self._missing("eslint"):
            return missing
        words = [word for word in (scripted[0] if scripted else ["eslint", "."]) if word != "--fix"]
        step = await self.steps.run_in_shell(" ".join([*words, "--format=json --output-file={reports}/eslint.json"]))
        # Warnings alone are a pass, unless the script's --max-warnings says otherwise.
        errors = [each for each in step.outcome.violations if each.severity == "error"]
        if not step.code or not any(word.startswith("--max-warnings") for word in words):
            step = step._replace(outcome=replace(step.outcome, violations=errors))
        return step.as_lint()

    async def test(self, scope: Scope) -> TestRun:
        test = combined([await self._run(command, scope) for command in self._commands])
        if self._commands[0].runner == "vitest" and not self._has_vitest_coverage():
            return TestRun.of(test, TestOutcome("not_installed", "Vitest needs @vitest/coverage-v8. Install it."))
        return TestRun.of(test)

    async def _run(self, command: TestCommand, scope: Scope) -> TestOutcome:
        if missing := self._missing(None if command.runner == "node:test" else command.runner):
            return missing
        files = list(dict.fromkeys(name.partition("::")[0] for name in scope.select))
        if command.runner == "node:test" and scope.loads_only:
            return TestOutcome("no_tests")
        writers = {"vitest": self._vitest_line, "jest": self._jest_line, "node:test": self._node_line}
        line = writers[command.runner](command, [_NO_TEST] if scope.loads_only else files, scope)
        return (await self.steps.run_in_shell(" ".join(line))).as_tests()

    def _vitest_line(self, command: TestCommand, files: Sequence[str], scope: Scope) -> list[str]:
        # A relative path would select every file whose path holds it.
        paths = [quoted(str(self.sandbox.tree / self.sandbox.folder / name)) for name in files] or command.paths
        is_measured = self._has_vitest_coverage() and not scope.tests_only
        report = "--passWithNoTests --bail=0 --reporter=dot --reporter=junit --outputFile.junit={reports}/junit.xml"
        coverage = _VITEST_COVERAGE if is_measured else "--coverage.enabled=false"
        return [*command.start, "run", *paths, *command.options, report, coverage]

    def _jest_line(self, command: TestCommand, files: Sequence[str], scope: Scope) -> list[str]:
        patterns = [quoted(re.sub(r"[^\w/]", ".", f"/{name}")) for name in files if name != "."] or command.paths
        report = "--passWithNoTests --bail=0 --watchman=false --json --outputFile={reports}/jest.json"
        coverage = "--coverage=false" if scope.tests_only else _JEST_COVERAGE
        return [*command.start, *patterns, *command.options, report, coverage]

    def _node_line(self, command: TestCommand, files: Sequence[str], scope: Scope) -> list[str]:
        reporter = quoted(self.sandbox.lend(_REPORTER).as_uri())
        report = f"--test-reporter={reporter} --test-reporter-destination={{reports}}/tests.json"
        paths = [quoted(test) for name in files for test in self._tests_in(name)] or command.paths
        return [*command.start, report, "" if scope.tests_only else _NODE_COVERAGE, *command.options, *paths]

    def _tests_in(self, place: str) -> list[str]:
        """The test files in a folder, which Node does not take since version 22, or else the file itself."""
        inside = [name for name in self.sources if place in map(Path.as_posix, Path(name).parents)]
        return [f"./{name}" for name in [*filter(is_test_path, inside)] or [place]]

    def _missing(self, package: str | None) -> TestOutcome | None:
        """The outcome if Node, or this package, is not installed."""
        if not self._has_node:
            return TestOutcome("not_installed", "node is not on PATH. Install it.")
        if package and not self._is_installed(package):
            return TestOutcome("not_installed", f"{package} is not in node_modules. {_INSTALL}")
        return None

    def _has_vitest_coverage(self) -> bool:
        return self._is_installed("@vitest/coverage-v8") or self._is_installed("@vitest/coverage-istanbul")

    def _is_installed(self, package: str) -> bool:
        return any(os.path.lexists(place / "node_modules" / package) for place in self.places_above())


class _NodeReader(ReportReader):
    """Also reads the JSON of Jest and of ESLint."""

    def read_json(self, report: Any, into: TestOutcome) -> None:
        if isinstance(report, list):
            into.violations += [self._violation(file, message) for file in report for message in file["messages"]]
        elif "testResults" in report:
            into.formats.add("tests")
            into.cases += [case for file in report["testResults"] for case in self._cases(file)]

    def _violation(self, file: dict[str, Any], message: dict[str, Any]) -> Violation:
        position = int(message.get("line") or 0), int(message.get("column") or 0)
        severity = "error" if message["severity"] == _ESLINT_ERROR else "warning"
        code = self.text(message.get("ruleId") or "")
        return Violation(self.path(file["filePath"]), *position, code, severity, self.text(message["message"]))

    def _cases(self, file: dict[str, Any]) -> list[CaseResult]:
        path = self.path(file["name"])
        name = self.in_package(path)
        cases = []
        for test in file["assertionResults"]:
            title = self.text(f"{name}::{test['fullName']}")
            if test["status"] == "failed":
                cases.append(self.failure(title, "\n".join(test["failureMessages"]), path))
            else:
                cases.append(CaseResult(title, "passed" if test["status"] == "passed" else "skipped"))
        if file.get("status") == "failed" and not any(case.outcome == "failed" for case in cases):
            cases.append(self.failure(name, file["message"], path))
        return cases
