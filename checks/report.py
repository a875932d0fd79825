"""Results as a compact report, and how they differ from earlier ones."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from checks.results import Case, Results, TestOutcome, Violation

Changed = Mapping[str, Sequence[tuple[int, int]]]  # by file: the ranges of lines that changed

_VIOLATIONS, _FAILURES, _DETAILS, _FILES, _RANGES = 30, 30, 8, 15, 20
_UNCHANGED_FILES = 3  # beside a change, gaps elsewhere are of little interest


def report(results: Results, changed: Changed, before: Results | None = None, *, brief: bool = False) -> dict[str, Any]:
    """With `before`, every fault says whether it is new. New and changed things come first, as lists are cut."""
    parts = {
        "lint": _lint(results.lint, changed, before),
        "test": _tests(results.test, before, brief),
        "coverage": _coverage(results.coverage, changed),
    }
    whole: dict[str, Any] = {"verdict": results.verdict, "isolation": results.isolation}
    for name, part in parts.items():
        outcome: TestOutcome = getattr(results, name)
        whole[name] = _present({"status": outcome.status, **part, "detail": outcome.detail})
    return whole


def count_new(results: Results, before: Results) -> int:
    """How many faults `before` did not have. Tests that vanished count as one, as does a command that broke anew."""
    pairs = ((results.lint, before.lint), (results.test, before.test))
    broke = sum(now.status in ("timed_out", "error") and now.detail != then.detail for now, then in pairs)
    vanished = results.test.status == "no_tests" and bool(before.test.tests("passed") or before.test.tests("failed"))
    listed = sum(new for _, new in (*_mark_violations(results.lint, before), *_mark_failures(results.test, before)))
    return broke + vanished + listed


def _mark_violations(lint: TestOutcome, before: Results | None) -> list[tuple[Violation, bool]]:
    # Not by line: an edit moves everything below it.
    known = Counter((old.file, old.code, old.message) for old in (before.lint.violations if before else ()))
    marked = []
    for violation in lint.violations:
        key = violation.file, violation.code, violation.message
        known[key] -= 1
        marked.append((violation, known[key] < 0))
    return marked


def _mark_failures(test: TestOutcome, before: Results | None) -> list[tuple[Case, bool]]:
    known = {case.test for case in (before.test.tests("failed") if before else ())}
    return [(case, case.test not in known) for case in test.tests("failed")]


def _lint(lint: TestOutcome, changed: Changed, before: Results | None) -> dict[str, Any]:
    if lint.status not in ("ok", "violations"):
        return {}
    marked = sorted(_mark_violations(lint, before), key=lambda pair: (not pair[1], pair[0].file not in changed))
    listed = [violation._asdict() | ({"new": new} if before else {}) for violation, new in marked[:_VIOLATIONS]]
    return {"count": len(marked), "violations": listed}


def _tests(test: TestOutcome, before: Results | None, brief: bool) -> dict[str, Any]:
    failures = []
    traced: set[str] = set()  # one traceback speaks for all of a test's parameters
    for case, new in sorted(_mark_failures(test, before), key=lambda pair: not pair[1])[:_FAILURES]:
        name, detail = case.test.partition("[")[0], case.detail
        if brief or name in traced or len(traced) == _DETAILS:
            detail = _error_line(detail)
        else:
            traced.add(name)
        failure = {"test": case.test, "file": case.file, "line": case.line or "", "detail": detail}
        failures.append(_present(failure) | ({"new": new} if before else {}))
    summary = {outcome: len(test.tests(outcome)) for outcome in ("passed", "failed", "skipped")}
    return {"summary": summary, "failures": failures} if test.cases else {}


def _error_line(detail: str) -> str:
    """pytest marks it with an E, and most other runners begin with it."""
    lines = detail.strip().splitlines() or [""]
    return next((line for line in lines if line.startswith("E ")), lines[0])[:200]


def _coverage(coverage: TestOutcome, changed: Changed) -> dict[str, Any]:
    gaps = []
    for file, lines in coverage.lines.items():
        if missing := sorted(number for number, ran in lines.items() if not ran):
            fresh = [number for number in missing if any(a <= number <= b for a, b in changed.get(file, ()))]
            gaps.append((file, missing, fresh, lines))
    gaps.sort(key=lambda gap: (-len(gap[2]), gap[0] not in changed, -len(gap[1])))
    most = min(_FILES, _UNCHANGED_FILES + sum(gap[0] in changed for gap in gaps)) if changed else _FILES
    listed = [
        _present({"file": file, "changed": _spans(fresh, lines), "lines": _spans(missing, lines)})
        for file, missing, fresh, lines in gaps[:most]
    ]
    return {"coverage_percent": coverage.percent, "missing_lines": listed, "more_files": len(gaps[most:]) or None}


def coverage_added(now: TestOutcome, before: TestOutcome) -> dict[str, Any]:
    """The lines that run now and did not before, in files that have not changed."""
    gained = {
        file: sorted(number for number, ran in lines.items() if ran and not before.lines.get(file, {}).get(number))
        for file, lines in now.lines.items()
    }
    most_first = sorted(filter(gained.get, gained), key=lambda file: -len(gained[file]))
    listed = [{"file": file, "lines": _spans(gained[file], now.lines[file])} for file in most_first[:_FILES]]
    return _present({"percent_before": before.percent, "percent_after": now.percent}) | {"lines": listed}


def _spans(numbers: Iterable[int], measured: Iterable[int]) -> str:
    """Line numbers as `3-5,9`. As in coverage.py's own report, a blank line or a comment does not end a span."""
    runs = [list(run) for wanted, run in groupby(sorted(measured), set(numbers).__contains__) if wanted]
    spelled = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ",".join(spelled[:_RANGES]) + (",..." if len(spelled) > _RANGES else "")


def _present(entries: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if value not in (None, "", [])}


def as_text(whole: Mapping[str, Any]) -> str:
    """A report for a model or a terminal."""
    lint, test, coverage = whole["lint"], whole["test"], whole["coverage"]

    def place(fault: Mapping[str, Any]) -> str:
        return ":".join(str(fault[key]) for key in ("file", "line") if fault.get(key))

    def age(fault: Mapping[str, Any]) -> str:
        return " (there before the patch)" if fault.get("new") is False else ""

    def indented(part: Mapping[str, Any]) -> list[str]:
        return [f"    {line}" for line in part.get("detail", "").splitlines()]

    lines = [f"Lint: {lint['status']}" + (f" ({lint['count']})" if lint.get("count") else ""), *indented(lint)]
    lines += [f"  {place(v)} {v['code']} {v['message']}{age(v)}" for v in lint.get("violations", ())]
    counts = ", ".join(f"{count} {outcome}" for outcome, count in test.get("summary", {}).items() if count)
    lines += [f"Tests: {test['status']}" + (f" ({counts})" if counts else ""), *indented(test)]
    for failure in test.get("failures", ()):
        lines += [f"  {failure['test']} {place(failure)}{age(failure)}", *indented(failure)]
    figure = f"{coverage['coverage_percent']}%" if "coverage_percent" in coverage else coverage["status"]
    lines += [f"Coverage: {figure}", *indented(coverage)]
    for gap in coverage.get("missing_lines", ()):
        fresh = f" (changed: {gap['changed']})" if "changed" in gap else ""
        lines.append(f"  {gap['file']} not run: {gap['lines']}{fresh}")
    return "\n".join([*lines, f"Verdict: {whole['verdict']} (isolation: {whole['isolation']})"])
