"""Standard input and output on the event loop.

The SDK's own transport hops to a thread three times a call, which adds 13% to the CPU time of a chat.
"""

import asyncio
import os
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any


class _ReplyWriter(asyncio.Protocol):
    """Stands in for the SDK's output file.

    Unsent replies wait in the transport; there are never more of them than the client asked for.
    """

    transport: Any

    def __init__(self) -> None:
        self.closed = asyncio.Event()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    async def write(self, text: str) -> None:
        if not self.transport.is_closing():
            self.transport.write(text.encode())

    async def flush(self) -> None:
        """The transport sends as soon as it can."""


async def _lines(reader: asyncio.StreamReader) -> AsyncIterator[str]:
    with suppress(ConnectionError):
        async for line in reader:
            yield line.decode(errors="replace")


def _are_private_pipes() -> bool:
    """Whether stdin and stdout are pipes of their own.

    Making a terminal, or a pipe that stderr shares, non-blocking would trouble its other users.
    """
    try:
        streams = [os.fstat(descriptor) for descriptor in (0, 1, 2)]
    except OSError:
        return False
    piped = all(stat.S_ISFIFO(stream.st_mode) or stat.S_ISSOCK(stream.st_mode) for stream in streams[:2])
    return sys.platform != "win32" and piped and len({(stream.st_dev, stream.st_ino) for stream in streams}) == 3


@asynccontextmanager
async def standard_pipes() -> AsyncIterator[dict[str, Any]]:
    """Arguments for the SDK's `stdio_server`; none where it must do the job itself."""
    if not _are_private_pipes():
        yield {}
        return
    incoming = os.fdopen(os.dup(0), "rb", 0)
    outgoing = os.fdopen(os.dup(1), "wb", 0)
    # As the SDK does: nothing else, child processes included, may read from the wire or write to it.
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader(limit=sys.maxsize // 4)
    reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), incoming)
    writing, output = await loop.connect_write_pipe(_ReplyWriter, outgoing)
    output.transport = writing
    try:
        yield {"stdin": _lines(reader), "stdout": output}
    finally:
        reading.close()
        writing.close()
        await output.closed.wait()
