"""import-linter orders the top-level packages; this looks inside them too."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

from tests.support.clients import ROOT


def test_no_module_imports_itself_by_any_route():
    packages = {file.parent.name for file in ROOT.glob("*/__init__.py")} - {"tests", "simulator_tests", "benchmarks"}
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert packages > {"tools", "review"}
    TopologicalSorter(imports).prepare()  # raises CycleError, which names the modules


def test_listing_the_tools_does_not_load_the_review():
    program = (
        "import pkgutil, importlib, sys, tools.consult as tools;"
        "[importlib.import_module(each.name) for each in pkgutil.iter_modules(tools.__path__, 'tools.consult.')];"
        "print('tools.consult.precommit' in sys.modules, 'review.review' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split() == ["True", "False"]
