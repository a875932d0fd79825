from contextlib import aclosing

import pytest

from storage.backends import open_store
from tests.storage.servers import flush, redis_cluster
from tests.support.programs import redis_server


@pytest.fixture(scope="package")
def running_redis(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture(scope="package")
def running_cluster(tmp_path_factory):
    with redis_cluster(tmp_path_factory.mktemp("cluster")) as urls:
        yield urls


@pytest.fixture(params=["memory", "sqlite", "redis", "cluster"])
def url(request, tmp_path):
    if request.param in ("memory", "sqlite"):
        return "memory://" if request.param == "memory" else f"sqlite:///{tmp_path / 'store.db'}"
    cluster = request.param == "cluster"
    urls = request.getfixturevalue("running_cluster") if cluster else [request.getfixturevalue("running_redis")]
    flush(*urls)
    return urls[0]


@pytest.fixture
async def store(url):
    async with aclosing(open_store(url)) as opened:
        yield opened
