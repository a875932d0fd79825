import pytest

from tests.support.team import team_server


@pytest.fixture
def serve(environment):
    """`async with serve(VARIABLE="value") as team`. Servers of one test are replicas: they share a store."""
    return lambda **variables: team_server(environment | {"CONFER_DRAIN_SECONDS": "0"} | variables)


@pytest.fixture
async def team(serve):
    async with serve() as running:
        yield running


@pytest.fixture(params=["sqlite", "redis"])
def store_url_shared(request, tmp_path):
    return request.getfixturevalue("redis_url") if request.param == "redis" else f"sqlite:///{tmp_path / 'store.db'}"
