import codecs
import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli.install.clients import CLIENTS, Machine, find_client
from cli.install.config_file import ConfigFile
from conf.files import read_config_json, read_env_file
from tests.support.clients import ROOT, over_pipes

KEY = "sk-carried-0123456789abcdef"
posix = pytest.mark.skipif(sys.platform == "win32", reason="modes and links")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def only_added(before, after):
    remaining = iter(after)
    return all(byte in remaining for byte in before)


@pytest.fixture
def cursor(home):
    return home / ".cursor/mcp.json"


@pytest.mark.parametrize(
    ("system", "applications"),
    [("darwin", "Library/Application Support"), ("win32", "AppData/Roaming"), ("linux", ".config")],
)
def test_each_client_has_its_place_on_each_system(tmp_path, system, applications):
    machine = Machine({}, system, tmp_path)
    assert {client.name: client.config(machine).relative_to(tmp_path).as_posix() for client in CLIENTS} == {
        "claude-desktop": f"{applications}/Claude/claude_desktop_config.json",
        "claude-code": ".claude.json",
        "codex": ".codex/config.toml",
        "gemini": ".gemini/settings.json",
        "cursor": ".cursor/mcp.json",
        "vscode": f"{applications}/Code/User/mcp.json",
    }


def test_moved_folders_and_the_packaged_windows_build_are_found(tmp_path):
    packaged = tmp_path / "local/Packages/Claude_abc/LocalCache/Roaming/Claude"
    packaged.mkdir(parents=True)
    moved = {"LOCALAPPDATA": "local", "APPDATA": "roaming", "CODEX_HOME": "codex"}
    machine = Machine({name: str(tmp_path / folder) for name, folder in moved.items()}, "win32", tmp_path)
    assert find_client("Claude Desktop").config(machine).parent == packaged
    assert find_client("vs-code").config(machine) == tmp_path / "roaming/Code/User/mcp.json"
    assert find_client("codex").config(machine) == tmp_path / "codex/config.toml"


@pytest.mark.parametrize("client", CLIENTS, ids=lambda client: client.name)
async def test_installing_writes_an_absolute_command_and_repeating_changes_nothing(cli, environment, client):
    file = Path((await cli("install", client.name, "--json")).json["config"])
    written = file.read_text(encoding="utf-8")
    config = (tomllib if client.name == "codex" else json).loads(written)
    entry = config[{"codex": "mcp_servers", "vscode": "servers"}.get(client.name, "mcpServers")]["confer"]
    assert Path(entry["command"]).is_absolute()
    assert entry["env"]["CONFER_HOME"] == environment["CONFER_HOME"]
    assert "already has" in (await cli("install", client.name)).out
    assert file.read_text(encoding="utf-8") == written
    assert not list(file.parent.glob("*.bak"))


async def test_the_written_command_serves_from_another_folder(environment, tmp_path, cursor):
    # From a copy, so that this checkout's launcher, which would sync the test's own environment, is not chosen.
    copy = tmp_path / "a checkout"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "node_modules", "tests", "docs", "dist"))
    subprocess.run([sys.executable, copy / "server.py", "install", "cursor"], env=environment, check=True)
    entry = read_config_json(cursor)["mcpServers"]["confer"]
    async with over_pipes(entry["env"], command=[entry["command"], *entry["args"]], cwd=cursor.parent) as confer:
        assert str(copy) in (await confer("version"))["content"]


async def test_comments_and_layout_stay_byte_for_byte(cli, cursor):
    head = '// mine\r\n{\r\n\t"url": "http://a//b", /* } */\r\n\t"mcpServers": {\r\n\t\t"other": {"args": ["x",],}'
    tail = '\r\n\t},\r\n\t"é": 1.50,\r\n}'
    write(cursor, codecs.BOM_UTF8 + f"{head} // last{tail}".encode())
    await cli("install", "cursor")
    after = cursor.read_bytes()
    assert after.startswith(codecs.BOM_UTF8 + f'{head}, // last\r\n\t\t"confer": {{\r\n\t\t\t"command"'.encode())
    assert after.endswith(f"\r\n\t\t}}{tail}".encode())
    assert after.count(b"\n") == after.count(b"\r\n")


@pytest.mark.parametrize(
    "before",
    [
        *(b"", b" \n", b"// nothing yet", b"{}", b'{"a":1}', b'{"mcpServers":{ // none\n}}', b'{"a":"caf\xe9",}'),
        b'{"mcpServers": {"a": {}}, "mcpServers": {"b": {}}}',
        '{"mcpServers": {}}'.encode("utf-16"),
    ],
)
async def test_unusual_files_only_gain_the_entry(cli, cursor, before):
    write(cursor, before)
    assert (await cli("install", "cursor")).code == 0
    assert only_added(before, cursor.read_bytes())
    assert "command" in read_config_json(cursor)["mcpServers"]["confer"]


_WORDS = st.text('a"\\/*,{}é\n', max_size=5)
_VALUES = st.recursive(st.none() | _WORDS, lambda inner: st.lists(inner) | st.dictionaries(_WORDS, inner), max_leaves=6)


@given(
    others=st.dictionaries(_WORDS, _VALUES, max_size=3),
    indent=st.sampled_from([None, 0, 4, "\t"]),
    comma=st.sampled_from([",", ', /* "}, */', ", // it's {\n"]),
)
def test_any_json_keeps_every_byte(tmp_path_factory, others, indent, comma):
    before = json.dumps(others | {"mcpServers": others}, indent=indent, separators=(comma, ":")).encode()
    path = write(tmp_path_factory.getbasetemp() / "any.json", before)
    write(path, ConfigFile(find_client("cursor"), path).with_entry({"command": "c", "args": []}))
    assert only_added(before, path.read_bytes())
    assert read_config_json(path) == others | {"mcpServers": others | {"confer": {"command": "c", "args": []}}}


async def test_an_old_entry_gets_the_new_command_and_keeps_the_rest(cli, cursor):
    kept = f'// slow models\n"timeout": 5, "env": {{"OPENAI_API_KEY": "{KEY}"'
    write(cursor, f'{{"mcpServers": {{"confer": {{"command": "/gone", "args": ["old"], {kept}}}}}}}}}')
    assert "/gone does not exist" in (await cli("install")).out
    runs = [await cli("install", "cursor", *flags) for flags in (["--dry-run"], ["--json"])]
    after = cursor.read_text(encoding="utf-8")
    assert kept in after
    assert "/gone" not in after
    assert not any(KEY in run.out + run.err for run in runs)
    assert {c["client"]: c["state"] for c in (await cli("install", "--json")).json["clients"]}["cursor"] == "installed"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "before",
    [
        "# mine\nmodel   = 'o3' # why\n[mcp_servers.a]\ncommand='a'\n[tui]\nx=1\n[mcp_servers.b]\ncommand='b'",
        "mcp_servers = { a = { command = 'a' } } # inline\n",
        "[mcp_servers.confer] # old\ncommand = '' # note\ntool_timeout_sec = 999\n\n[tui]\nx = 1\n",
    ],
)
async def test_toml_keeps_comments_and_order(cli, home, before, newline):
    before = before.replace("\n", newline).encode()
    path = write(home / ".codex/config.toml", before)
    assert (await cli("install", "codex")).code == 0
    after = path.read_bytes()
    assert only_added(before.replace(b"''", b""), after)
    assert after.count(b"\n") == after.count(newline.encode())
    entry = tomllib.loads(after.decode())["mcp_servers"]["confer"]
    assert Path(entry["command"]).is_absolute()
    assert entry["tool_timeout_sec"] == (999 if b"999" in before else 300)
    assert entry["required"] is True


@pytest.mark.parametrize(
    ("client", "content", "said"),
    [
        ("cursor", f'{{\n"key": "{KEY}"\n"b": 1}}', "line 3"),
        ("cursor", "[]", "named entries"),
        ("cursor", '{"mcpServers": []}', "mcpServers should"),
        ("cursor", '{"mcpServers": {"confer": {"url": "http://team"}}}', "team server"),
        ("cursor", "[" * 100_000, "nested too deeply"),
        ("cursor", '{"mcpServers": {}}'.encode("utf-16")[:-1], "UTF-16"),
        ("codex", f'a = 1\nkey = "{KEY}', "TOML"),
    ],
    ids=range(7),
)
async def test_a_file_that_is_not_understood_is_left_alone(cli, tmp_path, client, content, said):
    path = write(tmp_path / "client" / "config", content)
    before = path.read_bytes()
    done = await cli("install", client, "--config", path)
    assert done.code == 3
    assert str(path) in done.err
    assert said in done.err
    assert KEY not in done.err
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


@posix
async def test_a_link_is_followed_and_the_backup_keeps_the_permissions(cli, home, cursor):
    real = write(home / "dotfiles/mcp.json", "{}")
    real.chmod(0o640)
    cursor.parent.mkdir()
    cursor.symlink_to(real)
    backup = Path((await cli("install", "cursor", "--json")).json["backup"])
    assert cursor.is_symlink()
    assert "confer" in read_config_json(real)["mcpServers"]
    assert backup.read_bytes() == b"{}"
    assert [file.stat().st_mode & 0o777 for file in (real, backup)] == [0o640, 0o640]
    write(real, "{ }")
    await cli("install", "cursor")
    assert sorted(file.read_bytes() for file in cursor.parent.glob("*.bak")) == [b"{ }", b"{}"]


async def test_a_folder_that_cannot_be_made_is_reported(cli, home):
    write(home / ".cursor", "a file")
    done = await cli("install", "cursor")
    assert done.code == 3
    assert "Cannot write" in done.err


async def test_an_unknown_client_gets_the_nearest_name(cli):
    done = await cli("install", "cursr")
    assert done.code == 2
    assert "Did you mean 'cursor'" in done.err


@pytest.fixture
def zen(home, cursor):
    folder = home / "zen-mcp-server"
    lines = "GEMINI_API_KEY=from-zens-file\nXAI_API_KEY=your_xai_api_key_here\nLOCALE=fr\nTZ=UTC\n"
    write(folder / ".env", f"{lines}CUSTOM_MODELS_CONFIG_PATH=conf/mine.json")
    variables = {"OPENAI_API_KEY": KEY, "LOCALE": "de", "PATH": "/bin", "DIAL_API_KEY": "${env:DIAL}"}
    entry = {"command": "python", "args": [str(folder / "server.py")], "env": variables}
    write(cursor, json.dumps({"mcpServers": {"second-opinion": entry}}))
    return folder


async def test_zens_settings_are_carried_over_without_being_shown(cli, zen, cursor, env_file):
    write(env_file, "GEMINI_API_KEY=my-own-key\n")
    done = await cli("install", "cursor", "--carry-over")
    assert read_env_file(env_file) == {
        "GEMINI_API_KEY": "my-own-key",
        "OPENAI_API_KEY": KEY,
        "LOCALE": "de",
        "CUSTOM_MODELS_CONFIG_PATH": str(zen / "conf/mine.json"),
    }
    assert "keeps its own GEMINI_API_KEY" in done.err
    assert KEY not in done.out + done.err
    assert list(read_config_json(cursor)["mcpServers"]) == ["second-opinion", "confer"]


async def test_zens_settings_stay_unless_the_user_agrees(cli, zen, env_file):
    assert "Add --carry-over" in (await cli("install", "cursor")).err
    write(zen / ".env", "MAX_CONVERSATION_TURNS=many")
    assert "were not copied" in (await cli("install", "cursor", "--carry-over")).err
    assert not env_file.exists()


async def test_a_dry_run_writes_nothing(cli, zen, cursor, env_file):
    before = cursor.read_bytes()
    report = (await cli("install", "cursor", "--dry-run", "--carry-over", "--json")).json
    assert report["changed"]
    assert "OPENAI_API_KEY" in report["carried_over"]
    assert [file.read_bytes() for file in cursor.parent.iterdir()] == [before]
    assert not env_file.exists()


async def test_a_terminal_is_offered_the_carry_over(terminal, zen, env_file):
    async with terminal("install", "cursor") as screen:
        await screen.answer(r"Copy them.*\[Y/n\]", "")
        assert await screen.exit_code() == 0
    assert read_env_file(env_file)["OPENAI_API_KEY"] == KEY
    assert KEY not in screen.raw


async def test_a_backup_with_keys_is_not_left_in_a_repository(cli, repo, env_file):
    before = json.dumps({"mcpServers": {"other": {"command": "other", "env": {"KEY": KEY}}}})
    repo.write(".git/info/exclude", ".mcp.json\n")
    config = repo.write(".mcp.json", before)

    backup = Path((await cli("install", "claude-code", "--config", config, "--json")).json["backup"])

    assert repo.git("status", "--porcelain") == ""
    assert (backup.parent, backup.read_text(encoding="utf-8")) == (env_file.parent / "backups", before)


async def test_the_way_through_a_proxy_is_carried_to_clients_that_drop_it(cli, home, cursor, tmp_path):
    shell = {
        "https_proxy": "http://127.0.0.1:9",
        "HTTP_PROXY": f"http://me:{KEY}@127.0.0.1:9",
        "SSL_CERT_FILE": "ca.pem",
    }
    write(home / ".codex/config.toml", "[mcp_servers.confer]\ncommand = 'old'\nenv_vars = ['MINE', 'NO_PROXY']\n")
    runs = {name: await cli("install", name, "--json", **shell) for name in ("cursor", "codex", "claude-code")}

    written = read_config_json(cursor)["mcpServers"]["confer"]["env"]
    assert (written["https_proxy"], written["SSL_CERT_FILE"]) == ("http://127.0.0.1:9", str(tmp_path / "ca.pem"))
    assert "confer setup HTTP_PROXY" in runs["cursor"].json["warnings"][0]
    forwarded = runs["codex"].json["entry"]["env_vars"]
    assert {"MINE", *shell} <= set(forwarded) and forwarded.count("NO_PROXY") == 1
    assert not shell.keys() & runs["claude-code"].json["entry"]["env"].keys()
    assert not any(KEY in run.out for run in runs.values())


async def test_zens_proxy_is_carried_over(cli, cursor, env_file):
    proxies = {"HTTPS_PROXY": "http://127.0.0.1:9", "no_proxy": "intranet"}
    write(cursor, json.dumps({"mcpServers": {"zen": {"command": "zen", "env": proxies | {"PATH": "/bin"}}}}))
    await cli("install", "cursor", "--carry-over")
    assert read_env_file(env_file) == proxies


async def test_the_codex_plugin_passes_on_the_same_proxy_variables_as_install(cli):
    installed = (await cli("install", "codex", "--dry-run", "--json")).json["entry"]
    plugin = read_config_json(ROOT / "plugin/codex.mcp.json")["mcpServers"]["confer"]
    assert "HTTPS_PROXY" in installed["env_vars"] and set(installed["env_vars"]) <= set(plugin["env_vars"])
