"""What was released keeps working."""

import json
import re
import shutil
from pathlib import Path

import pytest

from scripts.reference import pages
from tests.compatibility.interface import SNAPSHOT, facts, reply_keys
from tests.support.programs import redis_server
from tests.support.team import team_server

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
RELEASED = set(SNAPSHOT.read_text(encoding="utf-8").splitlines())
REPLY_KEYS = {fact for fact in RELEASED if fact.startswith("reply ")}


async def test_the_interface_only_grows_and_never_demands_more():
    released, now = RELEASED - REPLY_KEYS, await facts()
    old_tools = {fact.split()[1] for fact in released if fact.startswith("tool ")}

    assert {fact for fact in released - now if fact.replace(" required", " optional") not in now} == set()
    assert {fact for fact in now - released if fact.endswith(" required") and fact.split()[1] in old_tools} == set()
    assert now - released == set(), "Record these: .venv/bin/python -m tests.compatibility.interface"


async def test_every_released_reply_key_is_still_given():
    assert sorted(REPLY_KEYS - await reply_keys()) == []


def test_the_generated_references_are_current():
    stale = [path.name for path, text in pages().items() if path.read_text(encoding="utf-8") != text]

    assert stale == [], "Run: .venv/bin/python -m scripts.reference"


@pytest.fixture(
    params=[(folder, file) for folder in FORMATS for file in ("store.db", "dump.rdb")],
    ids=lambda p: f"{p[0].name}-{p[1]}",
)
def ids(request, environment, tmp_path):
    """Points the environment at a copy of a released store."""
    folder, file = request.param
    copy, known = shutil.copy(folder / file, tmp_path), json.loads((folder / "ids.json").read_text(encoding="utf-8"))
    environment["CONFER_TOOLSETS"] = "all"
    if file == "store.db":
        environment["CONFER_STORE"] = f"sqlite:///{copy}"
        yield known
    else:
        with redis_server(tmp_path) as environment["CONFER_STORE"]:
            yield known


async def test_a_released_store_opens_whole(ids, connect, endpoint):
    async with connect("writer") as confer:
        endpoint.say({"summary": "Mended.", "findings": []})
        review = await confer("codereview", continuation_id=ids["thread"])
        assert all(
            said in endpoint.last.text for said in ("What is this?", "Grüße 語", "A hunch.", "2|     return sum")
        )
        assert "data:image/png" in str(endpoint.last.body)
        assert review["since_last"]["gone"][0]["title"] == "Division by zero"

        await confer("debug", continuation_id=ids["steps"])
        assert "An open step." in endpoint.last.question
        assert "First, measure." in str(await confer("planner", prompt="Then tune.", continuation_id=ids["plan"]))
        await confer("thinkdeep", prompt="?")
        assert endpoint.last.system.startswith("A stored system prompt.")

        assert (await confer("job", job_id=ids["job"]))["content"] == "A job's answer."
        messages = (await confer("get_messages", session_id=ids["session"]))["messages"]
        assert [(m["content"], m["visibility"]) for m in messages] == [("For all.", "public"), ("For me.", "private")]
        assert (await confer("get_memory", key="note"))["value"] == {"any": ["json", 1]}
        assert "integer cents" in str(await confer("get_task_context", scope="shop:api", queries=["price"]))


async def test_a_released_stores_tokens_and_records_still_serve(ids, environment):
    async with team_server(environment) as team:
        async with team.http(ids["token"]) as holder, team.http(await team.token(permissions=["admin"])) as admin:
            assert (await holder.get("/ready")).status_code == 200
            assert (await admin.get(f"/runs/{ids['run']}")).json()["calls"][0]["answer"] == "Grüße 語"
            assert (await admin.get("/runs/stats")).json()["total_runs"] == 3
        assert "message_added" in [entry["event_type"] for entry in await team.services.audit.read(100_000)]


async def test_a_released_stores_threads_and_runs_open_in_the_console(ids, environment):
    async with team_server(environment) as team, team.http(await team.token(permissions=["admin"])) as admin:
        thread = (await admin.get(f"/ui/threads/{ids['thread']}")).text
        runs = [(await admin.get(path)).text for path in re.findall(r'href="(/ui/runs/\w+)"', thread)]

    assert "Division by zero" in thread
    assert "Grüße 語" in runs[0] and "Findings (1)" in runs[1]
