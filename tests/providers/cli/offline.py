"""Runs a program in a network namespace of its own, where one port leads to a Unix socket and nothing else exists.

Usage, inside `bwrap --unshare-net`: offline.py PORT SOCKET PROGRAM [ARGUMENT...]
"""

import asyncio
import sys
from contextlib import suppress


async def pour(source, sink):
    with suppress(ConnectionError, asyncio.CancelledError):
        while data := await source.read(65536):
            sink.write(data)
            await sink.drain()
    sink.close()


async def main(port, socket, *command):
    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_unix_connection(socket)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

    await asyncio.start_server(relay, "127.0.0.1", int(port))
    program = await asyncio.create_subprocess_exec(*command)
    return await program.wait()


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*sys.argv[1:])))
