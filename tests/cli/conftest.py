"""The command line inside this process, which spares each test a second of imports; and on a real terminal."""

import asyncio
import logging
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from cli.app import run
from tests.cli.pseudo_terminal import on_terminal
from tests.support.clients import Finished


@pytest.fixture
def home(environment):
    return Path(environment["HOME"])


@pytest.fixture
def env_file(environment):
    return Path(environment["CONFER_HOME"]) / "config" / ".env"


@pytest.fixture
def cli(environment, tmp_path, monkeypatch, capsys):
    """Like `command`; keyword arguments in capitals are variables, and None unsets one."""

    def exit_code():
        with pytest.raises(SystemExit) as ended:
            run()
        return ended.value.code

    async def invoke(*arguments, stdin=b"", cwd=tmp_path, **variables):
        (piped := tmp_path / "home" / "stdin").write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        with monkeypatch.context() as process, piped.open(encoding="utf-8") as source:
            for name in list(os.environ):
                process.delenv(name)
            for name, value in (environment | variables).items():
                if value is not None:
                    process.setenv(name, str(value))
            process.chdir(cwd)
            process.setattr(sys, "argv", ["confer", *map(str, arguments)])
            process.setattr(sys, "stdin", source)
            code = await asyncio.to_thread(exit_code)
        logging.basicConfig(handlers=[logging.NullHandler()], force=True)  # closes the command's log
        return Finished(code, *capsys.readouterr())

    return invoke


@pytest.fixture
def terminal(environment, tmp_path):
    @asynccontextmanager
    async def start(*arguments, cwd=tmp_path, **variables):
        async with on_terminal(environment | {"TERM": "xterm-256color"} | variables, arguments, cwd) as running:
            yield running

    return start
