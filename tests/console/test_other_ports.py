"""A browser sends the console's cookie to every server on 127.0.0.1. That must let none of them in."""

import asyncio
import json
import re
from contextlib import asynccontextmanager

import httpx2
import pytest
from playwright.async_api import expect

from console.site import ACTIONS
from tests.console.test_browser import sign_in
from tests.support.team import team_process


@asynccontextmanager
async def other_server():
    """Yields its URL, and the headers of each request that it has received."""
    received = []

    async def serve(reader, writer):
        try:
            lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            received.append({name.lower(): value for name, value in (line.split(": ", 1) for line in lines[1:])})
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/html\r\ncontent-length: 5\r\n\r\nHello")
        except asyncio.IncompleteReadError:
            pass  # a browser opens spare connections
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", received


@pytest.fixture(params=["confer console", "team server"])
async def console(request, page, team, environment):
    """The URL of a console that `page` is signed in to."""
    if request.param == "team server":
        await sign_in(page, team)
        yield team.url
        return
    async with team_process(environment, "console", "--no-browser", "--json") as local:
        link = json.loads(await local.process.stdout.readuntil(b"}"))["url"]
        await page.goto(link)
        yield link.partition("/ui")[0]


async def test_what_another_port_receives_opens_nothing(console, page, endpoint):
    await expect(page.get_by_role("link", name="New run")).to_be_visible()
    async with other_server() as (url, received):
        await page.evaluate("url => { location.href = url }", f"{url}/ui")
        await expect(page.get_by_text("Hello")).to_be_visible()
        assert await page.evaluate("[localStorage.length, sessionStorage.length, document.cookie]") == [0, 0, ""]
    assert "confer_" in received[0]["cookie"]

    replayed = received[0] | {"host": console.removeprefix("http://"), "origin": console}
    async with httpx2.AsyncClient(base_url=console, headers=replayed, trust_env=False) as client:
        for action in ACTIONS:
            path = re.sub(r"\{.*?}", "x", action.path)
            for headers in ({}, {"x-confer-page-key": "none"}):
                form = {"task": "chat", "prompt": "Hello"} if action.method == "POST" else None
                response = await client.request(action.method, path, headers=headers | {"accept": "*/*"}, data=form)
                assert response.status_code == 401, path
        as_a_page = await client.get("/ui")
        await client.post("/ui/sign-out")
    assert (as_a_page.status_code, "Threads" in as_a_page.text, endpoint.requests) == (401, False, [])

    tab = await page.context.new_page()
    await tab.goto(f"{console}/ui/usage")
    await expect(tab).to_have_title("Usage · Confer")
    await tab.goto(f"{console}/runs")
    await expect(tab.locator("pre")).to_have_text("[]")


async def test_a_browser_that_lost_its_key_or_signed_out_is_asked_to_sign_in(page, team):
    await sign_in(page, team)
    await page.evaluate("localStorage.clear()")
    await page.goto(f"{team.url}/ui/usage", wait_until="commit")
    await page.get_by_label("Token").fill(await team.token())
    await page.keyboard.press("Enter")
    await expect(page).to_have_title("Usage · Confer")

    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_label("Token")).to_be_visible()
    assert len(await team.services.store.scan("console-session/")) == 1  # only the one whose key was lost


async def test_a_browser_without_scripts_gets_no_cookie(browser, team):
    async with await browser.new_context(java_script_enabled=False) as context:
        page = await context.new_page()
        await page.goto(f"{team.url}/ui")
        await page.get_by_label("Token").fill(await team.token())
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("needs JavaScript")
        assert await context.cookies() == []
