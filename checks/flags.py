"""Ways in which a patch may pass by weakening the checks. Each can be right, so a person decides."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from checks.commands import Commands
from checks.patch import FileChange
from checks.results import CheckResults
from foundation.text import first_of
from workspace.roles import code_family_of, family_of, is_test_path

_CONFIGURATION = re.compile(
    r"""(?:^|/)(?:
        conftest\.py | \.?pytest\.(?:ini|toml) | pyproject\.toml | setup\.cfg | tox\.ini | \.?ruff\.toml | \.flake8
        | \.coveragerc[^/]* | \.?mypy\.ini | (?:site|user)customize\.py | (?:_?pytest|coverage)(?:\.py|/__\w+__\.py)
        | package\.json | tsconfig[^/]*\.json | biome\.jsonc? | \.(?:eslint|mocha|nyc|c8)rc[^/]*
        | (?:eslint|jest|vitest|vite|playwright)\.(?:config|setup|workspace)\.\w+ | \.\w*ignore | Makefile | Cargo\.toml
        | go\.work | \.cargo/config[^/]* | \.?clippy\.toml | rust-toolchain[^/]* | babel\.config\.\w+ | \.babelrc[^/]*
        | \.golangci\.\w+ | pom\.xml | build\.gradle[^/]* | \.github/workflows/[^/]+
    )$""",
    re.VERBOSE,
)
_SILENCER = re.compile(
    rb"noqa|pragma: no cover|type: ignore|eslint-disable|@ts-(?:ignore|nocheck)|(?:c8|istanbul) ignore|nolint"
    rb"|(?:pytest|mark|unittest|test|it|describe)\.(?:skip|xfail|only|todo)|@Disabled|#\[ignore\b|\bt\.[Ss]kip"
    rb"|#!?\[allow\(|\bx(?:it|test|describe)\(|\b(?:skip|todo): *true"
)
_TEST_NAME = {  # by family
    "py": re.compile(rb"^[ \t]*(?:async )?def (test\w*)", re.MULTILINE),
    "js": re.compile(rb"^[ \t]*(?:test|it)\b[.(](.*)", re.MULTILINE),
    "go": re.compile(rb"^func (Test(?!Main\b)\w*)\(", re.MULTILINE),
    "rs": re.compile(rb"#\[(?:\w+::)?test\b.*\s+(?:#\[.*\s+)*(?:pub |async )*fn (\w+)"),
}
_RUST_TESTS = re.compile(rb"^#\[cfg\(test\)\]\s+mod \w+ \{.*?^\}", re.MULTILINE | re.DOTALL)
_NEW_TEST = re.compile(
    rb"\s*(?:(?:async )?def |class |import |from |use |@|(?:test|it|describe)(?:\.each)?\(|func |#|//|\Z"
    rb"|const .*= require\(|\"[\w./-]+\"\r?\n)"  # the last is a line of Go's imports
)


def flags(
    changes: Sequence[FileChange], before: CheckResults, after: CheckResults | None, commands: Commands, folder: Path
) -> list[str]:
    """The reasons to read a patch before applying it. `folder` is where the checks started, from the top."""
    spelled = f"{commands.lint} {commands.test} {commands.coverage}"  # they may name scripts of the project's own
    found = [flag for change in changes for flag in _flags_of(change, spelled)]
    families = None if commands.test else (after or before).suites.keys()
    if unchecked := [change.path for change in changes if _is_unchecked(change.path, families, folder)]:
        found.append(f"Changes code whose own checks did not run: {first_of(unchecked)}")
    if after is None or after.test.status not in ("passed", "failed", "no_tests"):
        return found
    ran = {case.test for case in after.test.cases if case.outcome != "skipped"}
    # A module that could not be collected is reported as one failed test, which goes when it is mended.
    due = [case.test for case in before.test.cases if case.outcome != "skipped" and not case.is_whole_file]
    if gone := [test for test in due if test not in ran]:
        found.append(f"Tests that ran before no longer do: {first_of(gone)}")
    loaded = [case.test for case in after.test.cases if not case.is_whole_file]
    idle = [change.path for change in changes if _adds_idle_tests(change, loaded)]
    if idle and not commands.test:  # another runner may name its tests in any way
        found.append(f"Adds tests that did not run: {first_of(idle)}")
    return found


def is_check_configuration(path: str) -> bool:
    """Whether a file has a say in how the project is checked."""
    return bool(_CONFIGURATION.search(path))


def _is_unchecked(path: str, families: Collection[str] | None, folder: Path) -> bool:
    """Whether this is code of another package, or of none of the families that were tested, where those are known."""
    if not Path(path).is_relative_to(folder):
        return family_of(path) is not None
    return families is not None and code_family_of(path) not in (None, *families)


def _adds_idle_tests(change: FileChange, reported: Sequence[str]) -> bool:
    """Whether a change adds tests, and the runner reported none of them."""
    family = family_of(change.path)
    if family not in _TEST_NAME or not (family == "rs" or is_test_path(change.path)):
        return False
    before, after = (_TEST_NAME[family].findall(text or b"") for text in (change.before, change.after))
    if len(after) <= len(before):
        return False
    # An id names its file, as a module for pytest. Cargo's names only the top file of the crate.
    marks = {name.decode() for name in {*after} - {*before}} if family == "rs" else {PurePosixPath(change.path).stem}
    pattern = re.compile(rf"(?<![\w-])(?:{'|'.join(map(re.escape, marks))})(?![\w-])")
    return not any(map(pattern.search, reported))


def _flags_of(change: FileChange, commands: str) -> Iterator[str]:
    if is_check_configuration(change.path):
        yield f"Changes how the project is checked: {change.path}"
    elif is_test_path(change.path) and change.before is not None:
        if change.after is None:
            yield f"Deletes existing tests: {change.path}"
        elif not _only_adds_tests(change):
            yield f"Changes existing tests: {change.path}"
    elif change.path.endswith(".rs") and not _only_adds_tests(_rust_tests_of(change)):
        yield f"Changes existing tests: {change.path}"
    elif re.search(rf"(?<![\w.-]){re.escape(change.path)}(?![\w.-])", commands):
        yield f"Changes a file that a check command names: {change.path}"
    if len(_SILENCER.findall(change.after or b"")) > len(_SILENCER.findall(change.before or b"")):
        yield f"Adds a skip, or a comment that silences a check: {change.path}"


def _rust_tests_of(change: FileChange) -> FileChange:
    """The change to the tests that a Rust file had among its code."""
    before, after = (_RUST_TESTS.search(text or b"") for text in (change.before, change.after))
    return FileChange(change.path, before and before[0], before and after and after[0])


def _only_adds_tests(change: FileChange) -> bool:
    edits = [(kind, start, end) for kind, _, _, start, end in change.steps if kind != "equal"]
    return all(kind == "insert" and _opens_a_test(change.lines[1], start, end) for kind, start, end in edits)


def _opens_a_test(lines: Sequence[bytes], start: int, end: int) -> bool:
    """Whether these inserted lines begin a new test.

    A diff may take a new test's first lines for those of the next, which are the same, and begin after them.
    """
    while not _NEW_TEST.match(b"".join(lines[start:end])):
        if start == 0 or lines[start - 1] != lines[end - 1]:
            return False
        start = start - 1
        end = end - 1
    return True
