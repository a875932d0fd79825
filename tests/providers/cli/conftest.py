"""Scripted CLIs, alone with git on the server's PATH. Their events have the shapes that the real ones print."""

import asyncio
import json
import os
import sys
import tempfile
from types import SimpleNamespace

import pytest

from tests.providers.cli.real import RealClis
from tests.support.programs import require

_PROGRAM = """
import json, os, sys
here = sys.argv[0]
arguments, stdin = sys.argv[1:], sys.stdin.buffer.read().decode()
with open(here + ".runs", "a") as runs:
    print(json.dumps({"args": arguments, "stdin": stdin, "env": dict(os.environ), "cwd": os.getcwd()}), file=runs)
exec(open(here + ".script").read())
"""


def claude(text="Claude's answer.", *, is_error=False):
    usage = {"input_tokens": 60, "cache_creation_input_tokens": 10, "cache_read_input_tokens": 30, "output_tokens": 20}
    return [
        {"type": "system", "subtype": "init", "model": "claude-opus-5-6"},
        {"type": "assistant", "message": {"content": [{"type": "thinking", "thinking": "A private thought."}]}},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "Let me look."}]}},
        {"type": "result", "is_error": is_error, "result": text, "usage": usage, "total_cost_usd": 0.25},
    ]


def codex(text="Codex's answer."):
    return [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "error", "message": "Reconnecting... 1/5"},
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Let me look."}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
        {"type": "turn.completed", "usage": {"input_tokens": 100, "cached_input_tokens": 30, "output_tokens": 20}},
    ]


def gemini(text="Gemini's answer."):
    said = {"type": "message", "role": "assistant", "delta": True}
    return [
        {"type": "init", "model": "auto"},
        {"type": "message", "role": "user", "content": "The question."},
        said | {"content": "Let me look."},
        {"type": "tool_use", "tool_name": "read_file"},
        said | {"content": text[:5]},
        said | {"content": text[5:]},
        {"type": "result", "status": "success", "stats": {"input_tokens": 100, "output_tokens": 20, "cached": 30}},
    ]


class Clis:
    def __init__(self, folder, profiles):
        self.folder, self.profiles = folder, profiles

    def script(self, name, output=(), *, then=""):
        """Install a program that prints this text or these events, and then runs the Python in `then`."""
        text = output if isinstance(output, str) else "".join(json.dumps(event) + "\n" for event in output)
        program = self.folder / name
        python = self.folder / "python"  # a shebang cannot hold the spaces that the checkout's path may have
        if not python.exists():
            python.symlink_to(os.path.realpath(sys.executable))
        program.write_text(f"#!{python} -IS\n{_PROGRAM}", encoding="utf-8")
        program.chmod(0o755)
        script = f"print({text!a}, end='', flush=True)\n{then}"
        (self.folder / f"{name}.script").write_text(script, encoding="utf-8")

    def profile(self, name, folder=None, **keys):
        folder = folder or self.profiles
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps({"name": name} | keys), encoding="utf-8")

    def runs(self, name):
        file = self.folder / f"{name}.runs"
        lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
        return [SimpleNamespace(**json.loads(line)) for line in lines]

    def last(self, name):
        return self.runs(name)[-1]


@pytest.fixture(autouse=True)
def clis(environment, tmp_path):
    scripted = Clis(tmp_path / "bin", tmp_path / "home" / "confer" / "config" / "cli_clients")
    scripted.folder.mkdir()
    (scripted.folder / "git").symlink_to(require("git"))
    environment["PATH"] = str(scripted.folder)
    del environment["CLI_CLIENTS_CONFIG_PATH"]
    for events in (claude, codex, gemini):
        scripted.script(events.__name__, events())
    return scripted


@pytest.fixture
async def real(clis, endpoint, environment, tmp_path):
    environment["PATH"] = os.pathsep.join([str(clis.folder), "/usr/bin", "/bin"])
    with tempfile.TemporaryDirectory() as short:  # a socket's path may have only 107 bytes
        server = await asyncio.start_unix_server(endpoint.serve, f"{short}/model")
        yield RealClis(clis.folder, tmp_path / "home", endpoint, f"{short}/model")
        server.close()
