"""import-linter orders the top-level packages; this looks inside them too."""

from graphlib import TopologicalSorter

import grimp

from tests.support.clients import ROOT


def test_no_module_imports_itself_by_any_route():
    packages = {file.parent.name for file in ROOT.glob("*/__init__.py")} - {"tests", "simulator_tests", "benchmarks"}
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    assert packages > {"tools", "review"}
    TopologicalSorter(imports).prepare()  # raises CycleError, which names the modules
