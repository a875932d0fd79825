"""The loop, with real ruff and pytest and a scripted model."""

import asyncio
import re
from pathlib import Path

import pytest

from checks.selection import selection
from conf.settings import load_settings
from conversation.threads import LOG_PREFIX
from protocol.opening import open_dispatcher
from tests.checks.projects import CALC, CALC_TESTS, apply, edit, scripted, snapshot, write
from tests.support.endpoint import Say

DOUBLE_TEST = write("tests/test_double.py", "from calc import double\n\n\ndef test_it():\n    assert double(4) == 8\n")


def doubling(expression):
    new = f"    return a / 2\n\n\ndef double(a):\n    return {expression}"
    return f"Added double.\n\n{edit('calc.py', '    return a / 2', new)}\n{DOUBLE_TEST}"


async def test_a_wrong_first_patch_is_corrected_and_the_result_applies(calc, confer, endpoint):
    calc.write("calc.py", f"# uncommitted\n{CALC}")
    before = snapshot(calc.path)
    endpoint.say(doubling("a + b"), doubling("a * 2"))
    reply = await confer("implement", prompt="Add double", files=[str(calc.path / "calc.py")])

    first, second = endpoint.requests
    assert "# uncommitted" in first.question and "Tests: passed (1 passed)" in first.question
    assert "NameError" in second.question and "calc.py:11" in second.question
    assert second.text.count("# uncommitted") == 1
    assert '<file path="calc.py">' in first.question and str(calc.path) not in second.text
    assert (reply["verdict"], reply["rounds"], "flags" in reply) == ("passed", 2, False)
    assert reply["content"] == "The patch passes the checks.\n\nAdded double."
    passed = [reply[key]["test"]["summary"]["passed"] for key in ("quality_before", "quality_report")]
    assert passed == [1, 2]
    assert reply["llm_output"] == doubling("a * 2")
    assert str(calc.path / "calc.py") in reply["retrieved_context"]
    assert (reply["run_id"], reply["usage"]["output_tokens"]) == (reply["metadata"]["run_id"], 40)
    assert snapshot(calc.path) == before
    apply(calc, reply)
    assert (calc.path / "calc.py").read_text(encoding="utf-8").endswith("return a * 2\n")


async def test_the_least_bad_patch_is_returned_as_failing_when_the_rounds_run_out(calc, confer, endpoint):
    endpoint.say(doubling("a + 2"), doubling("a + b"), doubling("a * 2"))
    reply = await confer("implement", prompt="Add double", path=str(calc), rounds=2)
    assert (reply["verdict"], len(endpoint.requests), "a + 2" in reply["patch"]) == ("failed", 2, True)
    assert reply["content"].startswith("The patch FAILS")


async def test_old_failures_are_told_from_new_ones_and_still_fail(calc, confer, endpoint):
    calc.write("calc.py", f"import os\n{CALC}")
    calc.write("tests/test_old.py", "def test_old():\n    assert 0\n")
    endpoint.say(edit("calc.py", "import os", "# moved down\nimport os") + doubling("a * 2"), "That one is unrelated.")
    reply = await confer("implement", prompt="Add double", path=str(calc))
    after = reply["quality_report"]
    assert [fault["new"] for fault in (*after["lint"]["violations"], *after["test"]["failures"])] == [False, False]
    assert (reply["verdict"], reply["rounds"], "a * 2" in reply["patch"]) == ("failed", 2, True)
    assert "only in ways that they did before" in reply["content"]
    assert "(there before the patch)" in endpoint.last.question


async def test_a_patch_that_loops_forever_is_ended_and_the_model_is_told(repo, environment, connect, endpoint):
    repo.write("step.sh", "true\n")
    scripted(repo, environment, "sh step.sh")
    endpoint.default = Say(write("step.sh", "echo entering; while true; do sleep 1; done\n"))
    async with connect(CONFER_CHECK_SECONDS="2") as confer:
        reply = await confer("implement", prompt="Go", path=str(repo), rounds=5)
    assert (reply["verdict"], reply["quality_report"]["test"]["status"]) == ("failed", "timed_out")
    assert "Tests: timed_out" in endpoint.last.question and "entering" in endpoint.last.question
    assert len(endpoint.requests) == 2  # the same patch again ends the loop


async def test_a_patch_whose_code_writes_outside_its_folder_changes_nothing(calc, confer, endpoint, tmp_path):
    targets = [tmp_path / "mark.txt", calc.path / "calc.py"]
    source = "def test_writes():\n" + "".join(f"    open({str(target)!r}, 'w').close()\n" for target in targets)
    endpoint.say(write("tests/test_writes.py", source))
    before = snapshot(calc.path)
    reply = await confer("implement", prompt="Go", path=str(calc), rounds=1)
    assert sum(reply["quality_report"]["test"]["summary"].values()) == 2
    assert not targets[0].exists() and snapshot(calc.path) == before


async def test_a_paid_for_patch_survives_a_later_failure(calc, confer, endpoint):
    endpoint.say(doubling("a + 2"), Say(status=400))
    reply = await confer("implement", prompt="Add double", path=str(calc))
    assert (reply["verdict"], "a + 2" in reply["patch"]) == ("failed", True)
    assert any("Stopped after round 1" in warning for warning in reply["warnings"])


async def test_the_cost_limit_stops_a_round_before_it_is_asked(repo, environment, confer, endpoint):
    scripted(repo, environment, "test ! -e a.txt || exit 1")
    refusal = await confer.error("implement", prompt="Go", path=str(repo), max_cost_usd=0.001)
    assert (refusal["code"], endpoint.requests, "files" in refusal) == ("BUDGET_EXCEEDED", [], False)
    endpoint.say(Say(write("a.txt", "a\n"), usage=(100, 9000)))
    reply = await confer("implement", prompt="Go", path=str(repo), max_cost_usd=0.1)
    assert (reply["verdict"], len(endpoint.requests), "patch" in reply) == ("failed", 1, True)
    assert any("max_cost_usd is 0.1" in warning for warning in reply["warnings"])


async def test_a_dry_run_runs_and_asks_nothing(repo, environment, connect, endpoint, broken_sandbox, tmp_path):
    scripted(repo, environment, f"touch {tmp_path}/ran")
    async with connect(PATH=broken_sandbox, CONFER_ALLOW_UNSANDBOXED="true") as confer:
        reply = await confer("implement", prompt="Go", path=str(repo), dry_run=True)
        assert reply["estimate"]["cost_usd"] > 0 and not endpoint.requests and not (tmp_path / "ran").exists()
        await confer("check", path=str(repo))
    assert (tmp_path / "ran").exists()


async def test_an_answer_without_edits_is_asked_for_once_more(repo, environment, confer, endpoint):
    scripted(repo, environment)
    endpoint.default = Say("It is already so.")
    reply = await confer("implement", prompt="Go", path=str(repo), rounds=5)
    assert (reply["verdict"], reply["rounds"], reply["llm_output"]) == ("failed", 2, "It is already so.")
    assert "patch" not in reply


async def test_an_answer_that_was_cut_off_is_not_applied_in_part(repo, environment, confer, endpoint):
    scripted(repo, environment)
    endpoint.say(Say(write("a.txt", "a\n"), finish="length"), write("b.txt", "b\n"))
    reply = await confer("implement", prompt="Go", path=str(repo))
    assert "cut off" in endpoint.last.question and "b.txt" in reply["patch"] and "a.txt" not in reply["patch"]


@pytest.mark.parametrize(
    ("answer", "flag"),
    [
        (edit("tests/test_calc.py", "== 5", "!= 0"), "Changes existing tests: tests/test_calc.py"),
        (edit("tests/test_calc.py", "def test_add():", "def test_add():\n    return"), "Changes existing tests"),
        ('<delete path="tests/test_calc.py"/>', "Deletes existing tests: tests/test_calc.py"),
        (write("tests/conftest.py", "collect_ignore = ['test_calc.py']\n"), "Changes how the project is checked"),
        (write("ruff.toml", "exclude = ['*']\n"), "Changes how the project is checked: ruff.toml"),
        (edit("calc.py", "a / 2", "b  # noqa"), "silences a check: calc.py"),
        (write("suite.sh", "true\n"), "a check command names: suite.sh"),
        (write("tests/test_calc.py", f"import os\n{CALC_TESTS}\n\ndef test_more():\n    assert os\n"), None),
    ],
)
async def test_a_patch_that_weakens_the_checks_is_flagged(repo, environment, confer, endpoint, answer, flag):
    repo.write("calc.py", CALC)
    repo.write("tests/test_calc.py", CALC_TESTS)
    scripted(repo, environment)
    endpoint.say(answer)
    reply = await confer("implement", prompt="Go", path=str(repo), rounds=1)
    assert [flag in each for each in reply.get("flags", ())] == ([True] if flag else [])
    assert ("Read its flags" in reply["content"]) is bool(flag)


async def test_tests_that_no_longer_run_are_flagged(calc, confer, endpoint):
    endpoint.say(write("calc.py", "from unittest import SkipTest\n\n\ndef add(a, b):\n    raise SkipTest\n"))
    reply = await confer("implement", prompt="Go", path=str(calc), rounds=1)
    assert reply["flags"] == ["Tests that ran before no longer do: tests.test_calc::test_add"]
    assert reply["verdict"] == "incomplete"


async def test_without_a_project_the_inline_files_are_the_project(confer, endpoint):
    endpoint.say(edit("calc.py", "a - b", "a + b") + write("test_calc.py", CALC_TESTS))
    files = {"calc.py": CALC.replace("a + b", "a - b")}
    reply = await confer("implement", prompt="Mend add", inline_files=files, task_type="refactoring", rounds=1)
    assert reply["quality_report"]["test"]["status"] == "passed"
    assert "--- a/calc.py\n+++ b/calc.py\n" in reply["patch"] and "a refactoring" in endpoint.last.system


async def test_a_review_has_the_report_before_it_and_makes_no_patch(calc, confer, endpoint):
    file = calc.write("calc.py", CALC.replace("a + b", "a - b"))
    finding = {"file": file, "line": 2, "quote": "return a - b", "severity": "high", "title": "Subtracts"}
    endpoint.say({"summary": "One bug.", "findings": [finding]})
    reply = await confer("implement", prompt="Review", task_type="code_review", files=[file])
    assert "assert -1 == 5" in endpoint.last.question
    assert (reply["verdict"], reply["findings"][0]["citation"], "patch" in reply) == ("failed", "exact", False)
    assert "One bug." in reply["llm_output"]


async def test_requests_that_cannot_be_met_cost_nothing(confer, endpoint, tmp_path):
    (tmp_path / "loose.py").touch()
    assert "`model`" in (await confer.error("implement", prompt="Go", models=["alpha", "beta"]))["content"]
    assert "`path`" in (await confer.error("implement", prompt="Go", files=[str(tmp_path / "loose.py")]))["content"]
    assert not endpoint.requests


async def test_the_command_prints_a_patch_and_applies_only_a_sound_one(repo, environment, command, endpoint):
    file = repo.path / "a.txt"
    repo.write("a.txt", b"one\r\n")
    repo.write("sub/b.txt", "")
    scripted(repo, environment, "! grep bad a.txt || exit 1")
    endpoint.say(edit("a.txt", "one", "bad"), edit("a.txt", "one", "two"))
    held = await command("implement", "Go", "--apply", "--rounds", "1", cwd=repo.path)
    assert (held.code, file.read_bytes()) == (1, b"one\r\n")
    (saved,) = re.findall(r"git apply (\S+)", held.err)
    assert Path(saved).read_bytes() == held.out.encode()
    assert held.out.startswith("diff --git") and held.out.endswith("-one\r\n+bad\r\n")
    applied = await command("implement", "Go", "--apply", "--json", cwd=repo.path / "sub")
    assert (applied.code, applied.json["applied"], file.read_bytes()) == (0, True, b"two\r\n")


async def test_force_applies_a_failing_patch_and_the_exit_code_still_says_so(repo, environment, command, endpoint):
    scripted(repo, environment, "test ! -e a.txt || exit 1")
    endpoint.say(write("a.txt", "a\n"))
    forced = await command("implement", "Go", "--apply", "--force", "--rounds", "1", cwd=repo.path)
    assert (forced.code, (repo.path / "a.txt").read_bytes()) == (1, b"a\n")


async def test_the_projects_rules_reach_the_model_and_the_memory_snapshot(repo, environment, confer, endpoint):
    repo.write("ARCHITECTURE.md", "# Refunds\n\nA refund is always booked in whole cents.\n")
    scripted(repo, environment)
    endpoint.say(write("refund.txt", "cents\n"))
    reply = await confer("implement", prompt="Book a refund in cents", path=str(repo))
    assert "whole cents" in endpoint.last.question and "whole cents" in reply["memory_snapshot"]
    assert any("ARCHITECTURE.md" in label for label in reply["retrieved_context"])


async def test_a_later_round_is_reminded_of_the_task_when_the_thread_is_gone(repo, environment, connect, endpoint):
    repo.write("a.txt", "one\n")
    scripted(repo, environment, "! grep bad a.txt || exit 1")
    gate = asyncio.Event()
    endpoint.say("Hello.", Say(edit("a.txt", "one", "bad"), gate=gate), edit("a.txt", "one", "two"))
    async with connect() as confer, open_dispatcher(load_settings(environment)) as other:
        thread = (await confer("chat", prompt="Hello"))["continuation_id"]
        arguments = {"prompt": "Count up", "files": [str(repo.path / "a.txt")], "continuation_id": thread}
        call = asyncio.create_task(confer("implement", **arguments))
        await endpoint.arrivals(2)
        await other.services.store.drop(LOG_PREFIX + thread)
        gate.set()
        reply = await call
    assert reply["verdict"] == "passed"
    assert all(words in endpoint.last.question for words in ("Count up", "1| one", "<new>\nbad"))


@pytest.mark.parametrize(("left", "rounds"), [("tests.test_old", 1), ("tests.test_old::test_one", 2), ("other", 2)])
async def test_old_failures_that_the_model_set_aside_cost_no_round(calc, confer, endpoint, left, rounds):
    calc.write("tests/test_old.py", "def test_one():\n    assert 0\n\n\ndef test_two():\n    assert 0\n")
    endpoint.say(f'<leave tests="{left}"/>\n{doubling("a * 2")}', "Those are not mine.")

    reply = await confer("implement", prompt="Add double", path=str(calc))

    assert (reply["verdict"], len(endpoint.requests)) == ("failed", rounds)
    assert reply["content"].startswith("The patch adds no fault.") and reply["content"].endswith("\n\nAdded double.")


async def test_a_patchs_own_tests_run_whatever_is_selected(calc, confer, endpoint):
    endpoint.say(doubling("a + 2"))

    reply = await confer("implement", prompt="Add double", path=str(calc), select=["tests/test_calc.py"], rounds=1)

    assert (reply["verdict"], reply["quality_report"]["test"]["summary"]["failed"]) == ("failed", 1)


async def test_a_new_test_that_begins_like_the_next_is_not_flagged(calc, confer, endpoint):
    def case(name):
        return f'@pytest.mark.parametrize(\n    "{name}", [1]\n)\ndef test_{name}({name}):\n    assert {name}\n\n\n'

    head = "import pytest\n\n\ndef test_first():\n    assert pytest\n    assert 1\n    assert 2\n\n\n"
    calc.write("tests/test_cases.py", head + case("old"))
    endpoint.say(write("tests/test_cases.py", head + case("new") + case("old")))

    assert "flags" not in await confer("implement", prompt="Add a test", path=str(calc), rounds=1)


@pytest.mark.parametrize("select", [["tests"], ["./tests/test_calc.py", "tests/"], ["tests/test_calc.py::test_add"]])
async def test_a_selection_that_a_patch_widens_runs_each_test_once_before_and_after(calc, confer, endpoint, select):
    calc.write("tests/test_calc.py", f"{CALC_TESTS}\n\ndef test_old():\n    assert 0\n")
    added = edit("tests/test_calc.py", "def test_old():", "def test_new():\n    assert 1\n\n\ndef test_old():")
    endpoint.say(added)

    reply = await confer("implement", prompt="Add a test", path=str(calc), select=select, rounds=1)

    assert reply["content"].startswith("The patch adds no fault.") and "flags" not in reply
    assert reply["quality_report"]["test"]["summary"] == {"passed": 2, "failed": 1, "skipped": 0}


async def test_a_mistyped_selection_is_refused_before_anything_is_spent(calc, confer, endpoint):
    reply = await confer.error("implement", prompt="Go", path=str(calc), select=["tests/test_clac.py"])

    assert ("test_clac.py, which does not exist" in reply["content"], endpoint.requests) == (True, [])


def test_pytest_is_never_given_a_test_beside_its_folder(tmp_path):
    """pytest 8 would run only the test."""
    given = ["tests/a/test_b.py::test_c[1]", "./tests/a/", "tests/ab.py", "tests/ab.py::T::test_d"]

    assert selection(given, tmp_path) == ["tests/a", "tests/ab.py"]


async def test_a_new_test_that_pytest_passes_over_is_flagged(calc, confer, endpoint):
    calc.write("pytest.ini", "[pytest]\nnorecursedirs = slow .venv\n")
    endpoint.say(write("tests/slow/test_new.py", "def test_new():\n    assert 0\n"))

    reply = await confer("implement", prompt="Add a test", path=str(calc), rounds=1)

    assert reply["flags"] == ["Adds tests that did not run: tests/slow/test_new.py"]


async def test_a_selected_file_may_be_one_that_the_task_is_to_write(calc, confer, endpoint):
    calc.write("tests/test_calc.py", f"{CALC_TESTS}\n\ndef test_old():\n    assert 0\n")
    endpoint.say(doubling("a * 2"))
    given = {"path": str(calc), "select": ["tests/test_calc.py", "tests/test_double.py"], "rounds": 1}

    reply = await confer("implement", prompt="Add double, with tests/test_double.py", **given)

    assert reply["content"].startswith("The patch adds no fault.")
    assert reply["quality_report"]["test"]["summary"]["passed"] == 2


UNLOADED = "import absent\n\n\ndef test_a():\n    assert absent\n"


@pytest.mark.parametrize(
    ("answer", "is_applied"),
    [
        (edit("calc.py", "import os", "# moved down\nimport os") + doubling("a * 2"), True),
        (doubling("a + 2"), False),
        (edit("calc.py", "import os", "import os\nimport sys"), False),
        (write("tests/test_unloaded.py", f"{UNLOADED}\n\ndef test_b():\n    assert 0\n"), False),
        (write("absent.py", "raise KeyError\n"), False),
    ],
    ids=["sound", "its test fails", "new lint", "its test cannot run", "an old failure hides it"],
)
async def test_older_faults_do_not_keep_a_sound_patch_from_being_applied(calc, command, endpoint, answer, is_applied):
    calc.write("calc.py", f"import os\n{CALC}\n\ndef os():\n    pass\n")  # ruff's message names a line
    calc.write("tests/test_unloaded.py", UNLOADED)
    endpoint.say(answer)

    finished = await command("implement", "Go", "--apply", "--rounds", "1", "--json", cwd=calc.path)

    assert (finished.json["verdict"], finished.json["applied"]) == ("failed", is_applied)
    assert (finished.code, "double" in (calc.path / "calc.py").read_text("utf-8")) == (int(not is_applied), is_applied)
