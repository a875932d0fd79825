"""The real Claude Code, Codex and Gemini CLI as Confer's MCP clients, with a scripted model that calls its tools."""

import asyncio
import json
import shlex
from contextlib import suppress

import pytest

from cli.install.clients import Machine, entry_for, find_client
from cli.install.config_file import ConfigFile
from conf.clients import client_limits
from conf.files import read_config_json
from conf.settings import load_settings
from foundation.pages import size_of
from tests.providers.cli.real import tool_calls
from tests.support.clients import SERVER
from tests.support.endpoint import Say

CLIENTS = {"claude": "claude-code", "codex": "codex", "gemini": "gemini-cli"}
ARGUMENTS = {
    "claude": "--print Review --allowedTools mcp__confer",
    "codex": "exec --dangerously-bypass-approvals-and-sandbox Review",
    "gemini": "--yolo --prompt Review",
}
LONG = "".join(f'Line {number} of a "long" answer, with a café in it.\n' for number in range(2500))


@pytest.fixture
def agent(real, clis, environment, repo):
    """`await agent(name)` runs that CLI in the project, with Confer's entry as `install` writes it."""
    shell = {name: environment[name] for name in ("PATH", "HOME", "CONFER_HOME", "CONFER_ENV_FILE")}
    stored = ("CUSTOM_API_URL", "CUSTOM_MODELS_CONFIG_PATH", "DEFAULT_MODEL", "CONFER_RETRIES")
    real.write("confer/config/.env", "".join(f"{name}={environment[name]}\n" for name in stored))
    gemini = read_config_json(real.home / ".gemini/settings.json")
    real.write(".gemini/settings.json", gemini | {"tools": {}})  # its command for finding tools is only a tripwire
    repo.write("app.py", "price = 1\n")
    repo.commit()
    repo.write("app.py", "price = 'THE-CHANGE'\n")

    async def run(name, **variables):
        client = find_client(CLIENTS[name])
        machine = Machine(shell, home=real.home)
        file = ConfigFile(client, client.config(machine))
        # Not this checkout's launcher, which would sync the test's own environment.
        entry = entry_for(client, machine, {}) | {"command": SERVER[0], "args": SERVER[1:]}
        file.path.write_bytes(file.with_entry(entry))
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            clis.folder / name,
            *shlex.split(ARGUMENTS[name]),
            env=shell | variables,
            cwd=repo.path,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
        out, err = await process.communicate(b"")
        assert process.returncode == 0, (out + err).decode()

    return run


def call(name, tool, **arguments):
    """A model's turn that calls one of Confer's tools, by the name that this client gives it."""
    if name == "codex":
        return tool_calls(name, [("exec", f"text(await tools.mcp__confer__{tool}({json.dumps(arguments)}))")])
    return tool_calls(name, [(f"mcp__confer__{tool}" if name == "claude" else f"mcp_confer_{tool}", arguments)])


def replies_in(value):
    """Each of Confer's replies that is whole in what a client sent to its model, however it was wrapped."""
    if isinstance(value, str):
        end = 0
        while (start := value.find('{"', end)) >= 0:
            end = start + 1
            with suppress(ValueError):
                inner, end = json.JSONDecoder().raw_decode(value, start)
                yield from replies_in(inner)
    elif isinstance(value, dict) and ("metadata" in value or "page" in value) and "status" in value:
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from replies_in(item)


@pytest.mark.parametrize("name", CLIENTS)
async def test_a_call_without_a_folder_arrives_and_full_pages_arrive_whole(agent, endpoint, bare_environment, name):
    def second_page(request):
        *_, first = replies_in(request.body)
        return call(name, "job", job_id=first["job_id"], page=2)

    endpoint.say({"summary": "Fine.", "findings": []}, LONG, Say(LONG, finish=None, drop=True), model="alpha")
    endpoint.say(call(name, "precommit"), call(name, "chat", prompt="At length"), second_page)
    endpoint.say(call(name, "chat", prompt="Break off"), second_page, "Done.")

    await agent(name, CLAUDE_CODE_MCP_STARTUP_WAIT_MS="60000")  # as docs/clients.md advises for `claude --print`

    assert "precommit" in json.dumps(endpoint.requests[0].body)  # the tools were there from the start
    assert "THE-CHANGE" in next(request for request in endpoint.requests if request.model == "alpha").text
    # Gemini CLI shows an error twice.
    review, first, second, _, failed = {json.dumps(reply): reply for reply in replies_in(endpoint.last.body)}.values()
    assert (review["content"], failed["status"]) == ("Fine.", "error")
    assert LONG.startswith(first["content"] + second["content"])
    assert LONG.startswith(failed["partial"][0]["content"])
    limits = client_limits(CLIENTS[name], load_settings(bare_environment), is_remote=False)
    assert all(size_of(page) > 0.9 * limits.page_for(page) for page in (second, failed))


async def test_codex_passes_the_users_proxy_on_to_confer(agent, clis, endpoint):
    clis.script("own", then="print(os.environ['https_proxy'])")
    clis.profile("own")
    endpoint.say(call("codex", "chat", prompt="Which proxy?", model="cli/own"), "Done.")
    await agent("codex", https_proxy="http://127.0.0.1:1")
    assert [reply["content"] for reply in replies_in(endpoint.last.body)] == ["http://127.0.0.1:1"]
