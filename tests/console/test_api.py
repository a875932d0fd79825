"""The JSON API, and the pages that show the same things."""

import asyncio
import subprocess

import pytest

from tests.support.endpoint import Say
from tests.support.team import team_server

pytestmark = pytest.mark.quick

RULE = "Money is kept in integer cents, never in floats."


async def test_runs_are_listed_filtered_counted_and_deleted(ada, http, repo, endpoint):
    endpoint.say("One.", "Two.")
    first = await ada("chat", prompt="First", files=[repo.write("a.py", "a = 1\n")])
    await ada("debug", prompt="Second")
    run = first["metadata"]["run_id"]

    assert [each["user_input"] for each in (await http.get("/runs")).json()] == ["Second", "First"]
    assert len((await http.get("/runs?limit=1")).json()) == 1
    assert [each["id"] for each in (await http.get("/runs?project_id=project")).json()] == [run]
    shown = (await http.get(f"/runs/{run}")).json()
    assert (shown["llm_output"], shown["project_id"], shown["sent"]) == ("One.", str(repo), [f"{repo}/a.py"])
    stats = (await http.get("/runs/stats")).json()
    assert (stats["total_runs"], stats["project_count"], stats["task_type_counts"]) == (2, 1, {"chat": 1, "debug": 1})

    assert (await http.delete(f"/runs/{run}")).status_code == 200
    assert [(await http.request(method, f"/runs/{run}")).status_code for method in ("GET", "DELETE")] == [404, 404]
    assert len((await http.get("/runs")).json()) == 1


async def test_bad_input_is_explained(http):
    for method, path, body, said in [
        ("POST", "/run", b'{"task_type": "poetry", "user_input": "x"}', "code_generation"),
        ("POST", "/run", b"{", "not JSON"),
        ("POST", "/tool/lint", b"[]", "cannot be used"),
        ("GET", "/runs?limit=0", b"", "from 1 to 200"),
        ("GET", "/memory", b"", "project_id"),
        ("POST", "/ui/new", b"task=poetry", "Choose"),
    ]:
        response = await http.request(method, path, content=body)
        assert (response.status_code, said in response.json()["content"]) == (400, True), said


async def test_an_admin_adds_and_pins_prompt_versions(team, ada, http, endpoint):
    version = {"type": "chat", "version": "v9", "template": "Answer like a pirate."}
    async with team.http(await team.token("root", ["admin"])) as root:
        statuses = [(await who.post("/prompts", json=version)).status_code for who in (http, root, root)]
        assert statuses == [403, 200, 409]
        assert any(each["version"] == "v9" and each["active"] for each in (await http.get("/prompts")).json())
        assert "Answer like a pirate." in (await http.get("/ui/prompts")).text
        await ada("chat", prompt="Hello")
        await root.post("/ui/prompts", data={"name": "chat", "version": "bundled"})
        await ada("chat", prompt="Hello")
    assert ["pirate" in request.system for request in endpoint.requests] == [True, False]


async def test_project_memory_is_shown_refreshed_and_forgotten(ada, http, repo):
    repo.write("ARCHITECTURE.md", f"# Money\n\n{RULE}\n")
    await ada("chat", prompt="How is money kept, in cents or floats?", path=str(repo))

    assert RULE in (await http.get("/memory", params={"project_id": str(repo)})).json()["summary"]
    assert RULE in (await http.get("/ui/memory")).text
    assert len((await http.get("/memory/project/history")).json()["history"]) == 1
    assert (await http.get("/memory/stats")).json()["project_count"] == 1
    assert RULE in (await http.post("/memory/refresh", json={"project_id": "project"})).json()["summary"]

    await http.post("/ui/memory", data={"project_id": str(repo), "forget": "yes"})
    assert (await http.delete(f"/memory/{repo}")).json() == {"project_id": str(repo), "deleted": False}


async def test_a_long_thread_is_shown_a_page_at_a_time(ada, http):
    session = (await ada("create_session", purpose="Long"))["session_id"]
    for number in range(1, 103):
        await ada("add_message", session_id=session, content=f"Message {number}.")
    latest, earlier = [(await http.get(f"/ui/threads/{session}{query}")).text for query in ("", "?until=2")]
    assert ["Message 2." in latest, "Message 102." in latest, "?until=2" in latest] == [False, True, True]
    assert ["Message 2." in earlier, "Message 3." in earlier] == [True, False]


@pytest.fixture
async def runner(quality_team):
    async with quality_team.http(await quality_team.token()) as client:
        yield client


async def test_the_tool_routes_report_lint_tests_and_coverage(runner):
    code = "import os\n\n\ndef sign(n):\n    if n < 0:\n        return -1\n    return 1\n"
    body = {"payload": {"code": code, "tests": "from app import sign\n\n\ndef test_sign():\n    assert sign(2) == 1\n"}}
    lint, test, cover = [
        (await runner.post(f"/tool/{part}", json=body)).json() for part in ("lint", "test", "coverage")
    ]
    assert (lint["status"], lint["detail"]["violations"][0]["code"]) == ("violations", "F401")
    assert (test["status"], test["detail"]["summary"]["passed"]) == ("passed", 1)
    assert (cover["status"], cover["detail"]["missing_lines"][0]["lines"]) == ("ok", "6")


async def test_post_run_returns_a_checked_patch_that_the_console_shows_and_git_applies(runner, repo, endpoint):
    repo.write("calc.py", "def add(a, b):\n    return a - b\n")
    repo.write("test_calc.py", "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n")
    repo.commit()
    endpoint.say('Fixed.\n<write path="calc.py">\ndef add(a, b):\n    return a + b\n</write>')
    body = {"task_type": "refactoring", "user_input": "Fix add", "project_id": "project", "options": {"model": "beta"}}

    reply = (await runner.post("/run", json=body)).json()

    assert (reply["quality_report"]["test"]["status"], endpoint.last.model) == ("passed", "beta")
    assert {"llm_output", "memory_snapshot", "retrieved_context", "duration_ms"} <= reply.keys()
    assert (await runner.get("/runs/stats")).json()["task_type_counts"] == {"refactoring": 1}
    assert [(r["task_type"], r["user_input"]) for r in (await runner.get("/runs")).json()] == [
        ("refactoring", "Fix add")
    ]
    page = (await runner.get(f"/ui/runs/{reply['run_id']}")).text
    assert ["+    return a + b" in page, "Tests: failed" in page, "Tests: passed" in page] == [True] * 3
    patch = (await runner.get(f"/ui/runs/{reply['run_id']}/patch")).content
    subprocess.run(["git", "apply"], input=patch, cwd=repo.path, check=True)
    assert "a + b" in (repo.path / "calc.py").read_text(encoding="utf-8")


async def test_post_run_that_a_stopping_server_cuts_short_is_told_so_and_recorded(environment, endpoint, team):
    endpoint.say(Say(gate=asyncio.Event()))
    variables = {"CONFER_TOOLSETS": "all", "CONFER_REMOTE_EXECUTION": "true", "CONFER_DRAIN_SECONDS": "0"}
    body = {
        "task_type": "code_review",
        "user_input": "Look",
        "options": {"inline_files": [{"path": "a", "content": "b"}]},
    }
    async with team.http(await team.token()) as http:
        async with team_server(environment | variables | {"CONFER_ALLOW_UNSANDBOXED": "true"}) as leaving:
            posting = asyncio.create_task(http.post(f"{leaving.url}/run", json=body))
            await endpoint.arrivals(1)
        assert ((await posting).status_code, (await posting).json()["code"]) == (503, "CANCELLED")
        assert [run["status"] for run in (await http.get("/runs")).json()] == ["cancelled"]


async def test_a_consensus_from_the_form_shows_its_tally(http, endpoint):
    endpoint.default = Say("Go ahead.\n\nPOSITION: for")
    form = {"task": "consensus", "prompt": "Ship it?", "models": "alpha, beta"}
    response = await http.post("/ui/new", data=form, follow_redirects=True)
    async with asyncio.timeout(30):
        while "/ui/jobs/" in response.url.path:
            response = await http.get(response.url, follow_redirects=True)
    assert ("for</span> 2" in response.text, response.text.count("Go ahead.")) == (True, 2)
