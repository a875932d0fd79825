import importlib
import pkgutil
import re
import subprocess

import pytest
import typer

from cli import commands
from tests.support.clients import ROOT, SERVER

pytestmark = pytest.mark.quick


async def test_help_and_the_manual_list_every_command(cli):
    app = typer.Typer()
    for module in pkgutil.iter_modules(commands.__path__, "cli.commands."):
        importlib.import_module(module.name).register(app)
    registered = set(typer.main.get_group(app).commands)
    index = (ROOT / "docs/cli.md").read_text(encoding="utf-8").partition("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \| .*\]\(([\w.-]*)", index, re.MULTILINE)

    assert set(re.findall(r"^│ ([a-z]+) ", (await cli("-h")).out, re.MULTILINE)) == registered
    assert {name for names, _ in rows for name in re.findall(r"\w+", names)} == registered
    assert [page for _, page in rows if not (ROOT / "docs" / page).exists()] == []
    assert {(await cli(name, "--help")).code for name in registered} == {0}


@pytest.mark.parametrize(
    ("arguments", "needed", "spared"),
    [
        (["--version"], "cli.app", {"conf.settings", "rich", "tools"}),
        (["--help"], "cli.app", {"conf.settings", "tools"}),
        ([], "protocol.mcp.stdio", {"cli", "typer"}),
    ],
)
async def test_a_start_imports_only_what_it_needs(environment, arguments, needed, spared):
    profiled = environment | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([*SERVER, *arguments], env=profiled, input="", capture_output=True, encoding="utf-8")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, needed in imported, spared & imported) == (0, True, set())


@pytest.mark.parametrize("arguments", [["usage", "--json", "--days", "x"], ["review", "--format", "json", "--stage"]])
async def test_a_mistyped_option_is_reported_as_json(cli, arguments):
    done = await cli(*arguments)
    assert (done.code, done.json["code"], "--" in done.json["content"]) == (2, "INVALID_INPUT", True)


async def test_json_counts_before_a_subcommand_too(cli):
    await cli("ask", "Hello")
    assert (await cli("threads", "--json", "show")).json["purpose"] == "Hello"


@pytest.mark.parametrize("arguments", [["threads"], ["threads", "--json"]])
async def test_a_closed_pipe_ends_a_command_quietly_and_not_as_findings(environment, arguments):
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*SERVER, *arguments], env=environment, **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


async def test_leaving_a_question_is_an_interruption(terminal):
    async with terminal("setup") as screen:
        await screen.answer("Number", "\x04")
        assert await screen.exit_code() == 130


async def test_no_color_leaves_a_terminal_without_colour(terminal):
    async with terminal("doctor", NO_COLOR="1") as screen:
        await screen.exit_code()
    assert "✓ store" in screen.text
    assert not re.search(r"\x1b\[(\d+;)*[39]\d", screen.raw)
