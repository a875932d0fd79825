from contextlib import ExitStack

import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.publish.fake_forge import serving
from tests.publish.fake_github import FakeGitHub
from tests.publish.fake_gitlab import FakeGitLab
from tests.publish.gitea import GiteaPullRequest, gitea_server
from tests.publish.shop import Model, branch


@pytest.fixture(scope="session")
def gitea():
    with gitea_server() as server:
        yield server


@pytest.fixture
def shop(repo):
    return branch(repo)


@pytest.fixture
def forge(request, shop):
    """A pull request: on the fake of GitHub, unless the test is marked `on` others."""
    name = getattr(request, "param", "GitHub")
    with ExitStack() as stack:
        if name == "Gitea":
            yield GiteaPullRequest(request.getfixturevalue("gitea"), shop)
        else:
            yield stack.enter_context(serving({"GitHub": FakeGitHub, "GitLab": FakeGitLab}[name](shop)))


@pytest.fixture
def model(endpoint):
    return Model(endpoint)


@pytest.fixture
def job(cli, forge, model):  # noqa: F811
    """`await job(ZERO, options=[...])`: a CI job, with no store, in which the model makes these reports."""

    async def run(*reports, options=(), **variables):
        model.reports = reports
        variables = forge.job | {"CONFER_STORE": "memory://", "cwd": forge.repo.path} | variables
        return await cli("review", "--post", "--no-context", *options, **variables)

    return run


@pytest.fixture
def push(forge):
    def commit(content, name="shop.py"):
        forge.repo.write(name, content)
        forge.repo.commit()
        forge.push()

    return commit
