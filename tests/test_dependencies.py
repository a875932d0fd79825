"""A package that only happens to come with another one can vanish in any upgrade, so each import is declared."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.clients import ROOT

pytestmark = pytest.mark.quick

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
PRODUCT = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
DEVELOPMENT = ["benchmarks", "conftest.py", "examples", "scripts", "simulator_tests", "tests"]
# `confer demo` runs this script in an environment that it makes for the purpose.
RUNS_ELSEWHERE = ROOT / "cli" / "demo" / "convert.py"


def imported_packages(file: Path) -> set[str]:
    modules = set()
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module)
    return {module.partition(".")[0] for module in modules}


@pytest.mark.parametrize(
    ("places", "extras"), [(PRODUCT, EXTRAS.keys() - {"dev"}), (DEVELOPMENT, EXTRAS)], ids=["product", "development"]
)
def test_every_imported_package_is_declared(places, extras):
    requirements = PYPROJECT["project"]["dependencies"] + [line for extra in extras for line in EXTRAS[extra]]
    declared = {canonicalize_name(Requirement(line).name) for line in requirements}
    available = {Path(place).stem for place in PRODUCT + DEVELOPMENT} | sys.stdlib_module_names
    for package, distributions in packages_distributions().items():
        if declared.intersection(map(canonicalize_name, distributions)):
            available.add(package)
    files = {ROOT / place for place in places if place.endswith(".py")}
    files.update(file for place in places for file in (ROOT / place).rglob("*.py"))

    undeclared = {
        (str(file.relative_to(ROOT)), package)
        for file in files - {RUNS_ELSEWHERE}
        for package in imported_packages(file) - available
    }

    assert len(files) > 50
    assert not undeclared


@pytest.mark.parametrize(
    ("lock", "package", "last_for_intel_macs"),
    [("requirements.txt", "cryptography", "48.0.1"), ("requirements-dev.txt", "onnxruntime", "1.23.2")],
)
def test_only_intel_macs_are_held_to_the_last_version_with_a_wheel(lock, package, last_for_intel_macs):
    lines = (ROOT / lock).read_text(encoding="utf-8").splitlines()
    pins = [Requirement(line) for line in lines if line.startswith(f"{package}==")]

    def is_held_back(system, machine):
        platform = {"sys_platform": system, "platform_machine": machine}
        (pin,) = [pin for pin in pins if not pin.marker or pin.marker.evaluate(platform)]
        return last_for_intel_macs in pin.specifier

    assert is_held_back("darwin", "x86_64")
    assert not any(is_held_back(*other) for other in [("darwin", "arm64"), ("linux", "x86_64"), ("win32", "ARM64")])
