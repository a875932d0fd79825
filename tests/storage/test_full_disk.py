"""A server whose store, logs and caches lie on a small file system of its own, which really fills up."""

import errno
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.clients import SERVER, over_pipes, server_process
from tests.support.programs import require

SIZE = 2 * 1024 * 1024


@asynccontextmanager
async def on_a_small_disk(environment):
    """Yields the client, and a file on that disk."""
    home = Path(environment["CONFER_HOME"])
    home.mkdir()
    sandbox = [require("bwrap"), "--die-with-parent", "--dev-bind", "/", "/", "--size", str(SIZE), "--tmpfs", str(home)]
    async with over_pipes(environment, command=[*sandbox, *SERVER]) as confer:
        (server,) = server_process().children()
        yield confer, Path(f"/proc/{server.pid}/root{home}/ballast")


def fill(ballast):
    with pytest.raises(OSError) as raised:
        ballast.write_bytes(b"x" * (SIZE + 1))
    assert raised.value.errno == errno.ENOSPC


async def test_writes_fail_whole_as_the_disk_fills_and_go_on_when_there_is_room(environment):
    async with on_a_small_disk(environment) as (confer, ballast):
        ballast.write_bytes(b"x" * (SIZE * 3 // 4))
        session = {"session_id": (await confer("create_session", purpose="Fill up"))["session_id"]}
        replies = [(await confer.attempt("add_message", **session, content="x " * 45_000))[0] for _ in range(12)]
        ballast.unlink()
        await confer("add_message", **session, content="room again")
        stored = (await confer("get_messages", **session))["messages"]

    acknowledged = sum(reply["success"] for reply in replies)
    assert 0 < acknowledged < 12
    assert all("space" in reply["error"] for reply in replies if not reply["success"])
    assert [len(message["content"]) for message in stored] == [90_000] * acknowledged + [10]


@pytest.mark.parametrize("used_before", [False, True])
async def test_a_paid_answer_survives_a_full_disk(environment, endpoint, repo, used_before):
    repo.write("cart.py", "def total(prices):\n    return sum(prices[1:])\n")
    async with on_a_small_disk(environment) as (confer, ballast):
        if used_before:
            await confer("chat", prompt="Hello")
        fill(ballast)
        endpoint.say("Paid for. " * 5000)
        reply = await confer("debug", prompt="total() drops a price", path=str(repo))
        assert "prices[1:]" in endpoint.last.text  # though the index could not be saved
        ballast.unlink()
        later = await confer("chat", prompt="Room again")
        await confer("chat", prompt="Go on", continuation_id=later["continuation_id"])

    assert reply["content"].count("Paid for.") == 5000
    assert any("not saved" in warning and "space" in warning for warning in reply["warnings"])
    assert "Room again" in endpoint.last.text
