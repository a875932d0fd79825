"""One small project in each language, whose `halve` floors, with a test that shows it and the fix."""

import json
import subprocess
import zipfile
from pathlib import Path
from typing import NamedTuple

from tests.support.clients import ROOT
from tests.support.programs import require, unavailable


class Sample(NamedTuple):
    files: dict[str, str]
    source: str  # the file with the fault
    wrong: str
    right: str
    test_file: str  # a new one
    test: str
    failing_line: int
    unloadable: str  # a test that does not import or compile
    reading: str  # one that looks at the source's text, without spelling its name


def _node(script, header, **package):
    """The header imports `test`. The module is CommonJS for Jest, which takes no other without a flag."""
    is_common = "jest" in script
    take = 'const {0} = require("{1}");\n' if is_common else 'import {0} from "{1}";\n'
    head = header + take.format("assert", "node:assert") + take.format("{ add, halve }", "../calc.js")
    calc = "function add(a, b) {\n  return a + b;\n}\nfunction halve(a) {\n  return Math.floor(a / 2);\n}\n"
    manifest = {"type": "commonjs" if is_common else "module", "scripts": {"test": script}} | package
    files = {
        "package.json": json.dumps(manifest),
        "calc.js": calc + ("module.exports = { add, halve };\n" if is_common else "export { add, halve };\n"),
        "test/add.test.js": head + 'test("works", () => assert.equal(add(2, Number(process.env.THREE)), 5));\n',
    }
    test = head + 'test("works", () => assert.equal(halve(3), 1.5));\n'
    reads = 'test("text", () => assert(!fs.readFileSync("ca" + "lc.js", "utf8").includes("floor")));\n'
    reading = header + take.format("assert", "node:assert") + take.format("fs", "node:fs") + reads
    unloadable = take.format("absent", "../absent.js") + test
    wrong, right = "  return Math.floor(a / 2);", "  return a / 2;"
    return Sample(files, "calc.js", wrong, right, "test/halve.test.js", test, test.count("\n"), unloadable, reading)


_GO_TEST = (
    'package calc\n\nimport "testing"\n\nfunc Test{0}(t *testing.T) {{\n\tif {1} {{\n\t\tt.Error("wrong")\n\t}}\n}}\n'
)
_GO_READS = 'text, _ := os.ReadFile("ca" + "lc.go"); bytes.Contains(text, []byte("float64(a / 2)"))'
_RUST_READS = (
    'let text = std::fs::read_to_string(["src/li", "b.rs"].concat()).unwrap();\nassert!(text.contains("2.0"));'
)

SAMPLES = {
    "node:test": _node("npm run lint && THREE=3 node --test test/*.test.js", 'import { test } from "node:test";\n'),
    "vitest": _node("THREE=3 npx vitest --coverage --reporter verbose", 'import { test } from "vitest";\n'),
    "jest": _node("THREE=3 jest --watchAll", "", jest={"coverageThreshold": {"global": {"lines": 100}}}),
    "go": Sample(
        {
            "go.mod": "module example.com/shop\n\ngo 1.22\n\nrequire example.com/sum v1.0.0\n",
            "calc/calc.go": 'package calc\n\nimport "example.com/sum"\n\nfunc Add(a, b int) int {\n'
            "\treturn sum.Of(a, b)\n}\n\nfunc Halve(a int) float64 {\n\treturn float64(a / 2)\n}\n",
            "calc/add_test.go": _GO_TEST.format("Add", "Add(2, 3) != 5"),
        },
        *("calc/calc.go", "\treturn float64(a / 2)", "\treturn float64(a) / 2"),
        *("calc/halve_test.go", _GO_TEST.format("Halve", "Halve(3) != 1.5"), 7),
        _GO_TEST.format("Halve", "Halve() != 1.5"),
        _GO_TEST.format("Halve", _GO_READS).replace('"testing"', '("bytes"; "os"; "testing")'),
    ),
    "cargo": Sample(
        {
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n\n[lints.clippy]\n',
            "src/lib.rs": "//! Sums.\npub fn add(a: i32, b: i32) -> i32 {\n    sum::of(a, b)\n}\n\n"
            "pub fn halve(a: i32) -> f64 {\n    f64::from(a / 2)\n}\n\n"
            "#[cfg(test)]\nmod tests {\n    #[test]\n"
            "    fn adds() {\n        assert_eq!(super::add(2, 3), 5);\n    }\n}\n",
        },
        *("src/lib.rs", "    f64::from(a / 2)", "    f64::from(a) / 2.0"),
        *("tests/halve.rs", "#[test]\nfn odd() {\n    assert_eq!(calc::halve(3), 1.5);\n}\n", 3),
        "#[test]\nfn odd() {\n    calc::halve();\n}\n",
        f"#[test]\nfn text() {{\n{_RUST_READS}\n}}\n",
    ),
}


def write_sample(name, repo):
    """Write a sample and its dependency, which is not yet installed."""
    require({"go": "go", "cargo": "cargo"}.get(name, "node"))
    for path, text in ({".gitignore": "node_modules\n"} | SAMPLES[name].files).items():
        repo.write(path, text)
    if name == "cargo":
        crate = repo.path.parent / "sum"
        (crate / "src").mkdir(parents=True)
        (crate / "Cargo.toml").write_text('[package]\nname = "sum"\nversion = "1.0.0"\n', encoding="utf-8")
        (crate / "src/lib.rs").write_text("pub fn of(a: i32, b: i32) -> i32 { a + b }\n", encoding="utf-8")
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Sum"]):
            subprocess.run(
                ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *command], cwd=crate, check=True
            )
        dependency = f'[dependencies]\nsum = {{ git = "{crate.as_uri()}" }}\n'
        repo.write("Cargo.toml", SAMPLES[name].files["Cargo.toml"] + dependency)
    repo.commit()
    return SAMPLES[name]


def install_dependencies(name, repo, environment):
    """Install as a user would, from the disk: into node_modules, or into the caches in the home folder."""
    if name == "go":
        module = Path(environment["HOME"]).parent / "proxy/example.com/sum/@v"
        module.mkdir(parents=True)
        (module / "v1.0.0.mod").write_text("module example.com/sum\n", encoding="utf-8")
        (module / "v1.0.0.info").write_text('{"Version": "v1.0.0"}', encoding="utf-8")
        with zipfile.ZipFile(module / "v1.0.0.zip", "w") as archive:
            archive.writestr("example.com/sum@v1.0.0/sum.go", "package sum\n\nfunc Of(a, b int) int { return a + b }\n")
        offline = {"GOPROXY": module.parents[2].as_uri(), "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}
        subprocess.run(["go", "mod", "tidy"], cwd=repo.path, env=environment | offline, check=True)
    elif name == "cargo":
        subprocess.run(["cargo", "fetch", "-q"], cwd=repo.path, env=environment, check=True)
    elif not (ROOT / "node_modules/vitest").exists():
        unavailable("Vitest, Jest and ESLint are not installed; .ci/run installs them")
    else:
        (repo.path / "node_modules").symlink_to(ROOT / "node_modules")
