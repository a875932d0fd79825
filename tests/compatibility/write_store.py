"""Writes this format's fixtures through the real server, once: `python -m tests.compatibility.write_store`."""

import asyncio
import base64
import io
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import redis
from PIL import Image

from benchmarks.scene import scene
from storage.base import FORMAT_VERSION
from tests.support.clients import in_process, run_command
from tests.support.programs import redis_server

FOLDER = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
SOURCE = {"shop.py": "def mean(prices):\n    return sum(prices) / len(prices)\n"}
FINDING = {
    "file": "shop.py",
    "line": 2,
    "quote": "sum(prices) / len(prices)",
    "severity": "high",
    "title": "Division by zero",
}


async def use_everything(environment, endpoint):
    picture = io.BytesIO()
    Image.new("RGB", (2, 2)).save(picture, "PNG")
    image = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    endpoint.say("Grüße 語", {"summary": "One fault.", "findings": [FINDING]}, "A job's answer.")
    async with in_process(environment, "writer") as confer:
        chat = await confer("chat", prompt="What is this?", inline_files=SOURCE, images=[image])
        thread = chat["continuation_id"]
        await confer("codereview", findings="A hunch.", continuation_id=thread)
        job = (await confer("chat", prompt="Later", background=True))["job_id"]
        await confer("job", job_id=job)
        steps = await confer("debug", prompt="Why slow?", findings="An open step.", next_step_required=True)
        plan = await confer("planner", prompt="First, measure.", next_step_required=True)
        session = (await confer("create_session", purpose="A shared record"))["session_id"]
        await confer("add_message", session_id=session, content="For all.", metadata={"n": 1})
        await confer("add_message", session_id=session, content="For me.", visibility="private")
        await confer("set_memory", key="note", value={"any": ["json", 1]})
        await confer("create_namespace", name="shop", description="The shop")
        await confer("create_scope", scope="shop:api", description="Its API")
        await confer("write_knowledge", scope="shop:api", content="Prices are integer cents.", context="money price")
    prompt = Path(environment["HOME"], "prompt.md")
    prompt.write_text("A stored system prompt.", encoding="utf-8")
    assert (await run_command(environment, "prompts", "add", "thinkdeep", "v2", prompt)).code == 0
    token = (await run_command(environment, "token", "create", "fixture", "--expires", "3650d")).out.strip()
    ids = {"thread": thread, "run": chat["metadata"]["run_id"], "job": job, "session": session}
    # The token opens nothing but this fixture, which holds its signing secret.
    return ids | {"steps": steps["continuation_id"], "plan": plan["continuation_id"], "token": token}


async def main():
    FOLDER.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        database = f"sqlite:///{FOLDER / 'store.db'}"
        async with scene(scratch) as (endpoint, environment):
            environment |= {"CONFER_TOOLSETS": "all", "CONFER_STORE": database}
            ids = await use_everything(environment, endpoint)
        (FOLDER / "ids.json").write_text(json.dumps(ids, indent=2) + "\n", encoding="utf-8")
        with closing(sqlite3.connect(FOLDER / "store.db")) as db:  # a fixture must never expire
            db.executescript("UPDATE logs SET expires_at = NULL; UPDATE records SET expires_at = NULL; VACUUM")
        with redis_server(scratch) as url:
            assert (await run_command(environment, "store", "copy", database, url)).code == 0
            with redis.Redis.from_url(url) as server:
                server.save()
        shutil.copy(Path(scratch, "dump.rdb"), FOLDER)


if __name__ == "__main__":
    asyncio.run(main())
