"""What did not run must not count as a pass, and a limit that cannot be kept must not be taken."""

from pathlib import Path

import pytest

from tests.checks.projects import edit, scripted, write

FAILING = "def test_it():\n    assert False\n"


@pytest.mark.parametrize("link", ["tests/test_shared.py", "tests/shared", "data"])
async def test_tests_that_could_not_be_copied_leave_the_check_incomplete(calc, confer, tmp_path, link):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "test_shared.py").write_text(FAILING, encoding="utf-8")
    (calc.path / link).symlink_to(outside / "test_shared.py" if link.endswith(".py") else outside)

    reply = await confer("check", path=str(calc))

    assert (reply["test"]["status"], link in reply["warnings"][0]) == ("passed", True)
    assert reply["verdict"] == ("passed" if link == "data" else "incomplete")


async def test_a_patch_to_code_whose_checks_did_not_run_is_flagged(calc, confer, endpoint):
    calc.write("pkg/pyproject.toml", "")
    calc.write("pkg/test_one.py", "def test_one():\n    assert True\n")
    broken = edit("calc.py", "    return a + b", "    return a - b")
    endpoint.say(broken + write("pkg/app.js", "syntax error\n") + write("pkg/new.py", "A = 1\n") + write("a.md", "A\n"))

    reply = await confer("implement", prompt="Go", path=str(calc.path / "pkg"))

    assert reply["flags"] == ["Changes code whose own checks did not run: calc.py, pkg/app.js"]


async def test_the_copy_and_edits_leave_out_what_the_user_ignores_everywhere(repo, environment, confer, endpoint):
    rules = Path(environment["HOME"]) / ".config/git/ignore"
    rules.parent.mkdir(parents=True)
    rules.write_text("private*\n", encoding="utf-8")
    repo.write("private.txt", "mine\n")
    scripted(repo, environment, "test ! -e private.txt || exit 1")
    endpoint.say(write("private.txt", "theirs\n"), write("a.txt", "a\n"))

    reply = await confer("implement", prompt="Go", path=str(repo))

    assert "git ignores it" in endpoint.last.question
    assert (reply["verdict"], "private" in reply["patch"]) == ("passed", False)


async def test_a_chosen_cost_limit_refuses_a_paid_model_of_unknown_price(repo, environment, connect, endpoint):
    scripted(repo, environment)
    task = {"prompt": "Go", "path": str(repo), "max_cost_usd": 0.5}
    async with connect(OPENROUTER_API_KEY="key-of-openrouter", OPENROUTER_BASE_URL=endpoint.url) as confer:
        refusal = await confer.error("implement", model="openrouter/vendor/unlisted", **task)
        assert (refusal["code"], "input_price" in refusal["content"]) == ("BUDGET_EXCEEDED", True)
        assert endpoint.requests == []

        endpoint.say(write("a.txt", "a\n"))
        assert (await confer("implement", model="tiny", **task))["verdict"] == "passed"
