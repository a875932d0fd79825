"""The results of doctor's checks."""

from typing import Literal, NamedTuple


class Diagnosis(NamedTuple):
    """One line of the report."""

    name: str
    status: Literal["ok", "warning", "fault"]
    detail: str  # an error's own message includes its remedy
    fix: str = ""


class Examination(NamedTuple):
    """The checks that were made."""

    checks: list[Diagnosis]
    was_interrupted: bool = False  # so there would have been more
