"""Projects that Confer recognises by itself, each checked and proved with its real toolchain."""

import json

import pytest

from checks.suites.node_scripts import Manifest
from tests.checks.languages import SAMPLES, install_dependencies, write_sample
from tests.checks.projects import apply, edit, finding, script_proofs, snapshot, write

ESLINT = 'export default [{ rules: { "no-debugger": "error", "no-unused-vars": "warn" } }];\n'
# What to add to the source, and the linter's code for it.
LINT = {
    "node:test": ("debugger;\n", "no-debugger"),
    "go": ("func same(a int) { a = a }\n", "vet"),
    "cargo": ("pub const ONE: i32 = 1 * 1;\n", "clippy::identity_op"),
}


@pytest.fixture
def sample(name, repo, environment):
    written = write_sample(name, repo)
    install_dependencies(name, repo, environment)
    return written


@pytest.mark.parametrize("name", SAMPLES)
async def test_a_patch_is_corrected_from_the_reports_and_older_lint_is_not_its_fault(
    name, sample, repo, confer, endpoint
):
    fault, code = LINT.get(name, ("", None))
    lines = sample.files[sample.source].split("\n")
    code_part, mark, tests_part = sample.files[sample.source].partition("#[cfg(test)]")
    repo.write(sample.source, code_part + fault + mark + tests_part)
    if name == "node:test":
        repo.write("eslint.config.js", ESLINT)
    before = snapshot(repo.path)
    test = write(sample.test_file, sample.test)
    endpoint.say(test, test + edit(sample.source, sample.wrong, sample.right))

    reply = await confer("implement", prompt="Halve exactly", path=str(repo))

    first = reply["quality_before"]
    assert first["test"] == {"status": "passed", "summary": {"passed": 1, "failed": 0, "skipped": 0}}
    linted = [(each["file"], each["code"]) for each in first["lint"].get("violations", ())]
    assert linted == ([(sample.source, code)] if code else [])
    if name != "cargo":
        (gap,) = first["coverage"]["missing_lines"]
        span = [int(number) for number in gap["lines"].split("-")]
        assert (gap["file"], span[0] <= lines.index(sample.wrong) + 1 <= span[-1]) == (sample.source, True), gap
    assert "Tests: failed (1 passed, 1 failed)" in endpoint.last.question
    assert f" {sample.test_file}:{sample.failing_line}\n" in endpoint.last.question
    assert reply["quality_report"]["test"]["summary"] == {"passed": 2, "failed": 0, "skipped": 0}
    assert (reply["verdict"], reply["adds_no_fault"], reply.get("flags")) == (
        "failed" if code else "passed",
        True,
        None,
    )
    assert snapshot(repo.path) == before


@pytest.mark.parametrize("name", SAMPLES)
async def test_only_a_test_that_runs_the_code_proves_a_finding(name, sample, repo, confer, endpoint):
    fix = edit(sample.source, sample.wrong, sample.right)
    lines = sample.files[sample.source].split("\n")
    claims = {"Halving floors": sample.test, "Numbers overflow": sample.unloadable, "Arguments leak": sample.reading}
    places = zip(claims, (lines.index(sample.wrong), 1, 0), strict=True)
    found = {title: finding(title, sample.source, at + 1, lines[at].strip()) for title, at in places}
    script_proofs(endpoint, *((found[title], write(sample.test_file, test) + fix) for title, test in claims.items()))

    reply = await confer("codereview", prompt="Review", path=str(repo), files=[sample.source], prove=True)

    proofs = {each["title"]: each["proof"] for each in reply["findings"]}
    assert proofs["Halving floors"]["status"] == "reproduced", proofs["Halving floors"]
    assert f"{sample.test_file}:{sample.failing_line}" in proofs["Halving floors"]["failure"]
    assert proofs["Numbers overflow"]["reason"] == "The test fails to import or compile."
    assert "reads the source" in proofs["Arguments leak"]["reason"]
    assert name in endpoint.last.question
    apply(repo, proofs["Halving floors"])


@pytest.mark.parametrize("name", ["node:test"])
@pytest.mark.parametrize(
    ("assertion", "reason"),
    [
        ("!`${halve}`.includes('floor')", "source's text"),
        ("!Function.prototype.toString.call(halve).includes('floor')", "source's text"),
        ("!(await fs.readFile(new URL(import.meta.resolve('../calc.js')))).includes('floor')", "source's text"),
        ("halve.exactly(3)", "only the fix defines"),
    ],
)
async def test_a_script_that_is_imported_and_never_called_proves_nothing(
    sample, repo, confer, endpoint, assertion, reason
):
    test = sample.test.replace("() => assert.equal(halve(3), 1.5)", f"async () => assert({assertion})")
    fix = edit(sample.source, f"{sample.wrong}\n}}", f"{sample.right}\n}}\nhalve.exactly = halve;")
    answer = write(sample.test_file, f'import fs from "node:fs/promises";\n{test}') + fix
    script_proofs(endpoint, (finding("Floors", sample.source, 5, sample.wrong.strip()), answer, "I give up."))

    reply = await confer("codereview", prompt="Review", path=str(repo), files=[sample.source], prove=True)

    assert reason in reply["findings"][0]["proof"].get("reason", "")


@pytest.mark.parametrize(
    ("name", "remedy"), [("vitest", "npm ci"), ("go", "go mod download"), ("cargo", "cargo fetch")]
)
async def test_missing_dependencies_are_named_and_no_proof_is_paid_for(name, remedy, repo, connect, endpoint):
    sample = write_sample(name, repo)
    script_proofs(endpoint, (finding("Floors", sample.source, 5, sample.wrong.strip()), "No."))

    # Caches that do not exist, and that the sandbox cannot create as it could under /tmp.
    async with connect(GOMODCACHE="/absent/modules", CARGO_HOME="/absent/cargo") as confer:
        checked = await confer("check", path=str(repo))
        reviewed = await confer("codereview", prompt="Review", path=str(repo), files=[sample.source], prove=True)

    assert (checked["verdict"], checked["test"]["status"]) == ("incomplete", "not_installed"), checked
    assert remedy in reviewed["findings"][0]["proof"]["reason"] and len(endpoint.requests) == 1


async def test_every_language_of_a_package_is_tested_and_a_selection_goes_to_its_own(calc, confer):
    sample = write_sample("node:test", calc)
    calc.write(".gitignore", ".venv\n")
    calc.write(sample.test_file, sample.test)

    whole = (await confer("check", path=str(calc)))["test"]
    (failure,) = whole["failures"]
    again = (await confer("check", path=str(calc), select=[failure["test"]]))["test"]

    assert (whole["summary"]["passed"], failure["test"]) == (2, "test/halve.test.js::works")
    assert again["summary"] == {"passed": 0, "failed": 1, "skipped": 0}
    assert (await confer("check", path=str(calc), select=["tests"]))["verdict"] == "passed"


@pytest.mark.parametrize(
    ("old", "new", "is_flagged"),
    [
        ("        assert_eq!(super::add(2, 3), 5);", "        super::add(2, 3);", True),
        ("    #[test]", "    #[test]\n    fn more() {}\n\n    #[test]", False),
    ],
)
async def test_a_change_to_the_tests_inside_a_rust_file_is_flagged(repo, confer, endpoint, old, new, is_flagged):
    write_sample("cargo", repo)
    endpoint.say(edit("src/lib.rs", old, new))
    reply = await confer("implement", prompt="Go", path=str(repo), rounds=1)
    assert reply.get("flags") == (["Changes existing tests: src/lib.rs"] if is_flagged else None)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("tsc -p . && vitest --run", [("vitest", "vitest", "", "")]),
        ("vitest run src --config 'a b.ts' --outputFile=x", [("vitest", "vitest", "--config 'a b.ts'", "src")]),
        ("pnpm unit; yarn run test", [("jest", "cross-env A=1 jest", "-c unit.js", "")]),
        (
            "node --trace node_modules/jest/bin/jest.js",
            [("jest", "node --trace node_modules/jest/bin/jest.js", "", "")],
        ),
        ("c8 --100 node --import tsx --test 'a/*.ts'", [("node:test", "node", "--import tsx --test", "'a/*.ts'")]),
        ("node --test --test-reporter spec a.js", [("node:test", "node", "--test", "a.js")]),
        ("eslint jest.config.js && mocha", []),
    ],
)
def test_a_runner_is_started_with_the_settings_of_the_test_script(tmp_path, script, expected):
    scripts = {"test": script, "unit": "cross-env A=1 jest -c unit.js --coverage"}
    (tmp_path / "package.json").write_text(json.dumps({"scripts": scripts}), encoding="utf-8-sig")
    commands = Manifest.read(tmp_path).test_commands()
    assert [(runner, *map(" ".join, parts)) for runner, *parts in commands] == expected


async def test_a_stack_overflow_in_rust_is_a_failure_of_its_test(repo, environment, confer):
    write_sample("cargo", repo)
    install_dependencies("cargo", repo, environment)
    repo.write("tests/deep.rs", "#[test]\nfn endless() {\n    endless();\n    calc::add(1, 1);\n}\n")
    (failure,) = (await confer("check", path=str(repo), select=["tests/deep.rs"]))["test"]["failures"]
    assert failure["test"] == "tests/deep.rs::endless"


@pytest.mark.parametrize("name", ["node:test", "vitest", "jest", "cargo"])
async def test_without_a_sandbox_a_selected_test_runs_on_the_copy(name, sample, repo, connect, broken_sandbox):
    before = snapshot(repo.path)
    async with connect(PATH=broken_sandbox, CONFER_ALLOW_UNSANDBOXED="true") as confer:
        added = {sample.test_file: sample.test}
        reply = await confer("check", path=str(repo), inline_files=added, select=[sample.test_file])
    (failure,) = reply["test"]["failures"]
    assert (failure["file"], failure["line"]) == (sample.test_file, sample.failing_line)
    assert (reply["isolation"], reply["test"]["summary"]["passed"], snapshot(repo.path)) == ("none", 0, before)
