"""Which suites a package has, and which of them a selection of tests is for."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from checks.steps import Steps
from checks.suites.base import Suite
from checks.suites.cargo import CargoSuite
from checks.suites.go import GoSuite
from checks.suites.node import NodeSuite
from checks.suites.python import PythonSuite
from workspace.roles import code_family_of

_KINDS: tuple[type[Suite], ...] = (PythonSuite, NodeSuite, GoSuite, CargoSuite)


def is_package(folder: Path, family: str | None = None) -> bool:
    """Whether tests start in this folder: any, or those of one family of languages. This blocks."""
    return any(kind.is_package(folder) for kind in _KINDS if family in (None, kind.family))


def detect(steps: Steps, select: Sequence[str]) -> list[Suite]:
    """The suites in the copy. This blocks.

    Beside one that has tests, a language without any is taken for the project's tooling, unless it is selected.
    """
    wanted = set(map(_family_of_test, select))
    candidates = [kind(steps) for kind in _KINDS]
    declared = [suite for suite in candidates if suite.is_declared()]
    is_tested = any(suite.has_tests() for suite in declared)
    undeclared = (suite for suite in candidates if suite not in declared and (suite.family in wanted or not is_tested))
    suites = [*declared, *(suite for suite in undeclared if suite.is_loose())]
    return [suite for suite in suites if suite.family in wanted or suite.has_tests()] or suites[:1]


def selected_for(suite: Suite, select: Sequence[str], *, is_alone: bool) -> list[str]:
    """The selected tests that this suite is to run."""

    def is_own(name: str) -> bool:
        if family := _family_of_test(name):
            return family == suite.family
        place = name.partition("::")[0]
        holds_code = any(PurePosixPath(source).is_relative_to(place) for source in suite.sources)
        return is_alone or holds_code or place in suite.files

    return list(filter(is_own, select))


def _family_of_test(name: str) -> str | None:
    return code_family_of(name.partition("::")[0])
