import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.checks.projects import CALC, CALC_TESTS, make_environment
from tests.support.programs import require, unavailable


@pytest.fixture(scope="session")
def bubblewrap():
    trial = subprocess.run([require("bwrap"), "--unshare-all", "--ro-bind", "/", "/", "true"], capture_output=True)
    if trial.returncode:
        unavailable(f"bubblewrap cannot start: {trial.stderr}")


@pytest.fixture
def environment(environment, bubblewrap):
    """The quality toolset is on, and the Python on PATH is the one that runs these tests."""
    path = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])
    return environment | {"CONFER_TOOLSETS": "consult,quality", "PATH": path, "CONFER_WAIT_SECONDS": "900"}


@pytest.fixture
def calc(repo):
    """A Python project that passes. Its environment has pytest and no coverage."""
    repo.write("pyproject.toml", '[tool.ruff.lint]\nselect = ["F"]\n')
    repo.write(".gitignore", ".venv\nbuild/\n")
    repo.write("calc.py", CALC)
    repo.write("tests/test_calc.py", CALC_TESTS)
    repo.commit()
    make_environment(repo.path / ".venv", "pytest")
    return repo


@pytest.fixture
def broken_sandbox(tmp_path, environment):
    """A PATH on which bubblewrap is installed and cannot start, as in most containers."""
    program = tmp_path / "programs" / "bwrap"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho 'bwrap: No permissions to create a namespace' >&2\nexit 1\n", encoding="utf-8")
    program.chmod(0o755)
    return os.pathsep.join([str(program.parent), environment["PATH"]])
