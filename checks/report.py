"""A check's results as a compact report: what a reply holds, and the same as text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from checks.results import CheckResults, CheckVerdict, Status, TestOutcome

ChangedLines = Mapping[str, Sequence[tuple[int, int]]]  # by file: the ranges of lines that changed

_MOST_VIOLATIONS = 30
_MOST_FAILURES = 30
_MOST_TRACEBACKS = 8
_MOST_FILES = 15
_MOST_RANGES = 20
_UNCHANGED_FILES = 3  # beside a change, gaps elsewhere are of little interest


class _Section(BaseModel):
    """The fields are the keys of a reply, which leaves out those that have their default."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class ListedViolation(_Section):
    """One complaint of the linter."""

    file: str
    line: int
    column: int
    code: str
    severity: str
    message: str
    new: bool | None = None  # None without an earlier check to compare with


class ListedFailure(_Section):
    """One test that failed."""

    test: str
    file: str = ""
    line: int = 0
    detail: str = ""
    new: bool | None = None


class CoverageGap(_Section):
    """The lines of one file that no test ran, written as `3-5,9`."""

    file: str
    changed: str = ""  # those of them that changed
    lines: str


class LintSection(_Section):
    """How linting went, with the first violations."""

    status: Status
    count: int | None = None
    violations: list[ListedViolation] = []
    detail: str = ""


class TestSection(_Section):
    """How the tests went, with the first failures."""

    status: Status
    summary: dict[str, int] = {}  # how many passed, failed and were skipped
    failures: list[ListedFailure] = []
    detail: str = ""


class CoverageSection(_Section):
    """How much of the code ran, with the largest gaps."""

    status: Status
    coverage_percent: float | None = None
    missing_lines: list[CoverageGap] = []
    more_files: int = 0
    detail: str = ""


class CheckReport(_Section):
    """What one check found, cut to a size that suits a reply or a prompt."""

    verdict: CheckVerdict
    isolation: str
    lint: LintSection
    test: TestSection
    coverage: CoverageSection

    @classmethod
    def of(
        cls, results: CheckResults, changed: ChangedLines, before: CheckResults | None = None, *, brief: bool = False
    ) -> "CheckReport":
        """Summarise results. New and changed things come first, since the lists are cut.

        With `before`, every fault says whether it is new. A `brief` report has no tracebacks.
        """
        return cls(
            verdict=results.verdict,
            isolation=results.isolation,
            lint=_lint_section(results, changed, before),
            test=_test_section(results, before, brief=brief),
            coverage=_coverage_section(results.coverage, changed),
        )

    @classmethod
    def from_json(cls, report: Mapping[str, Any]) -> "CheckReport":
        """Read back what `to_json` gave. Other keys of a reply are ignored."""
        return cls.model_validate(report)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    def as_text(self) -> str:
        """The report for a model or a terminal."""
        verdict = f"Verdict: {self.verdict} (isolation: {self.isolation})"
        return "\n".join([*_lint_lines(self.lint), *_test_lines(self.test), *_coverage_lines(self.coverage), verdict])


def coverage_added(now: TestOutcome, before: TestOutcome) -> dict[str, Any]:
    """The reply's account of the lines that run now and did not before, in files that have not changed."""
    gained = {
        file: sorted(number for number, ran in lines.items() if ran and not before.lines.get(file, {}).get(number))
        for file, lines in now.lines.items()
    }
    most_first = sorted(filter(gained.get, gained), key=lambda file: -len(gained[file]))
    listed = [{"file": file, "lines": _spans(gained[file], now.lines[file])} for file in most_first[:_MOST_FILES]]
    percentages = {"percent_before": before.percent, "percent_after": now.percent}
    return {key: value for key, value in percentages.items() if value is not None} | {"lines": listed}


def _lint_section(results: CheckResults, changed: ChangedLines, before: CheckResults | None) -> LintSection:
    lint = results.lint
    if lint.status != "ok" and not lint.violations:
        return LintSection(status=lint.status, detail=lint.detail)
    marked = sorted(results.mark_violations(before), key=lambda pair: (not pair[1], pair[0].file not in changed))
    listed = [
        ListedViolation(**violation._asdict(), new=is_new if before else None)
        for violation, is_new in marked[:_MOST_VIOLATIONS]
    ]
    return LintSection(status=lint.status, count=len(marked), violations=listed, detail=lint.detail)


def _test_section(results: CheckResults, before: CheckResults | None, *, brief: bool) -> TestSection:
    test = results.test
    failures = []
    traced: set[str] = set()  # one traceback speaks for all of a test's parameters
    for case, is_new in sorted(results.mark_failures(before), key=lambda pair: not pair[1])[:_MOST_FAILURES]:
        name = case.test.partition("[")[0]
        detail = case.detail
        if brief or name in traced or len(traced) == _MOST_TRACEBACKS:
            detail = _error_line(detail)
        else:
            traced.add(name)
        new = is_new if before else None
        failures.append(ListedFailure(test=case.test, file=case.file, line=case.line, detail=detail, new=new))
    summary = {outcome: len(test.tests(outcome)) for outcome in ("passed", "failed", "skipped")}
    return TestSection(status=test.status, summary=summary if test.cases else {}, failures=failures, detail=test.detail)


def _error_line(traceback: str) -> str:
    """The line that says what went wrong. pytest marks it with an E, and most other runners begin with it."""
    lines = traceback.strip().splitlines() or [""]
    return next((line for line in lines if line.startswith("E ")), lines[0])[:200]


class _NotRun(NamedTuple):
    file: str
    lines: list[int]
    changed_lines: list[int]


def _coverage_section(coverage: TestOutcome, changed: ChangedLines) -> CoverageSection:
    gaps = []
    for file, lines in coverage.lines.items():
        if missing := sorted(number for number, ran in lines.items() if not ran):
            ranges = changed.get(file, ())
            in_change = [number for number in missing if any(first <= number <= last for first, last in ranges)]
            gaps.append(_NotRun(file, missing, in_change))
    gaps.sort(key=lambda gap: (-len(gap.changed_lines), gap.file not in changed, -len(gap.lines)))
    most = min(_MOST_FILES, _UNCHANGED_FILES + sum(gap.file in changed for gap in gaps)) if changed else _MOST_FILES
    listed = []
    for gap in gaps[:most]:
        measured = coverage.lines[gap.file]
        listed.append(
            CoverageGap(file=gap.file, changed=_spans(gap.changed_lines, measured), lines=_spans(gap.lines, measured))
        )
    return CoverageSection(
        status=coverage.status,
        coverage_percent=coverage.percent,
        missing_lines=listed,
        more_files=len(gaps[most:]),
        detail=coverage.detail,
    )


def _spans(numbers: Iterable[int], measured: Iterable[int]) -> str:
    """Line numbers as `3-5,9`. As in coverage.py's own report, a blank line or a comment does not end a span."""
    runs = [list(run) for wanted, run in groupby(sorted(measured), set(numbers).__contains__) if wanted]
    spelled = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ",".join(spelled[:_MOST_RANGES]) + (",..." if len(spelled) > _MOST_RANGES else "")


def _lint_lines(lint: LintSection) -> Iterator[str]:
    yield f"Lint: {lint.status}" + (f" ({lint.count})" if lint.count else "")
    yield from _indented(lint.detail)
    for violation in lint.violations:
        yield f"  {_place(violation)} {violation.code} {violation.message}{_age(violation)}"


def _test_lines(test: TestSection) -> Iterator[str]:
    counts = ", ".join(f"{count} {outcome}" for outcome, count in test.summary.items() if count)
    yield f"Tests: {test.status}" + (f" ({counts})" if counts else "")
    yield from _indented(test.detail)
    for failure in test.failures:
        yield f"  {failure.test} {_place(failure)}{_age(failure)}"
        yield from _indented(failure.detail)


def _coverage_lines(coverage: CoverageSection) -> Iterator[str]:
    figure = coverage.status if coverage.coverage_percent is None else f"{coverage.coverage_percent}%"
    yield f"Coverage: {figure}"
    yield from _indented(coverage.detail)
    for gap in coverage.missing_lines:
        yield f"  {gap.file} not run: {gap.lines}" + (f" (changed: {gap.changed})" if gap.changed else "")


def _place(fault: ListedViolation | ListedFailure) -> str:
    return ":".join(str(part) for part in (fault.file, fault.line) if part)


def _age(fault: ListedViolation | ListedFailure) -> str:
    return " (there before the patch)" if fault.new is False else ""


def _indented(detail: str) -> list[str]:
    return [f"    {line}" for line in detail.splitlines()]
