"""Redis when things go wrong, and what the store leaves in it."""

import asyncio
import os
import signal
import subprocess
from contextlib import aclosing, asynccontextmanager
from urllib.parse import urlsplit

import pytest

from foundation.errors import ConfigError
from storage.backends import open_store
from storage.base import StoreError
from tests.storage.servers import admin, flush, redis_cluster
from tests.support.programs import free_port, redis_server, require

one_server = pytest.mark.parametrize("url", ["redis"], indirect=True)
DURABLE = "--appendonly", "yes", "--appendfsync", "always"


def opened(url):
    return aclosing(open_store(url))


async def healed(attempt):
    """Redis accepts connections a moment before it has loaded its data."""
    async with asyncio.timeout(60):
        while True:
            try:
                return await attempt()
            except StoreError:
                await asyncio.sleep(0.05)


@asynccontextmanager
async def lossy_proxy(url, swallow=None):
    """Yields its URL and a list: for each item put there, one reply is dropped along with its connection.

    A connection that carries `swallow` stays open, but delivers nothing from then on.
    """
    losses, writers = [], []

    async def pump(source, target, lossy):
        silent = False
        while (data := await source.read(65536)) and not (lossy and losses and losses.pop()):
            if not (silent := silent or (swallow and swallow in data)):
                target.write(data)
        target.close()

    async def serve(client_reader, client_writer):
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        writers.append(client_writer)
        await asyncio.gather(pump(client_reader, writer, False), pump(reader, client_writer, True))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as proxy:
        yield f"redis://127.0.0.1:{proxy.sockets[0].getsockname()[1]}", losses
        for writer in writers:
            writer.close()


@one_server
async def test_a_write_whose_reply_is_lost_happens_once(url):
    async with lossy_proxy(url) as (proxied, losses), opened(proxied) as store:
        await store.append("log", ["first"])
        results = []
        for write in (store.append("log", ["second"]), store.put("key", "mine", version=0), store.delete("key")):
            losses.append(True)
            results.append(await write)
            assert not losses

        assert results == [2, 1, True]
        assert await store.read("log") == [(1, "first"), (2, "second")]


async def test_an_outage_is_reported_and_heals_without_a_restart(connect, tmp_path):
    port = free_port()
    url = f"redis://:p%40ss@127.0.0.1:{port}"
    options = *DURABLE, "--requirepass", "p@ss"
    async with connect(CONFER_STORE=url) as confer:
        never_up = await confer.error("list_sessions")
        with redis_server(tmp_path, *options, port=port):
            session = {"session_id": (await confer("create_session", purpose="Outage"))["session_id"]}
            await confer("add_message", **session, content="before")
        down = await confer.error("add_message", **session, content="during")
        answered = await confer("chat", prompt="Still there?")
        with redis_server(tmp_path, *options, port=port):
            async with opened(url) as probe:
                await healed(lambda: probe.get("key"))
            await confer("add_message", **session, content="after")
            stored = (await confer("get_messages", **session))["messages"]

    for failure in (never_up, down):
        assert failure["code"] == "STORE_UNAVAILABLE"
        assert f"Redis at 127.0.0.1:{port}" in failure["error"] and "ss@" not in failure["error"]
    assert any("not saved" in warning for warning in answered["warnings"])
    assert [message["content"] for message in stored] == ["before", "after"]


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
async def test_calls_to_a_frozen_server_fail_together_and_later_ones_quickly(redis_url):
    with admin(redis_url) as server:
        pid = server.info()["process_id"]
    async with opened(redis_url) as store, opened(redis_url) as unconnected:
        await store.put("key", 1)
        await store.put("other", 2)
        os.kill(pid, signal.SIGSTOP)
        calls = asyncio.gather(*(each.get("other") for each in (store, unconnected) * 200), return_exceptions=True)
        failures = await asyncio.wait_for(calls, 40)  # in turn, they would take 800 s
        later = asyncio.gather(store.get("other"), unconnected.get("other"), return_exceptions=True)
        failures += await asyncio.wait_for(later, 3.9)  # the first had 4 s
        os.kill(pid, signal.SIGCONT)

        assert all(isinstance(failure, StoreError) and "Timeout" in str(failure) for failure in failures)
        for each in (store, unconnected):  # and a late reply is not taken for another call's
            assert (await healed(lambda each=each: each.get("key"))).value == 1


@pytest.mark.parametrize("url", ["redis", "cluster"], indirect=True)
async def test_a_cancelled_call_ends_and_leaves_no_reply_for_the_next(url, store):
    await store.put("first", 1)
    await store.put("second", 2)
    for steps in range(6):
        call = asyncio.create_task(store.get("first"))
        for _ in range(steps):
            await asyncio.sleep(0)
        running = call.cancel()
        await asyncio.wait([call])
        assert call.cancelled() == running
        assert (await store.get("second")).value == 2


@one_server
async def test_waiters_share_one_subscription_and_outlive_its_loss(url, store):
    waiting = asyncio.gather(*(store.wait("log", after=0, timeout=600) for _ in range(200)))
    with admin(url) as server:
        while not server.pubsub_channels():
            await asyncio.sleep(0.01)
        assert len(server.client_list()) < 25
        assert server.client_kill_filter(_type="pubsub") == 1
    async with opened(url) as other:
        await other.append("log", ["news"])
    assert await asyncio.wait_for(waiting, 30) == [1] * 200


@one_server
async def test_a_waiter_notices_that_its_subscription_went_silent(url, store):
    async with lossy_proxy(url, swallow=b"message") as (proxied, _), opened(proxied) as cut_off:
        waiting = asyncio.create_task(cut_off.wait("log", after=0, timeout=600))
        with admin(url) as server:
            while not server.pubsub_channels():
                await asyncio.sleep(0.01)
        await cut_off.wait("other", after=0, timeout=0.1)  # by now it has looked at the log for the last time
        await store.append("log", ["news"])
        assert await asyncio.wait_for(waiting, 60) == 1


@one_server
async def test_format_1_is_marked_so_that_older_releases_keep_out(url, store):
    with admin(url) as server:
        server.set("confer:format", 1)
        await store.get("key")
        assert server.get("confer:format") == b"2"


@one_server
async def test_format_1_on_a_full_redis_is_marked_before_the_first_write(url, store):
    with admin(url) as server:
        server.set("confer:format", 1)
        server.config_set("maxmemory", 1)
        assert await store.get("key") is None
        assert server.get("confer:format") == b"1"
        server.config_set("maxmemory", 0)
        await store.put("key", "value")
        assert server.get("confer:format") == b"2"


@one_server
async def test_a_newer_format_is_refused_untouched(url, store):
    with admin(url) as server:
        server.set("confer:format", 99)
        with pytest.raises(StoreError, match="format 99, from a newer Confer"):
            await store.append("log", ["entry"])
        assert (server.keys(), server.get("confer:format")) == ([b"confer:format"], b"99")


@one_server
async def test_nothing_is_left_of_what_expired_and_the_keyspace_is_never_scanned(url, store):
    with admin(url) as server:
        server.config_resetstat()
        await asyncio.gather(*(store.put(f"key{number}", "secret", ttl=0.001) for number in range(600)))
        await store.append("log", ["secret"], ttl=0.001)
        await asyncio.sleep(0.01)
        assert await store.scan("key") == await store.logs("") == []
        await store.sweep()

        assert not {"cmdstat_scan", "cmdstat_keys"} & server.info("commandstats").keys()
        assert [key for key in server.keys("*") if b"-receipt:" not in key] == [b"confer:format"]
        assert all(0 < server.ttl(key) <= 60 for key in server.keys("*-receipt:*"))


async def test_a_full_redis_refuses_whole_writes_and_still_reads_and_deletes(redis_url):
    async with opened(redis_url) as store:
        await store.append("log", ["kept"])
        await store.put("key", "kept")
        with admin(redis_url) as server:
            server.config_set("maxmemory", 1)
        for write in (store.append("log", ["a", "b"]), store.append("new", ["a"]), store.put("key", "b")):
            with pytest.raises(StoreError, match="Raise its maxmemory"):
                await write

        assert ([log.length for log in await store.logs("")], (await store.get("key")).value) == ([1], "kept")
        assert await store.drop("log")


async def test_a_user_confined_to_confers_keys_is_enough(redis_url):
    with admin(redis_url) as server:
        server.execute_command("ACL SETUSER app on >right-one ~confer:* &confer:* +@all -@dangerous")
        server.execute_command("ACL SETUSER mute on >right-one ~confer:* resetchannels +@all")
    for login in ("app:wrong-one", "mute:right-one"):
        async with opened(redis_url.replace("//", f"//{login}@")) as store:
            with pytest.raises(StoreError, match="Check the user and password") as raised:
                await store.append("log", ["refused"])
        assert "-one" not in str(raised.value)
    async with opened(redis_url.replace("//", "//app:right-one@")) as store:
        assert await store.append("log", ["first"]) == 1


@pytest.mark.parametrize(
    "rest", ["", ":hunter2/x@127.0.0.1:1", "me:12#hunter2@127.0.0.1:1", ":hunter2@127.0.0.1:x", "127.0.0.1:1/db"]
)
def test_a_malformed_url_is_explained_without_its_password(rest):
    with pytest.raises(ConfigError, match="percent-encoded") as raised:
        open_store(f"redis://{rest}")
    assert "hunter2" not in str(raised.value)


@one_server
async def test_an_unknown_option_is_explained(url):
    with pytest.raises(ConfigError, match="option"):
        async with opened(f"{url}?colour=red") as store:
            await store.get("key")


async def test_tls_works_and_checks_the_certificate(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [require("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    files = "--tls-key-file", str(key), "--tls-cert-file", str(certificate)
    with redis_server(tmp_path, "--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no", *files, port=port):
        async with opened(f"rediss://127.0.0.1:{port}?ssl_ca_certs={certificate}") as store:
            assert await store.append("log", ["entry"]) == 1
        async with opened(f"rediss://127.0.0.1:{port}") as store:
            with pytest.raises(StoreError, match="certificate verify failed"):
                await store.length("log")


async def test_a_cluster_is_detected_from_any_node_and_every_node_holds_a_share(running_cluster):
    flush(*running_cluster)
    async with opened(running_cluster[0]) as one, opened(running_cluster[2]) as other:
        await asyncio.gather(*(one.append(f"log{number}", ["entry"]) for number in range(100)))
        assert len(await other.logs("log")) == 100
    for url in running_cluster:
        with admin(url) as node:
            assert len(node.keys("confer:*:log:*")) > 10


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
async def test_a_cluster_heals_after_the_node_in_the_url_was_killed(tmp_path):
    with redis_cluster(tmp_path, *DURABLE) as urls:
        with admin(urls[0]) as node:
            pid, bus = node.info()["process_id"], node.config_get("cluster-port")["cluster-port"]
        async with opened(urls[0]) as store:
            for number in range(30):
                await store.append(f"log{number}", ["entry"])
            os.kill(pid, signal.SIGKILL)
            with pytest.raises(StoreError, match="reconnects by itself"):
                await asyncio.wait_for(store.logs(""), 20)

            options = "--cluster-enabled", "yes", "--cluster-port", bus, *DURABLE
            with redis_server(tmp_path / "0", *options, port=urlsplit(urls[0]).port):
                assert len(await healed(lambda: store.logs(""))) == 30
                waiting = asyncio.create_task(store.wait("log0", after=1, timeout=60))
                async with opened(urls[1]) as other:
                    await healed(lambda: other.append("log0", ["news"]))
                assert await waiting == 2
