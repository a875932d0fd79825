import pytest

from tests.cli.hooks.agent import SOUND, Agent
from tests.review.test_panel_review import review


@pytest.fixture
def agent(cli, repo, endpoint):
    """An agent in a repository with one commit, and a reviewer who finds nothing unless told to."""
    repo.write("shop.py", SOUND)
    repo.commit()
    endpoint.default = lambda request: review()
    return Agent(cli, repo.path)
