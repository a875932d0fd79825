"""`run_checks` on the reviewing tools and testgen."""

import pytest

from tests.checks.projects import CALC, apply, edit, install, scripted, write
from tests.support.team import team_server

TOOLS = {"codereview", "precommit", "debug", "testgen"}


@pytest.mark.parametrize("tool", ["codereview", "precommit", "debug"])
async def test_reviewers_see_what_the_checks_found(calc, confer, endpoint, tool):
    file = calc.write("calc.py", CALC.replace("a + b", "a - b"))
    reply = await confer(tool, prompt="Look at add", files=[file], path=str(calc), run_checks=True)
    assert "Tests: failed (1 failed)" in endpoint.last.question and "assert -1 == 5" in endpoint.last.question
    assert reply["metadata"]["checks"] == {"verdict": "failed", "isolation": "bubblewrap"}


async def test_the_argument_is_listed_and_obeyed_only_with_the_toolset(calc, connect, endpoint):
    for toolsets, expected in (("consult,quality", TOOLS), ("consult", set())):
        async with connect(CONFER_TOOLSETS=toolsets) as confer:
            tools = (await confer.client.list_tools()).tools
            assert {tool.name for tool in tools if "run_checks" in tool.input_schema["properties"]} == expected
    async with connect(CONFER_TOOLSETS="consult") as confer:
        for tool in ("debug", "testgen"):
            refusal = await confer.error(tool, prompt="Why?", path=str(calc), run_checks=True)
            assert "CONFER_TOOLSETS" in refusal["content"]
    assert not endpoint.requests


async def test_a_remote_caller_cannot_run_code_through_a_review(calc, environment, endpoint):
    async with (
        team_server(environment | {"CONFER_ROOTS": str(calc)}) as team,
        team.connect(await team.token()) as confer,
    ):
        for tool in ("debug", "testgen"):
            refusal = await confer.error(tool, prompt="Why?", path=str(calc), run_checks=True)
            assert "CONFER_REMOTE_EXECUTION" in refusal["content"]
    assert not endpoint.requests


async def test_a_dry_run_or_a_call_without_a_project_runs_nothing(repo, environment, connect, broken_sandbox, tmp_path):
    scripted(repo, environment, f"touch {tmp_path}/ran")
    async with connect(PATH=broken_sandbox) as confer:
        assert "estimate" in await confer("debug", prompt="Why?", path=str(repo), run_checks=True, dry_run=True)
        for tool in ("debug", "testgen"):
            assert "`path`" in (await confer.error(tool, prompt="Why?", run_checks=True))["content"]
    assert not (tmp_path / "ran").exists()


async def test_testgen_returns_tests_that_ran_with_the_coverage_they_add(calc, confer, endpoint):
    install(calc.path / ".venv", "coverage")
    test = write("tests/test_halve.py", "from calc import halve\n\n\ndef test_halve():\n    assert halve(3) == 1.5\n")
    endpoint.say(edit("calc.py", "a / 2", "1.5") + test, test)
    reply = await confer("testgen", files=[str(calc.path / "calc.py")], run_checks=True)
    assert "calc.py not run: 6" in endpoint.requests[0].question
    assert "Only tests may be written" in endpoint.last.question
    assert (reply["verdict"], reply["quality_report"]["test"]["summary"]["passed"]) == ("passed", 2)
    added = {"percent_before": 75.0, "percent_after": 100.0, "lines": [{"file": "calc.py", "lines": "6"}]}
    assert reply["coverage_added"] == added
    apply(calc, reply)
    assert calc.git("status", "--short") == "?? tests/test_halve.py\n"


async def test_select_narrows_the_tests_and_testgen_spends_no_round_on_old_failures(calc, confer, endpoint):
    calc.write("tests/test_old.py", "def test_old():\n    assert 0\n")
    given = {"files": [str(calc.path / "calc.py")], "run_checks": True}
    narrowed = await confer("codereview", select=["tests/test_calc.py"], **given)
    assert narrowed["metadata"]["checks"]["verdict"] == "passed"

    endpoint.say(write("tests/test_new.py", "def test_new():\n    assert 1\n"))
    reply = await confer("testgen", **given)
    assert (reply["verdict"], reply["rounds"]) == ("failed", 1)
