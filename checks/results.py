"""What a check found. Paths start at the project's top, and all text is redacted."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from workspace.excerpt import Omission

_Unfinished = Literal["not_installed", "not_configured", "not_run", "timed_out", "error"]
Status = Literal["ok", "violations", "passed", "failed", "no_tests"] | _Unfinished
Verdict = Literal["passed", "failed", "incomplete"]
BAD: frozenset[Status] = frozenset({"violations", "failed", "timed_out", "error"})


class Violation(NamedTuple):
    file: str
    line: int
    column: int
    code: str
    severity: str
    message: str


class Case(NamedTuple):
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
    cases: list[Case] = field(default_factory=list)
    lines: dict[str, dict[int, bool]] = field(default_factory=dict)  # by file: whether each line ran

    def tests(self, outcome: str) -> list[Case]:
        return [case for case in self.cases if case.outcome == outcome]

    @property
    def percent(self) -> float | None:
        ran = [hit for lines in self.lines.values() for hit in lines.values()]
        return sum(ran) * 1000 // len(ran) / 10 if ran else None  # rounded down: 100 means every line


@dataclass(frozen=True)
class Results:
    isolation: str
    lint: TestOutcome
    test: TestOutcome
    coverage: TestOutcome
    omitted: list[Omission]
    lacks_tests: bool = False  # some could not be copied, so they did not run

    @property
    def verdict(self) -> Verdict:
        """Coverage informs and never decides. A pass needs tests that ran, and the linter if there is to be one."""
        if {self.lint.status, self.test.status} & BAD:
            return "failed"
        if self.lacks_tests:
            return "incomplete"
        return "passed" if self.test.status == "passed" and self.lint.status != "not_installed" else "incomplete"
