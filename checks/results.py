"""What a check found. Paths start at the project's top, and all text is redacted."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from workspace.excerpt import Omission

_Unfinished = Literal["not_installed", "not_configured", "not_run", "timed_out", "error"]
Status = Literal["ok", "violations", "passed", "failed", "no_tests"] | _Unfinished
CheckVerdict = Literal["passed", "failed", "incomplete"]
FAILING: frozenset[Status] = frozenset({"violations", "failed", "timed_out", "error"})


class Violation(NamedTuple):
    """One complaint of a linter."""

    file: str
    line: int
    column: int
    code: str
    severity: str
    message: str


class CaseResult(NamedTuple):
    """How one test ended."""

    test: str
    outcome: Literal["passed", "failed", "skipped"]
    file: str = ""
    line: int = 0
    detail: str = ""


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


@dataclass(frozen=True)
class CheckResults:
    """All that one check found, by its lint, test and coverage commands."""

    isolation: str
    lint: TestOutcome
    test: TestOutcome
    coverage: TestOutcome
    omitted: list[Omission]
    lacks_tests: bool = False  # some could not be copied, so they did not run

    @property
    def verdict(self) -> CheckVerdict:
        """Whether the check passed.

        Coverage informs and never decides. A pass needs tests that ran, and the linter if there is to be one.
        """
        if {self.lint.status, self.test.status} & FAILING:
            return "failed"
        if self.lacks_tests:
            return "incomplete"
        return "passed" if self.test.status == "passed" and self.lint.status != "not_installed" else "incomplete"

    def count_new(self, before: "CheckResults") -> int:
        """How many faults `before` did not have. Tests that vanished count as one, as does a command that broke."""
        pairs = ((self.lint, before.lint), (self.test, before.test))
        broke = sum(now.status in ("timed_out", "error") and now.detail != then.detail for now, then in pairs)
        vanished = self.test.status == "no_tests" and bool(before.test.tests("passed") or before.test.tests("failed"))
        listed = sum(is_new for _, is_new in (*self.mark_violations(before), *self.mark_failures(before)))
        return broke + vanished + listed

    def mark_violations(self, before: "CheckResults | None") -> list[tuple[Violation, bool]]:
        """Each violation, and whether it is new. Lines are not compared, since an edit moves everything below it."""
        known = Counter((old.file, old.code, old.message) for old in (before.lint.violations if before else ()))
        marked = []
        for violation in self.lint.violations:
            key = (violation.file, violation.code, violation.message)
            known[key] -= 1
            marked.append((violation, known[key] < 0))
        return marked

    def mark_failures(self, before: "CheckResults | None") -> list[tuple[CaseResult, bool]]:
        """Each failed test, and whether its failure is new."""
        known = {case.test for case in (before.test.tests("failed") if before else ())}
        return [(case, case.test not in known) for case in self.test.tests("failed")]
