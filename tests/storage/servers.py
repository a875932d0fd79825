"""Real Redis servers and clusters on loopback."""

import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import redis

from tests.support.programs import free_port, redis_server


def admin(url):
    return redis.Redis.from_url(url, protocol=2)


def until(condition, seconds=60):
    """Poll for what an outside program announces in no other way."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def redis_cluster(folder, *settings):
    """Yields the URLs of three primaries."""
    with ExitStack() as stack:
        urls, buses = [], []
        for number in range(3):
            (folder / str(number)).mkdir()
            buses.append(free_port())
            options = "--cluster-enabled", "yes", "--cluster-port", str(buses[-1]), *settings
            urls.append(stack.enter_context(redis_server(folder / str(number), *options)))
        nodes = [stack.enter_context(admin(url)) for url in urls]
        for number, node in enumerate(nodes):
            node.execute_command("CLUSTER ADDSLOTSRANGE", 16384 * number // 3, 16384 * (number + 1) // 3 - 1)
            node.execute_command("CLUSTER SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(nodes):
            node.execute_command("CLUSTER MEET", "127.0.0.1", urlsplit(urls[number - 1]).port, buses[number - 1])
        until(lambda: all(node.execute_command("CLUSTER INFO")["cluster_state"] == "ok" for node in nodes))
        yield urls


def flush(*urls):
    for url in urls:
        with admin(url) as node:
            node.flushall()
