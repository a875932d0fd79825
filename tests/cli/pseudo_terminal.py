"""A command on a pseudo-terminal, to see what a person sees and type what they type."""

import asyncio
import os
import re
from contextlib import asynccontextmanager

import pytest

from tests.support.clients import SERVER


class Terminal:
    def __init__(self, process, master):
        self.process, self._master = process, master
        self._received, self._changed, self._closed = b"", asyncio.Event(), False

    @property
    def raw(self):
        return self._received.decode(errors="replace")

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self.raw)

    def receive(self):
        try:
            chunk = os.read(self._master, 65536)
        except OSError:
            chunk = b""
        if not chunk:
            self._closed = True
            asyncio.get_running_loop().remove_reader(self._master)
        self._received += chunk
        self._changed.set()

    async def _until(self, condition):
        async with asyncio.timeout(120):
            while not (condition() or self._closed):
                self._changed.clear()
                await self._changed.wait()

    async def shows(self, pattern):
        await self._until(lambda: re.search(pattern, self.text))
        assert re.search(pattern, self.text), self.text

    async def answer(self, question, line):
        await self.shows(question)
        os.write(self._master, f"{line}\n".encode())

    async def exit_code(self):
        await self._until(lambda: False)
        return await self.process.wait()


@asynccontextmanager
async def on_terminal(environment, arguments, cwd):
    master, slave = pytest.importorskip("pty").openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    process = await asyncio.create_subprocess_exec(
        *SERVER, *arguments, env=environment | {"COLUMNS": "100"}, cwd=cwd, start_new_session=True, **streams
    )
    os.close(slave)
    terminal, loop = Terminal(process, master), asyncio.get_running_loop()
    loop.add_reader(master, terminal.receive)
    try:
        yield terminal
    finally:
        loop.remove_reader(master)
        if process.returncode is None:
            process.kill()
        await process.wait()
        os.close(master)
