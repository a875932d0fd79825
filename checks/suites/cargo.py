"""Rust: Clippy and cargo test."""

import asyncio
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, Literal

from checks import toolchain
from checks.formats import ReportReader, split_json_lines
from checks.results import CaseResult, TestOutcome, Violation, combined
from checks.steps import Step, Steps
from checks.suites.base import HOW_TO_CONFIGURE, Scope, Suite, TestRun, no_linter, read_text
from conf.limits import MIB

_NAMES_CLIPPY = ("Cargo.toml", "Makefile", "[Jj]ustfile", ".pre-commit-config.yaml", ".github/workflows/*")
_TARGET = re.compile(r"^ +(?:Running .*\((.+)\)|Doc-tests \S+)\r?$", re.MULTILINE)
_RESULT = re.compile(r"^test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)", re.MULTILINE)
_PRINTED = re.compile(r"^---- (.+?) stdout ----\r?\n(.*?)(?=^---- |^failures:\r?$)", re.MULTILINE | re.DOTALL)
_OVERFLOW = re.compile(r"thread '([^'\n]+)'.* has overflowed its stack")  # which ends all of a file's tests
_DOC_TEST = re.compile(r"(\S+\.rs) - (.*?) ?\(line \d+\).*")
_NOISE = re.compile(r"(?<=') \(\d+\)(?= panicked)|^note: run with `RUST_BACKTRACE.*", re.MULTILINE)
_NOT_DOWNLOADED = re.compile(r"--offline was specified|(?:you're using|you are in the) offline mode")
_NO_COVERAGE = f"Cargo measures none. Give a [check] coverage command in {HOW_TO_CONFIGURE}"
_NO_CARGO = "cargo is not on PATH. Install it."


class CargoSuite(Suite):
    """Runs offline, on the crates that the user has downloaded."""

    family = "rs"
    _cargo: str | None = None

    def __init__(self, steps: Steps) -> None:
        super().__init__(replace(steps, reader=_CargoReader(steps.sandbox, steps.reader.secrets)))
        is_workspace = re.search(r"(?m)^\[workspace[.\]]", read_text(self.folder / "Cargo.toml"))
        self._everything = ["--workspace"] if is_workspace else []

    @classmethod
    def is_package(cls, folder: Path) -> bool:
        return (folder / "Cargo.toml").is_file()

    def has_tests(self) -> bool:
        return super().has_tests() or any("#[cfg(test)]" in read_text(self.folder / name) for name in self.sources)

    def advice(self) -> str:
        return "Tests are run with `cargo test`. A new file is the crate's tests/NAME.rs, and sees only what is public."

    async def prepare(self) -> None:
        self._cargo = await asyncio.to_thread(toolchain.use_cargo, self.sandbox)

    async def lint(self) -> TestOutcome:
        if not await asyncio.to_thread(self._is_for_clippy):
            return no_linter("Clippy")
        if not self._cargo or (await self.steps.run([self._cargo, "clippy", "--version"])).code:
            return TestOutcome("not_installed", "Clippy is missing. Run `rustup component add clippy`.")
        return (await self._build("clippy", *self._everything, "--all-targets")).as_lint()

    def _is_for_clippy(self) -> bool:
        places = self.places_above()
        return self.mentions("", ["*clippy.toml"], places) or self.mentions("clippy", _NAMES_CLIPPY, places)

    async def test(self, scope: Scope) -> TestRun:
        if not self._cargo:
            return TestRun.of(TestOutcome("not_installed", _NO_CARGO))
        how = "--no-run" if scope.loads_only else "--no-fail-fast"
        runs = [*dict.fromkeys(map(self._arguments_for, scope.select))] or [tuple(self._everything)]
        test = combined([(await self._build("test", how, *arguments)).as_tests() for arguments in runs])
        return TestRun.of(test, TestOutcome(detail=_NO_COVERAGE))

    def _arguments_for(self, selected: str) -> tuple[str, ...]:
        """A file of a crate's `tests` is run alone. Anything else selects its whole crate."""
        place = PurePosixPath(selected.partition("::")[0])
        crates = (folder for folder in (place, *place.parents) if str(folder / "Cargo.toml") in self.files)
        crate = next(crates, PurePosixPath())
        is_test_target = place.parent == crate / "tests" and place.suffix == ".rs"
        return f"--manifest-path={crate / 'Cargo.toml'}", *([f"--test={place.stem}"] if is_test_target else [])

    async def _build(self, *arguments: str) -> Step:
        """Run cargo on the call's shared build folder, so that dependencies are compiled once."""
        assert self._cargo
        async with self.sandbox.build_folder.lock:
            await asyncio.to_thread(self._touch_copy)
            return await self.steps.run([self._cargo, *arguments, "--offline", "--message-format=json"])

    def _touch_copy(self) -> None:
        """Cargo goes by times, and would take what it built from another copy for a build of this one."""
        for name in self.sandbox.scratch.files:
            file = self.sandbox.scratch.tree / name
            with suppress(OSError):
                if Path(os.path.realpath(file)) == file:
                    os.utime(file)


class _CargoReader(ReportReader):
    """Reads what cargo prints: the compiler's messages as JSON, and the tests' results as text."""

    most_output: ClassVar[int] = 64 * MIB

    def what_to_install(self, output: str) -> str:
        is_missing = _NOT_DOWNLOADED.search(output) and '"build-finished"' not in output
        return "Checks run offline, and a crate is missing. Run `cargo fetch`." if is_missing else ""

    def read_output(self, output: str, into: TestOutcome) -> str:
        events, plain = split_json_lines(output)
        with suppress(LookupError, TypeError, AttributeError, ValueError):  # the tests can print such lines too
            self._read_build(events, into)
            sources = {Path(e["executable"]).name: e["target"]["src_path"] for e in events if e.get("executable")}
            into.cases += self._cases(plain, sources)
        return plain

    def _read_build(self, events: Sequence[Mapping[str, Any]], into: TestOutcome) -> None:
        if any(event.get("reason") == "build-finished" for event in events):
            into.formats.add("tests")
        errors: dict[str, dict[str, None]] = {}  # by file; a library is compiled twice, and so complains twice
        for event in events:
            if event.get("reason") != "compiler-message" or not event["message"]["spans"]:
                continue
            message = event["message"]
            span = next((span for span in message["spans"] if span["is_primary"]), message["spans"][0])
            file = self._located(span["file_name"])
            code = self.text((message["code"] or {}).get("code", ""))
            position = int(span["line_start"]), int(span["column_start"])
            violation = Violation(file, *position, code, self.text(message["level"]), self.text(message["message"]))
            if violation not in into.violations:
                into.violations.append(violation)
            if violation.severity == "error":
                errors.setdefault(file, {})[message["rendered"]] = None
        into.cases += [self.failure(self.in_package(file), "".join(told), file) for file, told in errors.items()]

    def _located(self, name: str) -> str:
        """A file from the project's top. The compiler starts at the workspace's, which may lie above the crate."""
        folder = self.sandbox.folder
        found = (self.own_file((above / name).as_posix()) for above in folder.parents)
        return self.own_file(name) or next(filter(None, found), self.path(name))

    def _cases(self, output: str, sources: Mapping[str, str]) -> Iterator[CaseResult]:
        _, *parts = _TARGET.split(output)
        for executable, section in zip(parts[::2], parts[1::2], strict=True):
            file = self.path(sources.get(posixpath.basename((executable or "").replace("\\", "/")), "."))
            printed = dict(_PRINTED.findall(section))
            results = _RESULT.findall(section.partition("\nfailures:")[0])
            for test, result in results:
                name = self._name(file, test)
                if result == "FAILED":
                    yield self.failure(name, _NOISE.sub("", printed.get(test, "")), file)
                else:
                    outcome: Literal["passed", "skipped"] = "passed" if result == "ok" else "skipped"
                    yield CaseResult(name, outcome)
            if "didn't exit successfully" in section and "\ntest result: " not in section:
                culprit = _OVERFLOW.search(section)
                yield self.failure(self._name(file, culprit[1]) if culprit else self.in_package(file), section, file)

    def _name(self, file: str, test: str) -> str:
        """A test's id. That of an example in the documentation is without its line, which any edit can move."""
        if example := _DOC_TEST.fullmatch(test):
            return self.text(f"{self.in_package(self._located(example[1]))}::{example[2]} (example)")
        return self.text(f"{self.in_package(file)}::{test}")
