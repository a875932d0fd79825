"""A repository with past bugs, and `confer eval` run in it."""

import pytest

from tests.cli.conftest import cli, terminal  # noqa: F401
from tests.evaluation.history import History


@pytest.fixture
def history(repo):
    history = History(repo)
    history.commit("Start", {"README.md": "A shop.\n"})
    return history


@pytest.fixture
def scratch(environment, tmp_path):
    """The temporary folder of a command that is a process of its own."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    environment["TMPDIR"] = str(folder)
    return folder


@pytest.fixture
def evaluate(cli, repo):  # noqa: F811
    return lambda *arguments, cwd=repo.path, **variables: cli("eval", *arguments, cwd=cwd, **variables)
