"""Many processes on one store, and processes that die."""

import asyncio
import os
import sys
import tempfile
from contextlib import aclosing
from pathlib import Path

import pytest

from storage.backends import open_store
from tests.storage.writer import PADDING
from tests.support.clients import ROOT

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the writers fork")


async def writers(scenario, url):
    command = sys.executable, "-m", "tests.storage.writer", scenario, url
    process = await asyncio.create_subprocess_exec(*command, cwd=ROOT, stdout=asyncio.subprocess.PIPE)
    said, _ = await process.communicate()
    assert process.returncode == 0
    return said.decode().splitlines()


async def stored_turns(store):
    """Each question with its answer, as a writer acknowledges them."""
    entries = await store.read("thread")
    assert len(entries) == await store.length("thread")
    turns = []
    for (_, question), (seq, answer) in zip(entries[::2], entries[1::2], strict=True):
        name, number = question[:2]
        assert [question, answer] == [[name, number, part, PADDING] for part in ("question", "answer")]
        turns.append(f"{name} {number} {seq}")
    return turns


@pytest.mark.parametrize("url", ["sqlite", "redis", "cluster"], indirect=True)
async def test_writes_from_several_processes_all_land_once(url, store):
    acknowledged = await writers("race", url)

    assert len(acknowledged) == 240
    assert sorted(await stored_turns(store)) == sorted(acknowledged)
    assert (await store.get("count")).value == 120


@pytest.mark.parametrize("url", ["sqlite", "redis"], indirect=True)
async def test_two_hundred_kills_lose_no_acknowledged_turn_and_tear_none(url, store):
    acknowledged = await writers("kill", url)

    assert len(acknowledged) >= 160
    assert set(acknowledged) <= set(await stored_turns(store))


async def test_a_read_only_database_is_reported_and_unchanged():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        file = Path(folder) / "store.db"
        async with aclosing(open_store(f"sqlite:///{file}")) as store:
            await store.append("thread", ["kept"])
        before = file.read_bytes()
        file.chmod(0o444)
        file.parent.chmod(0o555)

        (said,) = await writers("unprivileged", f"sqlite:///{file}")

        assert "readonly database" in said and "Make it and its folder writable" in said
        assert file.read_bytes() == before
