"""CLIs that the server's PATH lacks, as it does under a desktop client."""

import json
import os

import pytest


def install_with_npm(folder, answer, *, has_node=True):
    """A `codex` that, like npm's, asks PATH for `node`; and a `node` that answers in its place."""
    folder.mkdir(parents=True)
    programs = {"codex": "#!/usr/bin/env node\n"} | ({"node": f"#!/bin/sh\necho {answer}\n"} if has_node else {})
    for name, text in programs.items():
        (folder / name).write_text(text, encoding="utf-8")
        (folder / name).chmod(0o755)


@pytest.fixture(autouse=True)
def _bare_path(clis):
    (clis.folder / "codex").unlink()


async def answer(confer):
    return (await confer("chat", prompt="Hello", model="cli/codex"))["content"]


async def test_under_nvm_the_default_version_is_used_or_else_the_newest(confer, clis, tmp_path):
    clis.script("node", "The system's old Node.")
    nvm = tmp_path / "home/.nvm"
    for version in ("v9.11.2", "v20.1.0", "v22.19.0"):
        install_with_npm(nvm / "versions/node" / version / "bin", version)
    assert "cli/codex" in (await confer("listmodels"))["content"]
    assert await answer(confer) == "v22.19.0"
    (nvm / "alias").mkdir()
    (nvm / "alias/default").write_text("20\n", encoding="utf-8")
    assert await answer(confer) == "v20.1.0"


async def test_node_may_lie_elsewhere_than_the_cli(confer, tmp_path):
    install_with_npm(tmp_path / "home/.npm-global/bin", "", has_node=False)
    install_with_npm(tmp_path / "home/.local/share/fnm/node-versions/v22.1.0/installation/bin", "fnm")
    assert await answer(confer) == "fnm"


async def test_install_records_any_other_place(command, connect, environment, tmp_path):
    install_with_npm(tmp_path / "brew/bin", "brewed")
    bare = environment["PATH"]
    environment["PATH"] = os.pathsep.join([str(tmp_path / "brew/bin"), bare])
    entry = json.loads((await command("install", "claude-desktop", "--json")).out)["entry"]
    async with connect(PATH=bare, **entry["env"]) as confer:
        assert await answer(confer) == "brewed"
