"""What the suites of all languages have in common."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar, Final, NamedTuple

from checks.results import TestOutcome
from checks.steps import Steps
from workspace.roles import family_of, is_test_path

HOW_TO_CONFIGURE: Final = ".confer.toml; Confer's docs/quality.md shows how."
_READ_BYTES = 1024 * 1024


class Scope(NamedTuple):
    """How much of a suite is run."""

    select: Sequence[str] = ()  # files, folders and ids, from the package's folder; none means all
    tests_only: bool = False  # without lint and coverage
    loads_only: bool = False  # start the runner for the selected source file, and run no test


class TestRun(NamedTuple):
    """How the tests went, and how much of the code they ran."""

    test: TestOutcome
    coverage: TestOutcome

    @classmethod
    def of(cls, test: TestOutcome, otherwise: TestOutcome | None = None) -> "TestRun":
        """A run whose own reports hold its coverage. `otherwise` says why they do not."""
        if test.percent is not None:
            return cls(test, TestOutcome("ok", lines=test.lines))
        return cls(test, otherwise if otherwise and test.cases else TestOutcome("not_run"))


class Suite(ABC):
    """One language's linter and tests in the copy of a package. Its plain methods block."""

    family: ClassVar[str]  # of the source files, as `family_of` names it

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.sandbox = steps.sandbox
        self.folder = self.sandbox.scratch.tree / self.sandbox.folder
        under = (name for name in self.sandbox.scratch.files if name.is_relative_to(self.sandbox.folder))
        self.files = [name.relative_to(self.sandbox.folder).as_posix() for name in under]
        self.sources = [name for name in self.files if family_of(name) == self.family]

    @classmethod
    @abstractmethod
    def is_package(cls, folder: Path) -> bool:
        """Whether a folder's own files say that tests of this language start there."""

    def is_declared(self) -> bool:
        """Whether the copy has such a package where commands start."""
        return self.is_package(self.folder)

    def is_loose(self) -> bool:
        """Whether the copy has code that can be tested without being declared as a package."""
        return False

    def has_tests(self) -> bool:
        return any(map(is_test_path, self.sources))

    @abstractmethod
    def advice(self) -> str:
        """What a model must know to write a test file that is run."""

    @abstractmethod
    async def prepare(self) -> None:
        """Find the toolchain, and show it to the sandbox."""

    @abstractmethod
    async def lint(self) -> TestOutcome: ...

    @abstractmethod
    async def test(self, scope: Scope) -> TestRun: ...

    def places_above(self) -> list[Path]:
        """The package's folder in the copy, and those above it."""
        folder = self.sandbox.folder
        return [self.sandbox.scratch.tree / place for place in (folder, *folder.parents)]

    def mentions(self, pattern: str, names: Sequence[str], places: Iterable[Path]) -> bool:
        """Whether a file with one of these names, which may be globs, matches."""
        files = (file for place in places for name in names for file in place.glob(name))
        return any(re.search(pattern, read_text(file)) for file in files)


def read_text(file: Path) -> str:
    """The start of a plain file, or nothing. No link is followed, since a command may have planted it."""
    if Path(os.path.realpath(file)) != file or not os.path.isfile(file):  # noqa: PTH113 - never raises
        return ""
    try:
        with file.open("rb") as opened:
            return opened.read(_READ_BYTES).decode("utf-8-sig", "replace")
    except OSError:
        return ""


def no_linter(name: str) -> TestOutcome:
    """The outcome for a project that chose another linter, and is not held to this one's rules."""
    return TestOutcome(detail=f"The project does not use {name}. Give a [check] lint command in {HOW_TO_CONFIGURE}")
