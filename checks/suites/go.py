"""Go: go vet, and go test with its coverage."""

import asyncio
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from checks import toolchain
from checks.formats import ReportReader, split_json_lines
from checks.results import CaseResult, TestOutcome, Violation
from checks.steps import Steps
from checks.suites.base import Scope, Suite, TestRun, read_text
from conf.limits import MIB

_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
_TEST_FUNCTION = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.MULTILINE)
_COMPLAINT = re.compile(r"^(?:vet: )?(\S+\.go):(\d{1,7}):(\d{1,7}): (.*)", re.MULTILINE)
_BLOCK = re.compile(r"^(.+)/([^/]+):(\d{1,6})\.\d+,(\d{1,6})\.\d+ [1-9]\d* (\d+)$", re.MULTILINE)
_FRAMING = re.compile(r"^\s*(?:=== \w+ |--- FAIL: |FAIL\b|coverage: ).*\n?", re.MULTILINE)
_BARE_FILE = re.compile(r"^(\s+)(?=[\w.-]+\.go:\d+: )", re.MULTILINE)
_NOT_DOWNLOADED = re.compile(r"disabled by GOPROXY=off|missing go\.sum entry|toolchain not available")
_DOWNLOADING = re.compile(r"^go: downloading .*\n", re.MULTILINE)  # which it says offline too
_LONGEST_BLOCK = 500  # lines; the code under test can write the profile
_NO_GO = "go is not on PATH. Install it."


class GoSuite(Suite):
    """Runs offline, on the modules that the user has downloaded."""

    family = "go"
    _go: str | None = None

    @classmethod
    def is_package(cls, folder: Path) -> bool:
        return (folder / "go.mod").is_file() or (folder / "go.work").is_file()

    def advice(self) -> str:
        return "Tests are run with `go test`. Put a new NAME_test.go beside the code, with new names for its functions."

    async def prepare(self) -> None:
        self._go = await toolchain.use_go(self.sandbox)
        self.steps = await asyncio.to_thread(self._with_reader, self.steps)

    def _with_reader(self, steps: Steps) -> Steps:
        """Note the modules and tests now, before any command can change the copy."""
        manifests = [name for name in self.files if posixpath.basename(name) == "go.mod"]
        modules = {path: _folder_of(name) for name in manifests for path in _MODULE.findall(self._read(name))}
        test_files = [name for name in self.sources if name.endswith("_test.go")]
        files = {(_folder_of(name), test): name for name in test_files for test in self._tests_in(name)}
        return replace(steps, reader=_GoReader(self.sandbox, steps.reader.secrets, modules, files))

    async def lint(self) -> TestOutcome:
        if not self._go:
            return TestOutcome("not_installed", _NO_GO)
        return (await self.steps.run([self._go, "vet", *self._all_packages()])).as_lint()

    async def test(self, scope: Scope) -> TestRun:
        if not self._go:
            return TestRun.of(TestOutcome("not_installed", _NO_GO))
        if not scope.select:  # or Go would spend minutes on the packages that lack nothing
            listed, _ = await self.steps.run([self._go, "list", "-deps", "-test", "-f={{/**/}}", *self._all_packages()])
            if listed.status == "not_installed":
                return TestRun.of(listed)
        coverage = [] if scope.tests_only else [f"-coverprofile={self.sandbox.reports / 'cover.out'}"]
        tests = await asyncio.to_thread(self._selected, scope) if scope.select else self._all_packages()
        step = await self.steps.run([self._go, "test", "-json", "-count=1", *coverage, *tests])
        return TestRun.of(step.as_tests())

    def _all_packages(self) -> list[str]:
        """The module's packages. In a workspace, those of each module that it uses."""
        used = re.findall(r"(?m)^(?:use)?[ \t]+(\.(?:/\S*)?)\s*(?://.*)?$", self._read("go.work"))
        return [f"{folder.rstrip('/')}/..." for folder in used or ["."]]

    def _selected(self, scope: Scope) -> list[str]:
        """The arguments for a selection. Go selects by package, and within those by the names of tests."""
        packages = []
        names: list[str] = []
        for selected in scope.select:
            place, _, test = selected.partition("::")
            if place.endswith(".go"):
                packages.append(f"./{_folder_of(place)}")
            else:  # a folder, or data that any package may read
                packages += self._all_packages() if place in self.files else [f"./{place}/..."]
            if test:
                names.append(re.escape(test.partition("/")[0]))
            elif not scope.loads_only:
                names += self._tests_in(place) if place.endswith("_test.go") else [".*"]
        return [f"-run=^({'|'.join(names)})$", *dict.fromkeys(packages)]

    def _tests_in(self, name: str) -> list[str]:
        return _TEST_FUNCTION.findall(self._read(name))

    def _read(self, name: str) -> str:
        return read_text(self.folder / name)


@dataclass(frozen=True)
class _GoReader(ReportReader):
    """Reads what go vet and `go test -json` print, and a profile of coverage."""

    modules: Mapping[str, str]  # the folder of each module's path
    files: Mapping[tuple[str, str], str]  # the file of each test, by its folder and name
    most_output: ClassVar[int] = 64 * MIB

    def what_to_install(self, output: str) -> str:
        is_missing = _NOT_DOWNLOADED.search(output)
        return "Checks run offline, and a module is missing. Run `go mod download` or `tidy`." if is_missing else ""

    def read_output(self, output: str, into: TestOutcome) -> str:
        events, plain = split_json_lines(_DOWNLOADING.sub("", output))
        for file, line, column, message in _COMPLAINT.findall(plain):
            into.violations.append(
                Violation(self.path(file), int(line), int(column), "vet", "error", self.text(message))
            )
        printed: dict[tuple[str, str], list[str]] = defaultdict(list)
        endings: dict[tuple[str, str], str] = {}
        for event in events:
            key = str(event.get("Package") or event.get("ImportPath")), str(event.get("Test", ""))
            printed[key].append(str(event.get("Output", "")))
            if event.get("Action") in ("run", "pass", "fail", "skip"):
                endings[key] = event["Action"]
            if "FailedBuild" in event:
                printed[key] += printed[str(event["FailedBuild"]), ""]
        if events:
            into.formats.add("tests")
        into.cases += self._cases(endings, printed, plain)
        return plain + "".join(str(event.get("Output", "")) for event in events[-50:])

    def _cases(
        self, endings: Mapping[tuple[str, str], str], printed: Mapping[tuple[str, str], Sequence[str]], plain: str
    ) -> Iterator[CaseResult]:
        """A case for each test, and for each package that failed without a test's failing."""
        # A test that never ended was running when its package crashed.
        failed = [key for key, ending in endings.items() if ending in ("fail", "run")]
        explained = {(package, test.rpartition("/")[0]) for package, test in failed if test}
        for (package, test), ending in endings.items():
            folder = self._folder(package)
            file = self.files.get((folder, test.partition("/")[0]), folder)
            name = self.text(f"{file}::{test}" if test else folder)
            if ending in ("pass", "skip"):
                yield from [CaseResult(name, "passed" if ending == "pass" else "skipped")] if test else ()
                continue
            told = _FRAMING.sub("", "".join(printed[package, test]))
            if (package, test) not in explained or (test and told.strip()):
                # Before Go 1.24, the compiler's errors are not among the events.
                yield self.failure(name, _in_folder(told, folder) or plain, self.path(file))

    def read(self, raw: bytes, into: TestOutcome) -> None:
        """Add a profile of coverage, whose blocks of statements span lines."""
        for package, file, first, last, count in _BLOCK.findall(raw.decode(errors="replace")):
            lines = self.lines_of(f"{self._folder(package)}/{file}", into)
            for number in range(int(first), int(last) + 1)[:_LONGEST_BLOCK]:
                lines[number] = lines.get(number, True) and count != "0"

    def _folder(self, package: str) -> str:
        """The folder of an import path."""
        module = max((path for path in self.modules if f"{package}/".startswith(f"{path}/")), key=len, default="")
        return posixpath.normpath(self.modules[module] + package.removeprefix(module)) if module else package


def _in_folder(output: str, folder: str) -> str:
    """A test's output with the folder before each file, which Go leaves out."""
    return output if folder == "." else _BARE_FILE.sub(lambda found: f"{found[1]}{folder}/", output)


def _folder_of(name: str) -> str:
    return posixpath.dirname(name) or "."
