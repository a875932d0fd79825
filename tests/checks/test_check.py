"""`check` on Python projects, with real ruff, pytest and coverage."""

import json
import shutil

import pytest

from tests.checks.projects import CALC, CALC_TESTS, install, make_environment, snapshot
from tests.support.clients import in_process


async def test_a_sound_project_passes_with_no_provider_and_is_left_as_it_was(calc, environment):
    install(calc.path / ".venv", "coverage")
    before = snapshot(calc.path)
    alone = {name: value for name, value in environment.items() if not name.startswith("CUSTOM_")}
    async with in_process(alone | {"CONFER_TOOLSETS": "quality"}) as confer:
        reply = await confer("check", path=str(calc))
    assert reply == {
        "status": "complete",
        "verdict": "passed",
        "isolation": "bubblewrap",
        "lint": {"status": "ok", "count": 0},
        "test": {"status": "passed", "summary": {"passed": 1, "failed": 0, "skipped": 0}},
        "coverage": {"status": "ok", "coverage_percent": 75.0, "missing_lines": [{"file": "calc.py", "lines": "6"}]},
    }
    assert snapshot(calc.path) == before


async def test_faults_in_uncommitted_work_come_with_their_places_and_changed_gaps_first(calc, confer):
    install(calc.path / ".venv", "coverage")
    calc.write("big.py", "a = 1\nb = 2\n\nc = 3\nd = 4\n")
    calc.commit()
    calc.write("calc.py", CALC.replace("a + b", "a - b") + "\n\ndef double(a):\n    return b * 2\n")
    reply = await confer("check", path=str(calc))
    assert reply["verdict"] == "failed"
    (violation,) = reply["lint"]["violations"]
    assert (violation["file"], violation["line"], violation["column"]) == ("calc.py", 10, 12)
    assert violation["code"] in ("F821", "undefined-name")
    (failure,) = reply["test"]["failures"]
    assert (failure["test"], failure["file"], failure["line"]) == ("tests.test_calc::test_add", "tests/test_calc.py", 5)
    assert "assert -1 == 5" in failure["detail"]
    gaps = [{"file": "calc.py", "changed": "10", "lines": "6,10"}, {"file": "big.py", "lines": "1-5"}]
    assert reply["coverage"]["missing_lines"] == gaps


@pytest.mark.parametrize(
    ("tests", "status", "verdict"),
    [
        ("", "no_tests", "incomplete"),
        ("import pytest\n\n@pytest.mark.skip\ndef test_a(): ...\n", "no_tests", "incomplete"),
        ("import os\n\ndef test_a(): os._exit(0)\n", "error", "failed"),
        ("import absent\n\ndef test_a(): absent.go()\n", "failed", "failed"),
    ],
)
async def test_a_run_in_which_no_test_passed_is_no_pass(calc, confer, tests, status, verdict):
    calc.write("tests/test_calc.py", tests)
    reply = await confer("check", path=str(calc))
    assert (reply["test"]["status"], reply["verdict"]) == (status, verdict)
    assert reply["coverage"]["status"] == "not_installed"


async def test_the_projects_own_environment_decides_what_is_installed(repo, confer):
    repo.write("test_a.py", "def test_a(): ...\n")
    make_environment(repo.path / "venv")
    reply = await confer("check", path=str(repo))
    assert (reply["test"]["status"], reply["verdict"]) == ("not_installed", "incomplete")
    assert "venv/bin/python has no pytest" in reply["test"]["detail"]
    shutil.rmtree(repo.path / "venv" / "bin")
    reply = await confer("check", path=str(repo))
    assert (reply["test"]["status"], reply["verdict"]) == ("error", "failed")
    assert "does not start" in reply["test"]["detail"]


async def test_a_package_of_a_monorepo_runs_only_the_selected_tests(calc, confer):
    calc.write("pkg/pyproject.toml", "")
    calc.write("pkg/test_two.py", "def test_a():\n    assert 0\n\n\ndef test_b():\n    assert 0\n")
    reply = await confer("check", path=str(calc.path / "pkg"), select="test_two.py::test_b")
    assert [(f["file"], f["line"]) for f in reply["test"]["failures"]] == [("pkg/test_two.py", 6)]


FINDER = """import sys
from importlib.machinery import PathFinder
MAPPING = {{"shop": "{src}/shop"}}
class Finder:
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, ["{src}"]) if name in MAPPING else None
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize(("sandboxed", "by_finder"), [(True, False), (False, False), (False, True)])
async def test_an_editable_install_imports_the_copy(calc, connect, broken_sandbox, sandboxed, by_finder):
    calc.write("src/shop/__init__.py", "PRICE = 1\n")
    calc.write("tests/test_calc.py", "import shop\n\n\ndef test_price():\n    assert shop.PRICE == 2\n")
    packages, src = install(calc.path / ".venv"), calc.path / "src"
    calc.write(packages / "__editable___shop_finder.py", FINDER.format(src=src))
    calc.write(packages / "shop.pth", "import __editable___shop_finder\n" if by_finder else f"{src}\n")
    before = snapshot(calc.path)
    async with connect(**({} if sandboxed else {"PATH": broken_sandbox, "CONFER_ALLOW_UNSANDBOXED": "true"})) as confer:
        reply = await confer("check", path=str(calc), inline_files={"src/shop/__init__.py": "PRICE = 2\n"})
    assert (reply["verdict"], reply["isolation"]) == ("passed", "bubblewrap" if sandboxed else "none")
    assert snapshot(calc.path) == before


async def test_inline_code_is_checked_with_the_python_on_path(confer):
    reply = await confer("check", code=CALC, tests=CALC_TESTS.replace("calc", "app"))
    assert reply["test"]["summary"]["passed"] == 1
    assert reply["coverage"]["missing_lines"] == [{"file": "app.py", "lines": "6"}]


async def test_inline_tests_may_be_json_cases(calc, confer):
    cases = [
        {"call": "add", "input": [0.1, 0.2], "expected": 0.3, "approx": True},
        {"call": "app.add", "input": {"a": "'", "b": '"'}, "expected": "'\""},
        {"call": "halve", "input": "text", "raises": "TypeError"},
        {"name": "wrong", "call": "halve", "input": 3, "expected": 1},
    ]
    reply = await confer("check", path=str(calc), code=CALC, tests=json.dumps({"cases": cases}), select="test_app.py")
    assert reply["test"]["summary"] == {"passed": 3, "failed": 1, "skipped": 0}
    assert reply["test"]["failures"][0]["test"].endswith("[wrong]")
    assert reply["lint"]["status"] == "ok"


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "nothing to run"),
        ({"code": "x = 1", "tests": '{"cases": [{"input": 1}]}'}, "cases.0.call: is required"),
        ({"inline_files": {"../beside.py": ""}}, "outside the project"),
        ({"code": "x = 1", "select": ["--basetemp=x"]}, "select.0"),
    ],
)
async def test_bad_input_is_explained(confer, arguments, complaint):
    assert complaint in (await confer.error("check", **arguments))["content"]


async def test_a_project_in_another_language_is_told_how_to_configure_checks(repo, confer):
    repo.write("main.rb", "puts 1\n")
    reply = await confer("check", path=str(repo))
    assert (reply["verdict"], reply["test"]["status"]) == ("incomplete", "not_configured")
    assert ".confer.toml" in reply["test"]["detail"]


async def test_a_home_folder_is_not_taken_for_a_project(command, environment):
    finished = await command("check", environment["HOME"])
    assert (finished.code, "whole home folder" in finished.err) == (2, True)


async def test_a_repository_that_git_cannot_read_is_still_checked(calc, confer):
    calc.write(".git/index", "damaged")
    reply = await confer("check", path=str(calc))
    assert reply["verdict"] == "passed" and "git ls-files failed" in reply["warnings"][0]


async def test_the_command_prints_the_report_and_fails_with_the_tests(calc, command):
    calc.write("calc.py", CALC.replace("a + b", "a - b"))
    finished = await command("check", cwd=calc.path)
    assert finished.code == 1
    assert "Tests: failed (1 failed)\n  tests.test_calc::test_add tests/test_calc.py:5" in finished.out


async def test_a_project_that_chose_no_ruff_is_not_held_to_its_rules(calc, confer):
    calc.write("pyproject.toml", "[tool.pylint]\n")
    calc.write("calc.py", f"import os\n{CALC}")
    reply = await confer("check", path=str(calc))
    assert (reply["lint"]["status"], reply["verdict"]) == ("not_configured", "passed")


async def test_what_an_install_generated_inside_a_package_is_in_the_copy(calc, connect, broken_sandbox):
    calc.write(".gitignore", ".venv\n_version.py\nlocal.py\n")
    for name in ("__init__", "_version", "local"):
        calc.write(f"shop/{name}.py", "")
    calc.write("test_shop.py", "import os\n\ndef test_a(): assert 'local.py' not in os.listdir('shop')\n")
    calc.write("test_version.py", "def test_a(): __import__('shop._version')\n")
    async with connect(PATH=broken_sandbox) as confer:  # where an absolute path could lead to the original
        reply = await confer("check", path=str(calc), select=[str(calc.path / "test_shop.py"), "test_version.py"])
    assert reply["test"]["summary"] == {"passed": 2, "failed": 0, "skipped": 0}
    assert not (calc.path / ".pytest_cache").exists()


async def test_coverage_settings_that_measure_only_tests_are_named(calc, confer):
    install(calc.path / ".venv", "coverage")
    calc.write(".coveragerc", "[run]\nsource = tests\n")
    coverage = (await confer("check", path=str(calc)))["coverage"]
    assert (coverage["status"], "`source`" in coverage["detail"]) == ("not_run", True)


async def test_every_failure_has_its_error_and_its_id_can_be_selected(calc, confer):
    many = "import pytest\n\n\n@pytest.mark.parametrize('n', range(9))\ndef test_many(n):\n    assert n == -1\n"
    calc.write("tests/test_bad.py", f"{many}\n\nclass TestLast:\n    def test_it(self):\n        raise KeyError(7)\n")

    *parameters, last = (await confer("check", path=str(calc)))["test"]["failures"]

    assert ["\n" in failure["detail"] for failure in parameters] == [True] + [False] * 8
    assert "assert 8 == -1" in parameters[-1]["detail"] and "raise KeyError(7)" in last["detail"]
    again = await confer("check", path=str(calc), select=[last["test"], parameters[0]["test"]])
    assert again["test"]["summary"] == {"passed": 0, "failed": 2, "skipped": 0}


async def test_cases_need_not_be_given_as_text(confer):
    cases = [{"call": "add", "input": [1, 2], "expected": 3}]
    assert (await confer("check", code="def add(a, b):\n    return a + b\n", tests=cases))["test"]["status"] == "passed"


async def test_a_projects_own_exclude_does_not_let_ruff_into_its_environment(calc, confer):
    calc.write("ruff.toml", 'exclude = ["docs"]\n')
    calc.write(".venv/lib/unused.py", "import os\n")

    assert (await confer("check", path=str(calc)))["lint"]["status"] == "ok"
