"""Commands from .confer.toml: trust in them, a Node project, and the reports that they write."""

import json
import shutil

import pytest

from tests.checks.projects import ONE_PASS, configure, snapshot
from tests.support.programs import require

NODE_TEST = (
    "node --test --experimental-test-coverage --test-reporter=junit --test-reporter-destination={reports}/junit.xml"
    " --test-reporter=lcov --test-reporter-destination={reports}/lcov.info"
)
NODE_LINTER = """#!/usr/bin/env node
const fs = require("fs");
fs.mkdirSync("node_modules/.cache/novar", { recursive: true });
const results = fs.readFileSync("cart.js", "utf8").split("\\n").flatMap((text, at) => !text.includes("var ") ? [] : {
  ruleId: "no-var", level: "error", message: { text: "Use let" },
  locations: [{ physicalLocation: { artifactLocation: { uri: "cart.js" }, region: { startLine: at + 1 } } }],
});
console.log(JSON.stringify({ version: "2.1.0", runs: [{ results }] }));
"""
CART = """var tax = require("@shop/tax");
exports.total = (net) => require("round")(net + tax(net));
exports.unused = () => {
  return 0;
};
"""
CART_TEST = """const { test } = require("node:test"), assert = require("assert"), cart = require("../cart");
test("adds tax", () => assert.equal(cart.total(10), 12));
test("rounds", () => assert.equal(cart.total(1), 7));
"""


@pytest.mark.parametrize("sandboxed", [True, False])
async def test_a_node_project_is_checked_with_its_own_packages(repo, environment, connect, broken_sandbox, sandboxed):
    require("node")
    repo.write("package.json", "{}")
    repo.write("cart.js", CART)
    repo.write("test/cart.test.js", CART_TEST)
    repo.write("packages/tax/index.js", "module.exports = () => 0;\n")
    repo.write("node_modules/round/index.js", "module.exports = Math.round;\n")
    repo.write("node_modules/novar/cli.js", NODE_LINTER)
    modules = repo.path / "node_modules"
    (modules / "novar/cli.js").chmod(0o755)
    for link, target in {".bin/novar": "../novar/cli.js", "@shop/tax": "../../packages/tax"}.items():
        (modules / link).parent.mkdir()
        (modules / link).symlink_to(target)
    configure(repo, environment, f'lint = "novar > {{reports}}/lint.sarif"\ntest = "{NODE_TEST}"')
    before = snapshot(repo.path)
    variables = {"CONFER_CHECK_MEMORY_MB": "1024", "CONFER_ALLOW_UNSANDBOXED": "true"}
    async with connect(**variables, **({} if sandboxed else {"PATH": broken_sandbox})) as confer:
        overlay = {"packages/tax/index.js": "module.exports = (net) => net / 5;\n"}
        reply = await confer("check", path=str(repo), inline_files=overlay)
    assert [(v["file"], v["line"], v["code"]) for v in reply["lint"]["violations"]] == [("cart.js", 1, "no-var")]
    assert reply["test"]["summary"] == {"passed": 1, "failed": 1, "skipped": 0}
    (failure,) = reply["test"]["failures"]
    assert (failure["file"], failure["line"]) == ("test/cart.test.js", 3)
    assert "node:internal" not in failure["detail"]
    assert reply["coverage"]["missing_lines"] == [{"file": "cart.js", "lines": "4"}]
    assert snapshot(repo.path) == before


async def test_commands_run_only_once_that_folder_and_content_are_trusted(repo, confer, command, tmp_path):
    table = f"[check]\ntest = '''echo '{ONE_PASS}' > {{reports}}/r.xml'''\n"
    repo.write(".confer.toml", table)
    refusal = await confer.error("check", path=str(repo))
    assert (refusal["code"], f"confer trust {repo}" in refusal["content"]) == ("PERMISSION_DENIED", True)
    unasked = await command("trust", cwd=repo.path)
    assert (unasked.code, "--yes" in unasked.err, "r.xml" in unasked.err) == (2, True, True)
    assert (await command("trust", repo, "--yes")).code == 0
    assert (await confer("check", path=str(repo)))["verdict"] == "passed"

    twin = shutil.copytree(repo.path, tmp_path / "twin")
    assert "not trusted" in (await confer.error("check", path=str(twin)))["content"]
    repo.write(".confer.toml", table + 'lint = "true"\n')
    assert "has changed" in (await confer.error("check", path=str(repo)))["content"]
    repo.write(".confer.toml", table)
    assert (await command("trust", repo, "--revoke", "--json")).json["trusted"] is False
    assert "not trusted" in (await confer.error("check", path=str(repo)))["content"]


@pytest.mark.parametrize("setting", ['tests = "x"', "test = 3", 'reports = ["../*.xml"]'])
async def test_a_mistake_in_the_table_names_its_line(repo, confer, setting):
    repo.write(".confer.toml", f"[check]\n{setting}\n")
    assert ".confer.toml, line 2" in (await confer.error("check", path=str(repo)))["content"]


@pytest.mark.parametrize(
    ("script", "status", "detail"),
    [
        ("no-such-runner", "not_installed", "not found"),
        ("true", "error", "wrote no JUnit XML"),
        ("cp pass.xml {reports}; exit 3", "error", "Exit code 3"),
        ("head -c 30 pass.xml > {reports}/r.xml", "error", "malformed"),
        ("cp entities.xml {reports}", "error", "declares XML entities"),
        ("mkfifo {reports}/r.xml", "error", "not a regular file"),
        ("ln -s OUTSIDE {reports}/r.xml", "error", "a link that leaves the copy"),
        ("truncate -s 70M {reports}/r.xml", "error", "larger than"),
        ("yes", "error", "printing over 8 MiB"),
    ],
)
async def test_a_run_without_a_sound_report_is_no_pass(repo, environment, confer, tmp_path, script, status, detail):
    (tmp_path / "outside.xml").write_text(ONE_PASS, encoding="utf-8")
    repo.write("pass.xml", ONE_PASS)
    repo.write("entities.xml", f'<!DOCTYPE t [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>{ONE_PASS}')
    repo.write("out/committed.xml", ONE_PASS)
    script = script.replace("OUTSIDE", str(tmp_path / "outside.xml"))
    configure(repo, environment, f'test = "{script}"\nreports = ["out/*.xml"]')
    reply = await confer("check", path=str(repo))
    assert (reply["test"]["status"], reply["verdict"] != "passed") == (status, True)
    assert detail in reply["test"]["detail"]


async def test_reports_may_stay_where_a_tool_puts_them_and_long_lists_are_cut(repo, environment, confer):
    results = [{"ruleId": "R", "message": {"text": "m"}}] * 40 + [{"suppressions": [{}], "message": {"text": "m"}}]
    repo.write("made/lint.sarif", json.dumps({"runs": [{"results": results}]}))
    failure = f'<testcase name="t"><failure>first {"x " * 5000}last</failure></testcase>'
    repo.write("made/junit.xml", f"<testsuites>{failure * 40}</testsuites>")
    lines = '<lines><line number="1" hits="1"/><line number="2" hits="0"/><line number="3" hits="0"/></lines>'
    cobertura = f'<coverage><sources><source>src</source></sources><class filename="A.java">{lines}</class></coverage>'
    repo.write("made/cover.xml", f'<!DOCTYPE coverage SYSTEM "coverage-04.dtd">{cobertura}')
    repo.write("src/A.java", "")
    table = 'lint = "cp made/lint.sarif out"\ntest = "cp made/junit.xml out"\ncoverage = "cp made/$NAME out"\n'
    repo.write("out/.keep", "")
    configure(repo, environment, table + 'reports = ["out/*"]\nenv = {NAME = "cover.xml"}')
    reply = await confer("check", path=str(repo))
    assert (reply["lint"]["count"], len(reply["lint"]["violations"])) == (40, 30)
    assert (reply["test"]["summary"]["failed"], len(reply["test"]["failures"])) == (40, 30)
    detail = reply["test"]["failures"][0]["detail"]
    assert detail.startswith("first") and detail.endswith("last") and len(json.dumps(reply)) < 20_000
    assert reply["coverage"]["coverage_percent"] == 33.3
    assert reply["coverage"]["missing_lines"] == [{"file": "src/A.java", "lines": "2-3"}]


async def test_a_linter_without_sarif_is_judged_by_its_exit_code(repo, environment, confer):
    configure(repo, environment, 'lint = "echo a.ts:3 is wrong; exit 2"')
    reply = await confer("check", path=str(repo))
    assert (reply["verdict"], reply["lint"]["detail"]) == ("failed", "Exit code 2. a.ts:3 is wrong")


async def test_reports_are_found_in_subfolders_among_web_pages(repo, environment, confer):
    repo.write("made/junit.xml", ONE_PASS)
    repo.write("made/lcov.info", "SF:a.js\nDA:1,1\n")
    repo.write("made/pages/logo.svg", "<svg")
    repo.write("a.js", "")
    configure(repo, environment, 'test = "cp -r made {reports}"')
    reply = await confer("check", path=str(repo))
    assert (reply["verdict"], reply["coverage"]["coverage_percent"]) == ("passed", 100)
