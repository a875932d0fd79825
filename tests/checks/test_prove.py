"""`prove`: a finding comes with a test that fails on the code as it is, and passes with a fix."""

import asyncio
import json
import re
import subprocess

import pytest

from tests.checks.projects import CALC, apply, configure, edit, finding, script_proofs, snapshot, write
from tests.support.endpoint import Say
from tests.support.team import team_server

BUG = CALC.replace("a / 2", "a // 2")
FIX = edit("calc.py", "    return a // 2", "    return a / 2")
TEST = "from calc import halve\n\n\ndef test_odd():\n    assert halve(3) == 1.5\n"
PROOF = write("tests/test_halve.py", TEST) + FIX
FLOORS = finding("Halving floors", "calc.py", 6, "return a // 2", "medium")
ADDS = finding("Adding overflows", "calc.py", 2, "return a + b", "critical")


@pytest.fixture
def calc(calc):
    calc.write("calc.py", BUG)
    return calc


def in_test(*lines):
    return write("tests/test_halve.py", "def test_it():\n" + "".join(f"    {line}\n" for line in lines))


def proofs_of(reply):
    return {each["title"]: each["proof"] for each in reply["findings"]}


@pytest.mark.parametrize("tool", ["precommit", "debug"])
async def test_a_reproduced_finding_comes_first_with_a_patch_and_the_other_stays(calc, confer, endpoint, tool):
    passing = write("tests/test_add.py", "from calc import add\n\n\ndef test_big():\n    assert add(2**70, 1) > 0\n")
    script_proofs(endpoint, (ADDS, passing), (FLOORS, PROOF))
    before = snapshot(calc.path)

    reply = await confer(tool, prompt="halve(3) is 1", path=str(calc), files=["calc.py"], prove=True)

    first, second = reply["findings"]
    proof = first["proof"]
    assert (first["title"], proof["status"], proof["model"]) == ("Halving floors", "reproduced", "alpha")
    assert (proof["test_file"], proof["test"]) == ("tests/test_halve.py", TEST)
    assert "assert 1 == 1.5" in proof["failure"]
    assert (second["proof"]["status"], "patch" in second["proof"]) == ("not_reproduced", False)
    assert second["proof"]["reason"] == "The test passes on the code as it is."
    asked = endpoint.requests[1].question
    assert "halve(3) is 1" in asked and "def test_add" in asked and "pytest" in asked
    assert snapshot(calc.path) == before
    apply(calc, proof)
    subprocess.run([calc.path / ".venv/bin/python", "-m", "pytest", "-q"], cwd=calc.path, check=True)


HELPER = edit("calc.py", "    return a // 2", "    return a / 2\n\n\ndef exact(a):\n    return a")
READ = "text = open('ca' + 'lc.py').read()"
OPTION = edit("calc.py", "def halve(a):\n    return a // 2", "def halve(a, exact=False):\n    return a / 2")
FLOOR_IN_TREE = "assert not isinstance(ast.parse(source.read_text()).body[1].body[0].value.op, ast.FloorDiv)"
HOLLOW = {
    "syntax": (in_test("assert (") + FIX, "fails to import or compile"),
    "import": (write("tests/test_halve.py", f"import extra\n{TEST}") + write("extra.py", "#\n"), "fails to import"),
    "late import": (in_test("import extra") + write("extra.py", "#\n"), "fails to import or compile"),
    "new name": (in_test("import calc", "assert hasattr(calc, 'exact')") + HELPER, "only the fix defines"),
    "new argument": (in_test("import calc", "assert calc.halve(3, exact=True)") + OPTION, "only the fix defines"),
    "caught import": (
        in_test("try: import extra", "except ImportError: assert 0") + write("extra.py", "#\n"),
        "import",
    ),
    "always": (in_test("assert False") + FIX, "fails with the fix too"),
    "no fix": (in_test("assert False"), "no fix came with it"),
    "skipped": (in_test("import calc, pytest", "assert calc.halve(1)", "pytest.skip()") + FIX, "did not run with it"),
    "no test": (write("tests/test_halve.py", "A = 1\n") + FIX, "did not run"),
    "getsource": (in_test("import calc, inspect", "assert '//' not in inspect.getsource(calc)") + FIX, "source's text"),
    "old text": (in_test("import calc", READ, "assert 'a // 2' not in text") + FIX, "reads the source"),
    "new text": (in_test(READ, "assert 'a / 2' in text") + FIX, "reads the source"),
    "syntax tree": (
        in_test("import ast, calc, pathlib", "source = pathlib.Path(calc.__file__)", FLOOR_IN_TREE) + FIX,
        "source's text",
    ),
    "one line": (in_test("assert list(open('calc.py'))[5] == '    return a / 2\\n'") + FIX, "source's text"),
    "bytecode": (in_test("import calc, dis", "assert '//' not in dis.Bytecode(calc.halve).dis()") + FIX, "source's"),
    "grep": (in_test("import os", "assert os.system('grep -q // calc.py')") + FIX, "reads the source"),
}


@pytest.mark.parametrize("kind", HOLLOW)
async def test_a_test_that_shows_no_behaviour_proves_nothing(calc, confer, endpoint, kind):
    answer, reason = HOLLOW[kind]
    script_proofs(endpoint, (FLOORS, answer))

    (found,) = (await confer("precommit", path=str(calc), prove=True))["findings"]

    assert (found["proof"]["status"], "patch" in found["proof"]) == ("not_reproduced", False)
    assert reason in found["proof"]["reason"] and reason in endpoint.last.question


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [
        ("import maths\n    return a / 2", "    import maths", "    import math"),
        ("return operator.truediv(a, 2)", "def add(a, b):", "import operator\n\n\ndef add(a, b):"),
    ],
)
async def test_a_wrong_or_missing_import_in_the_code_itself_is_reproduced(calc, confer, endpoint, body, old, new):
    calc.write("calc.py", BUG.replace("return a // 2", body))
    found = finding("Import", "calc.py", 5, "def halve(a):")
    script_proofs(endpoint, (found, write("tests/test_halve.py", TEST) + edit("calc.py", old, new)))
    assert proofs_of(await confer("precommit", path=str(calc), prove=True))["Import"]["status"] == "reproduced"


async def test_a_test_may_run_a_script_and_read_what_it_wrote(calc, confer, endpoint):
    calc.write("calc.py", f"{BUG}\n\nif __name__ == '__main__':\n    print(halve(3), file=open('half.txt', 'w'))\n")
    lines = ("import subprocess, sys", "script = 'calc.py'", "subprocess.run([sys.executable, script])")
    script_proofs(endpoint, (FLOORS, in_test(*lines, "assert open('half.txt').read() == '1.5\\n'") + FIX))
    assert proofs_of(await confer("precommit", path=str(calc), prove=True))["Halving floors"]["status"] == "reproduced"


async def test_a_model_gets_a_second_round_and_may_not_touch_other_tests_or_their_settings(calc, confer, endpoint):
    rigged = write("tests/test_add.py", TEST) + write("conftest.py", "A = 1\n")
    script_proofs(endpoint, (FLOORS, edit("tests/test_calc.py", "== 5", "== 6") + FIX, PROOF), (ADDS, rigged))
    proofs = proofs_of(await confer("precommit", path=str(calc), prove=True))
    assert proofs["Halving floors"]["status"] == "reproduced"
    assert proofs["Adding overflows"]["status"] == "not_attempted"
    assert "conftest.py decides how the project is tested" in proofs["Adding overflows"]["reason"]


async def test_each_finding_that_is_not_tried_says_why_and_costs_nothing(calc, confer, endpoint):
    calc.write("old.py", "LIMIT = 10\n")
    calc.git("add", "-A")
    calc.write("old.py", "LIMIT = 99\n")
    reasons = [
        (finding("Stale", "old.py", 1, "LIMIT = 10", "critical"), "does not have the code"),
        (finding("Elsewhere", "../other.py", 1, "pass", "critical"), "max_proofs of 1"),
        (ADDS | {"severity": "high"}, "It said: Integers do not overflow."),
        (FLOORS, "max_proofs of 1"),
        (finding("Naming", "calc.py", 5, "def halve(a):", "low"), "less severe than medium"),
    ]
    script_proofs(endpoint, *((each, "Integers do not overflow.") for each, _ in reasons))

    reply = await confer(
        "precommit", path=str(calc), files=["calc.py"], include_unstaged=False, prove=True, max_proofs=1
    )

    for each, reason in reasons:
        proof = proofs_of(reply)[each["title"]]
        assert (proof["status"], reason in proof["reason"]) == ("not_attempted", True), proof
    assert len(endpoint.requests) == 2


async def test_no_proof_is_paid_for_outside_the_project_or_without_a_test_runner(calc, confer, endpoint):
    subprocess.run(["rm", "-r", *calc.path.glob(".venv/lib/*/site-packages/pytest")], check=True)
    (calc.path.parent / "other.py").write_text("pass\n", encoding="utf-8")
    script_proofs(endpoint, (FLOORS, PROOF), (finding("Elsewhere", "../other.py", 1, "pass"), PROOF))
    proofs = proofs_of(await confer("precommit", path=str(calc), prove=True))
    assert "has no pytest" in proofs["Halving floors"]["reason"]
    assert "no file of the project" in proofs["Elsewhere"]["reason"]
    assert len(endpoint.requests) == 1


async def test_a_projects_own_command_proves_beside_older_failures(calc, environment, confer, endpoint):
    calc.write("tests/test_old.py", "def test_old():\n    assert 0\n")
    calc.write(".confer.toml", '[check]\ntest = "true"\n')
    assert "confer trust" in (await confer.error("precommit", path=str(calc), prove=True))["content"]
    assert not endpoint.requests

    configure(calc, environment, 'test = "python -m pytest --junitxml={reports}/junit.xml"')
    script_proofs(endpoint, (FLOORS, PROOF))
    proof = proofs_of(await confer("precommit", path=str(calc), prove=True))["Halving floors"]
    assert (proof["status"], "test_old" in proof["failure"]) == ("reproduced", False)


async def test_what_forbids_running_code_is_refused_before_the_review(
    calc, environment, connect, endpoint, broken_sandbox
):
    for variables, remedy in (
        ({"CONFER_TOOLSETS": "consult"}, "CONFER_TOOLSETS"),
        ({"PATH": broken_sandbox}, "sandbox"),
    ):
        async with connect(**variables) as confer:
            assert remedy in (await confer.error("precommit", path=str(calc), prove=True))["content"]
    async with connect() as confer:
        assert "`path`" in (await confer.error("debug", prompt="Why?", prove=True))["content"]
    async with (
        team_server(environment | {"CONFER_ROOTS": str(calc)}) as team,
        team.connect(await team.token()) as confer,
    ):
        assert "CONFER_REMOTE_EXECUTION" in (await confer.error("precommit", path=str(calc), prove=True))["content"]
    assert not endpoint.requests


async def test_a_dry_run_counts_the_proofs_that_the_limits_allow(calc, confer, endpoint):
    async def estimate(**arguments):
        return (await confer("precommit", path=str(calc), dry_run=True, **arguments))["estimate"]

    plain = await estimate()
    two = await estimate(prove=True, max_proofs=2)
    assert [each["model"] for each in two["models"]] == ["alpha", "alpha, proof 1", "alpha, proof 2"]
    assert two["cost_usd"] == pytest.approx(3 * plain["cost_usd"])
    assert len((await estimate(prove=True, max_cost_usd=2.5 * plain["cost_usd"]))["models"]) == 2
    assert not endpoint.requests


async def test_the_cost_limit_and_the_budget_stop_proofs_and_keep_the_review(calc, connect, endpoint):
    script_proofs(endpoint, (ADDS, "No."), (FLOORS, PROOF))
    async with connect() as confer:
        proofs = proofs_of(await confer("precommit", path=str(calc), files=["calc.py"], prove=True, max_cost_usd=0.06))
    assert "It said: No." in proofs["Adding overflows"]["reason"]
    assert "max_cost_usd of 0.06" in proofs["Halving floors"]["reason"]
    assert len(endpoint.requests) == 2

    endpoint.say(Say(json.dumps({"summary": "", "findings": [FLOORS]}), usage=(490_000, 0)))
    async with connect(CONFER_DAILY_BUDGET_USD="1") as confer:
        proof = proofs_of(await confer("precommit", path=str(calc), prove=True))["Halving floors"]
    assert (proof["status"], "budget" in proof["reason"], len(endpoint.requests)) == ("not_attempted", True, 3)


async def test_proofs_run_side_by_side_and_one_that_fails_loses_no_other(calc, confer, endpoint):
    gate = asyncio.Event()
    script_proofs(endpoint, (ADDS, Say(in_test("assert False"), gate=gate), Say(status=500)), (FLOORS, PROOF))
    call = asyncio.create_task(confer("precommit", path=str(calc), prove=True))
    await endpoint.arrivals(3)
    gate.set()

    reply = await call

    assert [each["proof"]["status"] for each in reply["findings"]] == ["reproduced", "not_reproduced"]
    assert "assert False" in reply["findings"][1]["proof"]["test"]


async def test_a_cancelled_call_keeps_the_review_and_the_tests_that_were_written(calc, confer, endpoint):
    script_proofs(endpoint, (FLOORS, in_test("assert False") + FIX, Say(gate=asyncio.Event())))
    job = await confer("precommit", path=str(calc), prove=True, background=True)
    await endpoint.arrivals(3)

    reply, _ = await confer.attempt("job", job_id=job["job_id"], cancel=True)

    (found,) = reply["findings"]
    assert (found["proof"]["status"], "assert False" in found["proof"]["test"]) == ("not_reproduced", True)


@pytest.mark.parametrize("words", [["review"], ["debug", "halve(3) is 1", "-f", "calc.py"]])
async def test_the_command_shows_the_proof_and_saves_its_patch(calc, environment, command, endpoint, words):
    del environment["CONFER_TOOLSETS"]
    script_proofs(endpoint, (FLOORS, PROOF), (ADDS, "No [bold]test[/bold] can."))

    finished = await command(*words, "--prove", cwd=calc.path)

    assert finished.code == 0, finished.err
    for shown in ("Reproduced: tests/test_halve.py fails", "assert 1 == 1.5", "+    return a / 2", "1 reproduced"):
        assert shown in finished.out
    assert "Proof not attempted: The model wrote no test. It said: No [bold]test[/bold] can." in finished.out
    calc.git("apply", re.findall(r"git apply (\S+)", finished.out)[0])
    assert (calc.path / "calc.py").read_text(encoding="utf-8") == CALC
