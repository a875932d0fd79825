"""Running another program so that nothing it starts outlives the call."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_DRAIN_SECONDS = 2
_MOST_BYTES = 32 * 1024 * 1024


@dataclass(frozen=True)
class Finished:
    """How a program ended, and what it wrote."""

    code: int
    stdout: bytes
    stderr: bytes
    timed_out: bool
    overflowed: bool  # it was ended for writing more than `most_bytes`


class _Output(asyncio.SubprocessProtocol):
    def __init__(self, most_bytes: int, on_stdout: Callable[[bytes], None] | None) -> None:
        self.written = {1: bytearray(), 2: bytearray()}
        self.overflowed = False
        self.over = asyncio.Event()  # it exited, or must be ended
        self.closed = asyncio.Event()
        self._room = most_bytes
        self._on_stdout = on_stdout

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        kept = data[: self._room]
        self._room -= len(kept)
        self.written[fd] += kept
        if fd == 1 and self._on_stdout:
            self._on_stdout(kept)
        if len(kept) < len(data):
            self.overflowed = True
            self.over.set()

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run_program(
    command: Sequence[str],
    *,
    environment: Mapping[str, str],
    folder: Path | None = None,
    stdin: bytes = b"",
    seconds: float,
    most_bytes: int = _MOST_BYTES,
    on_stdout: Callable[[bytes], None] | None = None,
) -> Finished:
    """Run a program without a shell, and end its process group afterwards, even if cancelled. Raises OSError."""
    transport, output = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Output(most_bytes, on_stdout),
        *command,
        env=dict(environment),
        cwd=folder,
        start_new_session=sys.platform != "win32",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    try:
        pipe = transport.get_pipe_transport(0)
        assert isinstance(pipe, asyncio.WriteTransport)
        pipe.write(stdin)
        pipe.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(output.over.wait(), seconds)
        timed_out = not output.over.is_set()
    finally:
        await _end_group(transport.get_pid())
        with suppress(TimeoutError):  # a daemon that left the group may hold the pipes open
            await asyncio.wait_for(output.closed.wait(), _DRAIN_SECONDS)
        transport.close()
    code = transport.get_returncode()
    stdout = bytes(output.written[1])
    stderr = bytes(output.written[2])
    return Finished(-1 if code is None else code, stdout, stderr, timed_out, output.overflowed)


async def _end_group(leader: int) -> None:
    if sys.platform == "win32":
        await asyncio.to_thread(subprocess.run, ["taskkill", "/T", "/F", "/PID", str(leader)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
