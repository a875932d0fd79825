"""Signing in, cross-site requests, and whose things are shown."""

import re

import pytest

from console.site import ACTIONS
from conversation.caller import Caller
from protocol.http.tokens import Tokens

ROUTES = [(action.method, re.sub(r"\{.*?}", "x", action.path), action.permission) for action in ACTIONS]


@pytest.fixture
async def browser_of_ada(team):
    async with team.http() as client:
        response = await client.post("/ui/sign-in", data={"token": await team.token()}, headers={"origin": team.url})
        assert "HttpOnly" in response.headers["set-cookie"]
        yield client


async def test_every_route_needs_a_token_and_every_change_needs_more_than_read(team):
    async with team.http() as stranger, team.http(await team.token(permissions=["read"])) as reader:
        for method, path, _ in ROUTES:
            assert (await stranger.request(method, path)).status_code == 401, path
            assert method == "GET" or (await reader.request(method, path)).status_code == 403, path
        page = await stranger.get("/ui/usage?days=7", headers={"accept": "text/html"})
    assert page.headers["location"] == "/ui/sign-in?next=/ui/usage%3Fdays%3D7"
    assert "default-src 'none'" in page.headers["content-security-policy"]


async def test_a_cookie_changes_nothing_unless_the_consoles_own_page_sent_it(browser_of_ada, team):
    for method, path, _ in [*ROUTES, ("POST", "/ui/sign-in", ""), ("POST", "/ui/sign-out", "")]:
        for headers in ({}, {"origin": "http://127.0.0.1:1"}, {"origin": "null"}) if method != "GET" else ():
            assert (await browser_of_ada.request(method, path, headers=headers)).status_code == 403, path
    assert (await browser_of_ada.get("/ui")).status_code == 200
    assert (await browser_of_ada.post("/mcp", headers={"origin": team.url})).status_code == 401


async def test_signing_out_ends_the_session_on_the_server(browser_of_ada, team):
    cookies = dict(browser_of_ada.cookies)
    await browser_of_ada.post("/ui/sign-out", headers={"origin": team.url})
    async with team.http(cookies=cookies) as copy:
        assert (await copy.get("/ui")).status_code == 401


async def test_revoking_the_token_signs_its_browser_out(browser_of_ada, team):
    await Tokens(team.services).revoke("ada", Caller("operator"))
    assert (await browser_of_ada.get("/ui")).status_code == 401


async def test_signing_in_leads_only_to_the_console_and_a_team_server_takes_no_code(team):
    async with team.http() as client:

        async def sign_in(wanted, **form):
            return await client.post("/ui/sign-in", params={"next": wanted}, data=form, headers={"origin": team.url})

        for wanted in ("//evil.example", "https://evil.example/ui/", "/ui/..//evil.example"):
            assert (await sign_in(wanted, token=await team.token())).headers["location"] == "/ui"
        refused = await sign_in("/ui", code="anything")
    assert (refused.status_code, "set-cookie" in refused.headers) == (401, False)


async def test_only_its_creator_and_admins_see_a_run_its_thread_and_its_spend(team, ada):
    reply = await ada("chat", prompt="A confidential plan")
    run, thread = reply["metadata"]["run_id"], reply["continuation_id"]
    own = [f"/runs/{run}", f"/ui/runs/{run}", f"/ui/runs/{run}/prompt", f"/ui/threads/{thread}"]
    lists = ["/runs", "/ui", "/ui/runs", "/ui?q=confidential"]
    async with team.http(await team.token("bob")) as bob, team.http(await team.token("root", ["admin"])) as root:
        assert [(await bob.get(path)).status_code for path in own] == [404] * 4
        assert (await bob.delete(f"/runs/{run}")).status_code == 404
        for path in own + lists:
            assert ["confidential plan" in (await who.get(path)).text for who in (bob, root)] == [False, True], path
        assert ["alpha" in (await who.get("/ui/usage")).text for who in (bob, root)] == [False, True]


async def test_the_form_keeps_a_token_holder_inside_the_roots_and_from_running_code(http, endpoint, tmp_path):
    (tmp_path / "outside.py").write_text("private = True", encoding="utf-8")
    form = {"task": "chat", "prompt": "Read", "files": str(tmp_path / "outside.py")}
    response = await http.post("/ui/new", data=form, follow_redirects=True)
    assert ("outside CONFER_ROOTS" in response.text, endpoint.requests) == (True, [])
    assert "Lint and test" not in (await http.get("/ui/new")).text
    for path, body in [("/tool/lint", {"payload": {}}), ("/run", {"task_type": "refactoring", "user_input": "Go"})]:
        assert "CONFER_REMOTE_EXECUTION" in (await http.post(path, json=body)).json()["content"]
    (tmp_path / "project/door").symlink_to(tmp_path / "unlisted")
    refused = await http.get("/memory", params={"project_id": "door"})
    assert (refused.status_code, "unlisted" in refused.text) == (403, False)


async def test_a_browser_is_shown_errors_as_pages(http):
    response = await http.get("/ui/runs/<b>", headers={"accept": "text/html"})
    assert (response.status_code, "no run &#39;&lt;b&gt;&#39;" in response.text) == (404, True)
