"""Other people's idea of a correct MCP server: the conformance suite, the Inspector and the TypeScript clients."""

import asyncio
import json
import re

import pytest

from tests.support.clients import ROOT, SERVER
from tests.support.programs import require, unavailable
from tests.support.team import team_server, token_proxy

# Every other check must pass. These call for the suite's own tools, prompts and resources, or for an optional
# capability that Confer does not declare (logging).
EXCUSED = re.compile(
    r"tools-call-|prompts-get-|resources-(read|templates-read|subscribe|unsubscribe)|elicitation-|json-schema-2020-12"
    r"|input-required-result-(?!unsupported-methods)|http-custom-header-|server-sse-polling|logging-set-level"
    r"|server-stateless.*(undeclared|missing)-capability"
    r"|server-stateless.*(no-independent-requests-on-stream|no-log-without-loglevel)"
)


async def node(script, *arguments, environment, codes=(0,)):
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
    assert process.returncode in codes, out.decode() + err.decode()
    return out.decode()


@pytest.fixture
async def url(environment):
    async with (
        team_server(environment | {"CONFER_TOOLSETS": "all"}) as team,
        token_proxy(team, await team.token()) as proxy,
    ):
        yield proxy


@pytest.mark.parametrize(
    ("package", "options", "held"),
    [("@modelcontextprotocol/conformance", [], 10), ("conformance-modern", ["--spec-version", "2026-07-28"], 60)],
    ids=["legacy", "modern"],
)
async def test_every_conformance_check_that_needs_no_fixture_passes(environment, url, tmp_path, package, options, held):
    arguments = ("server", "--url", url, "--suite", "all", *options, "--output-dir", tmp_path / "results")

    await node(f"node_modules/{package}/dist/index.js", *arguments, environment=environment, codes=(0, 1))

    checks = [
        check
        for file in tmp_path.glob("results/*/checks.json")
        for check in json.loads(file.read_text(encoding="utf-8"))
        if not EXCUSED.match(f"{file.parent.name.removeprefix('server-')} {check['id']}")
    ]
    assert [check for check in checks if check["status"] == "FAILURE"] == []
    assert [check["status"] for check in checks].count("SUCCESS") >= held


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
