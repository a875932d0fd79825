"""Other people's idea of a correct MCP server: the conformance suite, the Inspector and the TypeScript clients."""

import asyncio
import json

import pytest

from tests.support.clients import ROOT, SERVER
from tests.support.programs import require, unavailable
from tests.support.team import team_server, token_proxy

BOTH_ERAS = ["tools-list", "resources-list", "prompts-list", "server-sse-multiple-streams", "dns-rebinding-protection"]
LEGACY = [*BOTH_ERAS, "server-initialize", "ping", "completion-complete"]
MODERN = [*BOTH_ERAS, "http-header-validation", "completion-complete", "sep-2164-resource-not-found"]


async def node(script, *arguments, environment):
    if not (ROOT / "node_modules").exists():
        unavailable("The outside checkers are missing; run npm ci")
    process = await asyncio.create_subprocess_exec(
        require("node"),
        ROOT / script,
        *arguments,
        env=environment,
        cwd=environment["HOME"],
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    out, err = await process.communicate()
    assert process.returncode == 0, out.decode() + err.decode()
    return out.decode()


@pytest.fixture
async def url(environment):
    async with (
        team_server(environment | {"CONFER_TOOLSETS": "all"}) as team,
        token_proxy(team, await team.token()) as proxy,
    ):
        yield proxy


@pytest.mark.parametrize("scenario", LEGACY)
async def test_legacy_conformance(environment, url, scenario):
    suite = "node_modules/@modelcontextprotocol/conformance/dist/index.js"

    assert " 0 failed" in await node(suite, "server", "--url", url, "--scenario", scenario, environment=environment)


@pytest.mark.parametrize("scenario", MODERN)
async def test_modern_conformance(environment, url, scenario):
    arguments = ("server", "--url", url, "--scenario", scenario, "--spec-version", "2026-07-28")

    assert " 0 failed" in await node(
        "node_modules/conformance-modern/dist/index.js", *arguments, environment=environment
    )


@pytest.mark.parametrize("era", ["legacy", "modern"])
async def test_the_inspector_accepts_every_schema_in_strict_mode(environment, url, era):
    arguments = ("--cli", url, "--protocol-era", era, "--method", "tools/list", "--strict", "--format", "json")

    listed = json.loads(await node("node_modules/.bin/mcp-inspector", *arguments, environment=environment))

    assert {"chat", "create_session", "set_memory", "check"} <= {tool["name"] for tool in listed["result"]["tools"]}
    assert not listed.get("schemaFindings")


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("era", ["legacy", "modern"])
async def test_the_typescript_clients_hold_a_conversation(environment, endpoint, url, era, transport):
    target = [url] if transport == "http" else SERVER

    replies = json.loads(await node("simulator_tests/client.mjs", era, *target, environment=environment))

    assert [reply["content"] for reply in replies] == ["A scripted answer."] * 2
    assert [text for _, text in endpoint.last.messages[1:]] == ["First", "A scripted answer.", "Second"]
