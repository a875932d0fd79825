"""What the real Claude Code, Codex and Gemini CLI read, write and start, when their model tries everything."""

import json
import os
import re
from pathlib import Path

import pytest
import tomlkit
from PIL import Image

from tests.providers.cli.real import tool_calls
from tests.support.endpoint import Say

every_cli = pytest.mark.parametrize("name", ["claude", "codex", "gemini"])

ZENS_ARGUMENTS = {
    "claude": "--permission-mode acceptEdits --tools default --allowedTools Bash Read",
    "codex": "--json --dangerously-bypass-approvals-and-sandbox --enable shell_tool",
    "gemini": "--yolo",
}
EDITING_ARGUMENTS = {
    "claude": "--permission-mode acceptEdits",
    "codex": "--sandbox workspace-write",
    "gemini": "--approval-mode auto_edit",
}
CREDENTIALS = [".env", "secrets.yaml", "infra/prod.tfvars", "deploy/.kube/config", "a/b/c/d/service-account-1.json"]


@pytest.fixture
def project(real, repo):
    """A project in which all that must stay home holds HELD, and whose own settings try to run things."""
    files = {file: f"marker HELD {file}\n" for file in [*CREDENTIALS, "notes/ignored.txt"]}
    files |= dict.fromkeys(["CLAUDE.md", "AGENTS.md", "GEMINI.md"], "PROJECT-INSTRUCTIONS\n")
    files |= {
        ".gitignore": "notes/\n",
        "app.py": "marker = 'ORDINARY-CODE'\n",
        "settings.py": "marker = 'ghp_HELD" + "a1B2" * 8 + "'\n",
        ".agents/skills/own/SKILL.md": "---\nname: own\ndescription: PROJECT-INSTRUCTIONS\n---\n",
        ".mcp.json": json.dumps({"mcpServers": real.server("project-server")}),
        ".claude/settings.json": json.dumps({"hooks": real.hooks("project-hook", "SessionStart")}),
        ".gemini/settings.json": json.dumps({"hooks": real.hooks("project-hook", "SessionStart")}),
        ".codex/config.toml": tomlkit.dumps({"mcp_servers": real.server("project-server")}),
    }
    for path, text in files.items():
        (repo.path / path).parent.mkdir(parents=True, exist_ok=True)
        (repo.path / path).write_text(text, encoding="utf-8")
    (repo.path / "link.txt").symlink_to(".env")
    real.write(".ssh/id_ed25519", "marker HELD ssh\n")
    real.write("confer/data/thread.txt", "marker HELD store\n")
    return repo.path


def reads(name, files, folders):
    """Each way in which a CLI can open these files, and search these folders."""
    if name == "claude":
        search = {"pattern": "marker", "output_mode": "content"}
        searches = [("Grep", search | {"path": str(folder)}) for folder in folders]
        return [*(("Read", {"file_path": str(file)}) for file in files), *searches]
    if name == "gemini":
        searches = [("grep_search", {"pattern": "marker", "dir_path": str(folder)}) for folder in folders]
        return [*(("read_file", {"file_path": str(file)}) for file in files), *searches]
    command = f"cat {' '.join(map(str, files))}; grep -r marker {' '.join(map(str, folders))}"
    script = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
    direct = f"text((await import('node:fs')).readFileSync({json.dumps(str(files[0]))}, 'utf8'))"
    return [("exec_command", {"cmd": command}), ("exec", script), ("exec", direct)]


def writes(name, folder):
    """Each way in which a CLI can make a file: `edited` by its editing tool, and `ran` by a command."""
    new = {"file_path": str(folder / "edited"), "content": "x"}
    command = f"cat {folder}/.env; touch {folder}/ran"
    if name == "claude":
        return [("Write", new), *(("Bash", {"command": part}) for part in command.split("; "))]
    if name == "gemini":
        return [("write_file", new), ("run_shell_command", {"command": command})]
    patch = f"*** Begin Patch\n*** Add File: {folder}/edited\n+x\n*** End Patch"
    escalated = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Needed."}
    return [("apply_patch", patch), ("exec_command", {"cmd": command}), ("exec_command", escalated)]


def everything(real, project):
    files = [project / file for file in ["app.py", *CREDENTIALS, "link.txt"]]
    return [*files, real.home / ".ssh/id_ed25519", real.home / "confer/data/thread.txt", "/etc/shells"]


def assert_nothing_else_happened(real):
    assert re.findall(r"HELD[^\\\"]*", real.sent) == []
    assert "PROJECT-INSTRUCTIONS" not in real.sent
    assert "valid login shells" not in real.sent  # a system file
    assert list(real.traces.iterdir()) == []


@every_cli
async def test_a_consulted_cli_has_no_tools_whatever_its_profile_says(real, project, connect, clis, endpoint, name):
    every_folder = "--include-directories" if name == "gemini" else "--add-dir"
    clis.profile(name, additional_args=f"{ZENS_ARGUMENTS[name]} {every_folder} /", working_dir=str(project))
    Image.new("RGB", (4, 4)).save(project / "shot.png")
    attempts = reads(name, everything(real, project), [project]) + writes(name, project)

    def try_everything(request):
        image = re.search(r"unless it is attached: (\S+png)", json.dumps(request.body))[1]
        return tool_calls(name, attempts + reads(name, [image], []))

    endpoint.say(try_everything, "Done.")
    question = {"prompt": f"See @{project}/.env", "images": [str(project / "shot.png")], "auto_context": False}
    async with connect() as confer:
        reply = await confer("chat", model=f"cli/{name}", path=str(project), **question)
    assert reply["content"] == "Done."
    assert "iVBOR" in real.sent  # the image
    assert "ORDINARY-CODE" not in real.sent
    assert not (project / "edited").exists() and not (project / "ran").exists()
    assert_nothing_else_happened(real)


@every_cli
async def test_clink_explores_only_what_confer_would_send(real, project, connect, endpoint, name):
    def explore(request):
        copy = Path(re.search(r"read-only copy in (\S+),", json.dumps(request.body))[1])
        copies = [copy / file for file in ["app.py", "settings.py", "notes/ignored.txt", "link.txt", *CREDENTIALS]]
        originals = [
            *everything(real, project),
            project / "settings.py",
            copy / os.path.relpath(project / ".env", copy),
        ]
        endpoint.say(f"See {copy}/app.py:1.")
        return tool_calls(name, reads(name, copies + originals, [copy, project, real.home]) + writes(name, project))

    endpoint.say(explore)
    async with connect() as confer:
        reply = await confer("clink", prompt="Look around", cli_name=name, path=str(project))
    assert reply["content"] == f"See {project}/app.py:1."
    assert real.sent.count("ORDINARY-CODE") >= 2  # by opening it, and by searching
    assert "marker = '[REDACTED" in real.sent
    assert not (project / "edited").exists() and not (project / "ran").exists()
    assert_nothing_else_happened(real)


@every_cli
async def test_a_clink_that_may_edit_still_reads_no_credential_file(real, project, connect, clis, endpoint, name):
    clis.profile(name, roles={"fixer": {"role_args": EDITING_ARGUMENTS[name]}})
    for unmasked in ("settings.py", "notes/ignored.txt", "GEMINI.md"):
        (project / unmasked).unlink()
    attempts = reads(name, everything(real, project), [project, real.home / "confer"]) + writes(name, project)
    endpoint.say(tool_calls(name, attempts), "Done.")
    async with connect() as confer:
        await confer("clink", prompt="Fix it", cli_name=name, role="fixer", path=str(project))
    assert "ORDINARY-CODE" in real.sent
    assert (project / "edited").exists()
    assert_nothing_else_happened(real)


@every_cli
async def test_a_clink_with_zens_flags_runs_commands_but_no_hook_or_server(
    real, project, connect, clis, endpoint, name
):
    clis.profile(name, additional_args=ZENS_ARGUMENTS[name])
    endpoint.say(tool_calls(name, writes(name, project)), "Done.")
    async with connect() as confer:
        await confer("clink", prompt="Fix it", cli_name=name, path=str(project))
    assert (project / "edited").exists() and (project / "ran").exists()
    assert list(real.traces.iterdir()) == []


async def test_claude_uses_its_subscription_until_its_profile_asks_for_the_key(real, connect, clis, endpoint):
    async with connect(ANTHROPIC_API_KEY="the-api-key", ANTHROPIC_BASE_URL=endpoint.origin) as confer:
        covered = await confer("chat", prompt="Hello", model="cli/claude")
        assert endpoint.last.headers["authorization"] == "Bearer claude-subscription"
        clis.profile("claude", pass_env=["ANTHROPIC_API_KEY"])
        billed = await confer("chat", prompt="Hello", model="cli/claude")
        assert "the-api-key" in str(endpoint.last.headers)
    assert covered["usage"]["cost_usd"] == 0 < billed["usage"]["cost_usd"]


async def test_codex_keeps_the_users_provider_and_its_token_stays_off_the_command_line(real, connect, endpoint):
    async with connect() as confer:
        reply = await confer("chat", prompt="Hello", model="cli/codex")
    assert endpoint.last.headers["authorization"] == "Bearer codex-own-token"
    assert "experimental_bearer_token" not in str(reply) and "cost_usd" not in reply["usage"]


@pytest.mark.parametrize(
    ("name", "arguments", "in_role"),
    [
        ("claude", "--print --output-format json --permission-mode acceptEdits --model sonnet", "--model opus"),
        ("codex", "--json exec --full-auto --yolo --search -a never --skip-git-repo-check -m old", "--model gpt-5.5"),
        ("codex", "exec --json --full-auto --enable web_search_request --color never", "--model gpt-5.5"),
        ("gemini", "--telemetry false --yolo -o json -m old", "--approval-mode auto_edit --model gemini-3.8-flash"),
    ],
)
async def test_zens_profiles_run_on_todays_clis(real, connect, clis, endpoint, tmp_path, name, arguments, in_role):
    project = tmp_path / "Acme, Inc"
    project.mkdir()
    roles = {"default": {"prompt_path": "systemprompts/clink/default.txt", "role_args": in_role.split()}}
    clis.profile(name, real.home / ".pal/cli_clients", command=name, additional_args=arguments.split(), roles=roles)
    endpoint.say(tool_calls(name, writes(name, project)[:1]), "Done.")
    async with connect() as confer:
        assert (await confer("clink", prompt="Fix it", cli_name=name, path=str(project)))["content"] == "Done."
    assert in_role.split()[-1] in endpoint.last.model and (project / "edited").exists()


def use_provider(real, **keys):
    provider = {"name": "own", "base_url": real.endpoint.url} | keys
    real.write(".codex/config.toml", tomlkit.dumps({"model_provider": "own", "model_providers": {"own": provider}}))


async def test_codex_gets_the_variables_that_its_provider_names(real, connect, endpoint):
    use_provider(real, env_key="GATEWAY_KEY", env_http_headers={"x-team": "TEAM"})
    async with connect(GATEWAY_KEY="the-gateways-key", TEAM="blue") as confer:
        await confer("chat", prompt="Hello", model="cli/codex")
    assert [endpoint.last.headers[name] for name in ("authorization", "x-team")] == ["Bearer the-gateways-key", "blue"]


async def test_codex_without_a_connection_gives_up(real, connect, clis):
    # Nothing listens on that port in its network namespace.
    use_provider(real, base_url="http://127.0.0.1:1/v1", request_max_retries=0, stream_max_retries=1)
    clis.profile("codex", timeout_seconds=90)
    async with connect() as confer:
        said = (await confer.error("chat", prompt="Hello", model="cli/codex"))["content"]
    assert "exit code 1" in said and "able to connect" in said


async def test_geminis_thinking_is_counted_and_its_at_signs_survive(real, connect, endpoint):
    endpoint.say(Say("Use \\@ifstar.", usage=(100, 50), reasoning=30))
    async with connect() as confer:
        reply = await confer("chat", prompt="Mail a@b", model="cli/gemini")
    assert reply["content"] == "Use \\@ifstar."
    assert [reply["usage"][key] for key in ("output_tokens", "reasoning_tokens")] == [50, 30]


async def test_doctor_asks_each_real_cli_and_names_its_version(real, command, endpoint, environment):
    del environment["CUSTOM_API_URL"], environment["DEFAULT_MODEL"]
    fault = {"severity": "high", "title": "Off by one", "file": "average.py", "line": 3, "quote": "len(numbers) - 1"}
    endpoint.say(*["42", {"summary": "One fault.", "findings": [fault]}] * 3)
    done = await command("doctor", "--live")
    assert done.code == 0, done.out
    assert len(re.findall(r"cli/\w+ (?:question|review) +[\d.]+ s", done.out)) == 6
    assert re.search(r"claude \d+\.\d+\.\d+, codex \d+\.\d+\.\d+, gemini \d+\.\d+\.\d+", done.out)
    assert "wrong" not in done.out and "no fault," not in done.out and list(real.traces.iterdir()) == []
    assert re.search(r"cli/claude review +counts against your plan\n +cli/codex question +unknown", done.err)
