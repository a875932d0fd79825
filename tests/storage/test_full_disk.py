"""A server whose store, logs and caches lie on a small file system of its own, which really fills up."""

import errno
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.clients import ROOT, SERVER, over_pipes, server_process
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


SWEEP_AN_OLD_FILE = """
import asyncio, pathlib, sqlite3, sys
from storage.backends import open_store

async def sweep(file):
    store = open_store(f"sqlite:///{file}")
    await store.append("old", ["x" * 100_000] * 15)
    await store.append("kept", ["k" * 100_000] * 30)
    other = sqlite3.connect(file, isolation_level=None)  # stays open, since the last to close empties the journal
    other.executescript("PRAGMA auto_vacuum = NONE; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    await store.drop("old")
    await store.append("last", ["erase me"], ttl=0.001)
    await asyncio.sleep(0.01)
    (file.parent / "ballast").write_bytes(b"b" * 8_000_000)
    await store.sweep()
    print(file.stat().st_size > 4_000_000, any(b"erase me" in path.read_bytes() for path in file.parent.iterdir()))
    await store.aclose()

asyncio.run(sweep(pathlib.Path(sys.argv[1]) / "store.db"))
"""


def test_expired_text_is_erased_although_there_is_no_room_to_shrink(tmp_path):
    sandbox = [require("bwrap"), "--dev-bind", "/", "/", "--size", "15000000", "--tmpfs", tmp_path]
    command = [*sandbox, sys.executable, "-c", SWEEP_AN_OLD_FILE, tmp_path]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert done.stdout == "True False\n", done.stderr  # not shrunk, and not on the disk
