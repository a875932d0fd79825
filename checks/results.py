"""What a check found. Paths start at the project's top, and all text is redacted."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from workspace.excerpt import Omission

_Unfinished = Literal["not_installed", "not_configured", "not_run", "timed_out", "error"]
Status = Literal["ok", "violations", "passed", "failed", "no_tests"] | _Unfinished
CheckVerdict = Literal["passed", "failed", "incomplete"]
FAILING: frozenset[Status] = frozenset({"violations", "failed", "timed_out", "error"})
_WORST_FIRST: tuple[Status, ...] = (
    *("timed_out", "error", "not_installed", "failed", "violations"),
    *("passed", "ok", "no_tests", "not_run", "not_configured"),
)
_LINE_NUMBER = re.compile(r"(?<=line )\d+")


class Violation(NamedTuple):
    """One complaint of a linter."""

    file: str
    line: int
    column: int
    code: str
    severity: str
    message: str

    @property
    def identity(self) -> tuple[str, ...]:
        """What stays the same when an edit above it moves it."""
        return self.file, self.code, _LINE_NUMBER.sub("", self.message)


class CaseResult(NamedTuple):
    """How one test ended."""

    test: str
    outcome: Literal["passed", "failed", "skipped"]
    file: str = ""
    line: int = 0
    detail: str = ""

    @property
    def is_whole_file(self) -> bool:
        """Whether this stands for a file or package, which is how runners report one that does not load."""
        return "::" not in self.test

    @property
    def identity(self) -> tuple[str, ...]:
        """What makes two failures the same. A file that does not load can hide any fault, so its error counts too."""
        return (self.test, re.sub(r"\d+", "", self.detail)) if self.is_whole_file else (self.test,)


@dataclass
class TestOutcome:
    """What one command came to, with everything in the reports that it wrote."""

    status: Status = "not_configured"
    detail: str = ""
    formats: set[str] = field(default_factory=set)
    violations: list[Violation] = field(default_factory=list)
    cases: list[CaseResult] = field(default_factory=list)
    lines: dict[str, dict[int, bool]] = field(default_factory=dict)  # by file: whether each line ran

    def tests(self, outcome: str) -> list[CaseResult]:
        return [case for case in self.cases if case.outcome == outcome]

    @property
    def percent(self) -> float | None:
        ran = [hit for lines in self.lines.values() for hit in lines.values()]
        return sum(ran) * 1000 // len(ran) / 10 if ran else None  # rounded down: 100 means every line


def combined(outcomes: Sequence[TestOutcome]) -> TestOutcome:
    """Several commands' outcomes as one, which has the worst of their statuses."""
    worst = min(outcomes, key=lambda outcome: _WORST_FIRST.index(outcome.status))
    return TestOutcome(
        worst.status,
        worst.detail,
        violations=[violation for outcome in outcomes for violation in outcome.violations],
        cases=[case for outcome in outcomes for case in outcome.cases],
        lines={file: lines for outcome in outcomes for file, lines in outcome.lines.items()},
    )


@dataclass(frozen=True)
class CheckResults:
    """All that one check found, by its lint, test and coverage commands."""

    isolation: str
    lint: TestOutcome
    test: TestOutcome
    coverage: TestOutcome
    omitted: list[Omission]
    lacks_tests: bool = False  # some could not be copied, so they did not run
    # The families of languages whose suites were run, each with how to write a test for it.
    suites: Mapping[str, str] = field(default_factory=dict)

    @property
    def verdict(self) -> CheckVerdict:
        """Whether the check passed.

        Coverage informs and never decides. A pass needs tests that ran, and the linter if there is to be one.
        """
        if {self.lint.status, self.test.status} & FAILING or self.lint.violations or self.test.tests("failed"):
            return "failed"
        if self.lacks_tests:
            return "incomplete"
        return "passed" if self.test.status == "passed" and self.lint.status != "not_installed" else "incomplete"

    def adds_no_fault(self, before: "CheckResults") -> bool:
        """Whether the checks ran to their end, tests passed, and all that fails did so `before`."""
        is_whole = self.test.status in ("passed", "failed") and self.lint.status not in ("not_installed", "timed_out")
        return is_whole and not self.lacks_tests and bool(self.test.tests("passed")) and not self.count_new(before)

    def count_new(self, before: "CheckResults") -> int:
        """How many faults `before` did not have. Tests that vanished count as one, as does a command that broke."""
        pairs = ((self.lint, before.lint), (self.test, before.test))
        broke = sum(now.status in ("timed_out", "error") and now.detail != then.detail for now, then in pairs)
        vanished = self.test.status == "no_tests" and bool(before.test.tests("passed") or before.test.tests("failed"))
        listed = sum(is_new for _, is_new in (*self.mark_violations(before), *self.mark_failures(before)))
        return broke + vanished + listed

    def mark_violations(self, before: "CheckResults | None") -> list[tuple[Violation, bool]]:
        """Each violation, and whether it is new."""
        known = Counter(old.identity for old in (before.lint.violations if before else ()))
        marked = []
        for violation in self.lint.violations:
            known[violation.identity] -= 1
            marked.append((violation, known[violation.identity] < 0))
        return marked

    def mark_failures(self, before: "CheckResults | None") -> list[tuple[CaseResult, bool]]:
        """Each failed test, and whether its failure is new."""
        known = {case.identity for case in (before.test.tests("failed") if before else ())}
        return [(case, case.identity not in known) for case in self.test.tests("failed")]
