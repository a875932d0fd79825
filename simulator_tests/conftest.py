import asyncio
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile

import pytest

from conf.files import read_config_json
from tests.providers.cli.real import RealClis
from tests.support.clients import ROOT, Finished
from tests.support.repository import Repository


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    copy = Repository(tmp_path_factory.mktemp("a checkout"))
    listed = subprocess.run(
        ["git", "ls-files", "-coz", "--exclude-standard"], cwd=ROOT, capture_output=True, check=True
    )
    for name in listed.stdout.decode().split("\0"):
        if (ROOT / name).is_file():
            (copy.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy.path / name)
    copy.commit()
    return copy.path


@pytest.fixture
async def real(endpoint, environment, tmp_path):
    """The real claude, codex and gemini on PATH. They, and all that they start, can reach only the endpoint."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("claude", "codex", "gemini"):
        (folder / name).touch(0o755)
    environment["PATH"] = os.pathsep.join([str(folder), environment["PATH"]])
    with tempfile.TemporaryDirectory() as short:  # a socket's path may have only 107 bytes
        server = await asyncio.start_unix_server(endpoint.serve, f"{short}/model")
        clis = RealClis(folder, tmp_path / "home", endpoint, f"{short}/model")
        gemini = read_config_json(clis.home / ".gemini/settings.json")
        clis.write(".gemini/settings.json", gemini | {"tools": {}})  # its command for finding tools is only a tripwire
        yield clis
        server.close()


@pytest.fixture
def shell(environment, repo):
    """`await shell(line, VARIABLE="value")`: what the user types in their project."""

    async def run(line, **variables):
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_shell(
            line, env=environment | variables, cwd=repo.path, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
        )
        out, err = await process.communicate()
        return Finished(process.returncode, out.decode(), err.decode())

    return run


@pytest.fixture
def uv_calls(checkout, environment, tmp_path):
    """A stand-in for uv that is noisy, and lends the test environment's packages instead of fetching them.

    With HOLD set, it installs only once that named pipe has been written to.
    """
    shutil.rmtree(checkout / ".venv", ignore_errors=True)
    tools, calls = tmp_path / "bin", tmp_path / "calls"
    tools.mkdir()
    site = f'$(dirname "$6")/../lib/python{sysconfig.get_python_version()}/site-packages'  # $6 is the Python
    (tools / "uv").write_text(
        f"#!/bin/sh\necho noise\necho $* >> '{calls}'\n"
        f"[ $1 = venv ] && exec '{sys.executable}' -m venv --without-pip \"$5\"\n"
        "[ ! -e uv.toml ] || exit 1\n"  # a project's own, which could name any package index
        '[ -z "$HOLD" ] || cat "$HOLD"\n'
        f"echo '{sysconfig.get_path('purelib')}' > \"{site}/lent.pth\"\n",
        encoding="utf-8",
    )
    (tools / "uv").chmod(0o755)
    environment["PATH"] = f"{tools}{os.pathsep}{environment['PATH']}"
    return lambda: [line.split() for line in calls.read_text(encoding="utf-8").splitlines()]
