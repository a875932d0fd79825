"""Which tests to run."""

import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

_TEST_FILE = re.compile(
    r"(?:^|/)(?:test_[^/]*\.py|[^/]*_test\.(?:py|go)|tests/[^/]+\.rs|[^/]*[._-](?:test|spec)\.[cm]?[jt]sx?"
    r"|(?:test|__tests__)/[^/]+\.[cm]?[jt]sx?)$"
)


def selection(tests: Iterable[str], folder: Path) -> list[str]:
    """Turn the names of tests into paths and ids, from `folder`.

    None lies within another, or some versions of pytest would run only the narrower.
    """
    ids = list(dict.fromkeys(_node_id(test, folder) for test in tests))
    kept = [test for test in ids if not any(_lies_within(test, other) for other in ids if other != test)]
    return [f"./{test}" if test.startswith(("-", "@")) else test for test in kept]  # never an option


def tests_among(paths: Iterable[str], folder: Path) -> list[str]:
    """The files that runners collect by default. `paths` and `folder` start at the project's top."""
    files = (file for file in map(Path, filter(_TEST_FILE.search, paths)) if file.is_relative_to(folder))
    return [file.relative_to(folder).as_posix() for file in files]


def _lies_within(test: str, other: str) -> bool:
    return other == "." or test.startswith((f"{other}/", f"{other}::", f"{other}["))


def _node_id(test: str, folder: Path) -> str:
    """The id by which pytest knows a test.

    A report names a test as JUnit does, `tests.test_a.TestB::test_c`, and pytest takes only paths.
    """
    # An absolute path would lead an unsandboxed pytest out of the copy.
    place, *rest = test.removeprefix(f"{folder}{os.sep}").split("::")
    parts = place.split(".")
    for length in range(len(parts), 0, -1) if rest and not place.endswith(".py") else ():
        file = "/".join(parts[:length]) + ".py"
        if os.path.isfile(folder / file):  # noqa: PTH113 - never raises
            return "::".join([file, *parts[length:], *rest])
    return "::".join([posixpath.normpath(place), *rest])
