import shutil
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from playwright.async_api import async_playwright

from tests.support.programs import require
from tests.support.team import team_server

# Playwright already turns off background networking, updates and sync; no name resolves besides.
OFFLINE = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture
async def team(environment, repo):
    variables = {"CONFER_ROOTS": str(repo), "CONFER_TOOLSETS": "all", "CONFER_DRAIN_SECONDS": "0"}
    async with team_server(environment | variables) as running:
        yield running


@pytest.fixture
async def quality_team(environment, repo):
    """A server that may run code."""
    variables = {"CONFER_ROOTS": str(repo), "CONFER_TOOLSETS": "all", "CONFER_REMOTE_EXECUTION": "true"}
    variables |= {"CONFER_ALLOW_UNSANDBOXED": "true", "PATH": f"{Path(sys.executable).parent}:{environment['PATH']}"}
    async with team_server(environment | variables) as running:
        yield running


@pytest.fixture
async def ada(team):
    async with team.connect() as confer:
        yield confer


@pytest.fixture
async def http(team):
    async with team.http(await team.token()) as client:
        yield client


@asynccontextmanager
async def chromium():
    program = shutil.which("chromium-browser") or shutil.which("google-chrome") or require("chromium")
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture(scope="module")
async def browser(anyio_backend):
    async with chromium() as running:
        yield running


@pytest.fixture
async def page(browser):
    """Fails the test on a script error, or on anything that the content security policy had to block."""
    context, faults = await browser.new_context(), []
    page = await context.new_page()
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield page
    await context.close()
    assert faults == []
