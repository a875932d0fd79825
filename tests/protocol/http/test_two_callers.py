"""What one token's holder can learn of another's, by every tool, resource and page."""

import json

import pytest
from mcp import MCPError

SECRET = "marmalade"


@pytest.fixture
async def team(serve, repo):
    async with serve(CONFER_TOOLSETS="all", CONFER_ROOTS=str(repo), CONFER_CACHE_SECONDS="600") as running:
        yield running


async def test_nothing_of_anothers_shows_but_the_public_messages_of_a_shared_session(team, endpoint):
    bobs = await team.token("bob", agent_type="other")
    async with team.connect() as ada, team.connect(bobs) as bob, team.http(bobs) as http:
        endpoint.say(f"Yes, {SECRET}.")
        job = await ada("chat", prompt=f"Is it {SECRET}?", background=True)
        thread, run = job["continuation_id"], (await ada("job", job_id=job["job_id"]))["metadata"]["run_id"]
        session = (await ada("create_session", purpose="Breakfast"))["session_id"]
        await ada("create_session", purpose=f"Unshared {SECRET}")
        await ada("add_message", session_id=session, content="Toast for breakfast")
        for visibility in ("private", "agent_only"):
            await ada("add_message", session_id=session, content=f"{SECRET} for breakfast", visibility=visibility)
        for scope in ({}, {"session_id": session}):
            await ada("set_memory", key="spread", value=SECRET, **scope)

        asked = await bob("chat", prompt="What is for breakfast?", continuation_id=session)
        own_run, seen = asked["metadata"]["run_id"], [endpoint.last.body]
        calls = [("job", {}), ("job", {"job_id": job["job_id"]}), ("chat", {"prompt": "?", "continuation_id": thread})]
        calls += [("list_sessions", {}), ("search_context", {"query": "breakfast"})]
        calls += [("search_context", {"sender": "ada"}), ("get_memory", {"key": "spread"})]
        calls += [("get_memory", {"key": "spread", "agent": "ada"})]
        calls += [("list_memory", {"session_id": "all", "values": True})]
        for shared in (thread, session):
            calls += [
                (tool, {"session_id": shared} | arguments)
                for tool, arguments in [
                    ("get_session", {}),
                    ("get_session", {"recap": True}),
                    ("get_messages", {}),
                    ("get_messages", {"visibility_filter": "private"}),
                    ("get_messages", {"agent": "ada"}),
                    ("search_context", {"query": "breakfast", "search_scope": "private"}),
                    ("get_memory", {"key": "spread"}),
                    ("delete_memory", {"key": "spread"}),
                ]
            ]
        seen += [await bob.attempt(tool, **arguments) for tool, arguments in calls]
        seen += [str(await bob.client.list_resources()), str(await bob.client.read_resource(f"session://{session}"))]
        pages = ["/ui", "/ui?q=breakfast", "/ui/runs", "/ui/memory", "/runs", "/runs/stats", "/metrics"]
        pages += [f"/ui/threads/{session}", f"/runs/{own_run}", f"/ui/runs/{own_run}", f"/ui/runs/{own_run}/prompt"]
        seen += [(await http.get(page)).raise_for_status().text for page in pages]

        assert "Toast for breakfast" in json.dumps(seen[0])
        assert [each for each in seen if SECRET in json.dumps(each)] == []
        for uri in (f"session://{thread}", "agent://ada/memory"):
            with pytest.raises(MCPError):
                await bob.client.read_resource(uri)
        for page in (f"/ui/jobs/{job['job_id']}", f"/ui/runs/{run}/patch"):
            assert (await http.get(page)).status_code == 404
        for page in (f"/ui/jobs/{job['job_id']}/cancel", f"/ui/runs/{run}/delete"):
            assert (await http.post(page)).status_code == 404
        assert (await bob.error("add_message", session_id=thread, content="Hi"))["code"] == "SESSION_NOT_FOUND"
        assert (await ada("get_memory", key="spread", session_id=session))["value"] == SECRET


async def test_a_cached_answer_is_served_only_to_the_holder_who_paid_for_it(team, endpoint):
    endpoint.say("For Ada.", "For Bob.")
    async with team.connect() as ada, team.connect(await team.token("bob")) as bob:
        answers = [(await who("chat", prompt="The same"))["content"] for who in (ada, bob, ada)]
    assert answers == ["For Ada.", "For Bob.", "For Ada."]


async def test_a_read_token_is_refused_every_tool_that_spends_or_writes(team):
    async with team.connect(await team.token(permissions=["read"])) as reader:
        names = [tool.name for tool in (await reader.client.list_tools()).tools]
        allowed = {name for name in names if (await reader.attempt(name))[0].get("code") != "PERMISSION_DENIED"}
    assert allowed == {
        *("apilookup", "challenge", "context", "job", "listmodels", "version"),
        *("get_session", "list_sessions", "get_messages", "search_context", "get_memory", "list_memory"),
        *("get_task_context", "get_namespaces"),
    }
