"""One round's patch with the checks that were run on it, and the verdict in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from checks.patch import FileChange
from checks.report import ChangedLines
from checks.results import CheckResults


@dataclass(frozen=True)
class PatchAttempt:
    """A model's answer, the changes that it makes, and how the project's checks took them."""

    answer: str
    changes: Sequence[FileChange]
    before: CheckResults  # of the same selection of tests, without the patch
    results: CheckResults | None = None  # None if the checks could not be started

    @property
    def changed(self) -> ChangedLines:
        return {change.path: change.ranges for change in self.changes}

    def badness(self) -> tuple[int, ...]:
        """The key to sort by, best first: tests that finish, then fewer new faults, then fewer failures."""
        if self.results is None:
            return (2,)
        tests = self.results.test
        return tests.status in ("timed_out", "error"), self.results.count_new(self.before), len(tests.tests("failed"))

    def describe(self) -> str:
        """Say whether the patch passes, and if not, whose fault that is."""
        results = self.results
        if results is None:
            return "The patch could not be checked."
        if results.verdict == "passed":
            return "The patch passes the checks."
        if results.verdict == "incomplete" and results.lacks_tests:
            return "The patch is not proven: some tests could not be copied, so they did not run."
        if results.verdict == "incomplete":
            return f"The patch is not proven (lint: {results.lint.status}, tests: {results.test.status})."
        new = results.count_new(self.before)
        if new:
            return f"The patch FAILS the checks. New faults: {new}."
        if results.test.status in ("error", "timed_out"):
            return "The patch is not proven: the tests do not finish, with it or without it."
        return "The patch adds no fault. The checks still FAIL, though only in ways that they did before it."
