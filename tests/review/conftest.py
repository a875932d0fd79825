import pytest

from tests.review.reviewed_project import SOURCE, Reviewer


@pytest.fixture
def project(repo):
    repo.write("shop.py", SOURCE)
    repo.commit()
    return repo


@pytest.fixture
def reviewer(confer, endpoint, project):
    return Reviewer(confer, endpoint, project.path)
