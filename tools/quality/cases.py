"""Tests given as JSON cases against the module `app`, turned into pytest source."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from foundation.errors import InputError, describe_invalid

_DOTTED = r"^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*$"
_SOURCE = """\
# ruff: noqa
import builtins, json, operator, pytest, app

CASES = json.loads({cases!r})["cases"]


@pytest.mark.parametrize("case", CASES, ids=[case.get("name") or case["call"] for case in CASES])
def test_case(case):
    function, given = operator.attrgetter(case["call"].removeprefix("app."))(app), case.get("input", [])
    named = given if isinstance(given, dict) else {{}}
    ordered = [] if given is named else given if isinstance(given, list) else [given]
    if case.get("raises"):
        with pytest.raises(getattr(app, case["raises"], None) or getattr(builtins, case["raises"])):
            function(*ordered, **named)
    else:
        expected, approx = case.get("expected"), case.get("approx")
        wanted = pytest.approx(expected, abs=None if approx is True else approx) if approx else expected
        assert function(*ordered, **named) == wanted
"""


class _Case(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    name: str = ""
    call: str = Field(pattern=_DOTTED)
    input: Any = []  # a list is the arguments, an object the keyword arguments, anything else the one argument
    expected: Any = None
    raises: str | None = Field(None, pattern=_DOTTED)
    approx: bool | float = False


class _Cases(BaseModel):
    model_config = ConfigDict(defer_build=True)

    cases: list[_Case]


def as_pytest(tests: str) -> str:
    """Python source stays as it is."""
    if not (text := tests.strip()).startswith(("{", "[")):
        return tests
    try:
        cases = _Cases.model_validate_json(text if text.startswith("{") else f'{{"cases": {text}}}')
    except ValidationError as error:
        shape = '{"cases": [{"call": "add", "input": [1, 2], "expected": 3}]}'
        raise InputError(f"`tests` must be pytest source or {shape}. {describe_invalid(error)}.") from None
    return _SOURCE.format(cases=cases.model_dump_json(exclude_unset=True))
