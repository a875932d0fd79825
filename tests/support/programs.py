"""Outside programs that tests start for themselves."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs sh, links, file modes or POSIX file names")


def unavailable(reason):
    """Skip visibly; in CI, where everything must be installed, fail."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def require(program):
    return shutil.which(program) or unavailable(f"{program} is not on PATH; .ci/run installs it")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def listening(command, port, timeout=60, **options):
    """Run a server until the block ends, entering once its port accepts connections."""
    process = subprocess.Popen(command, **{"stdout": subprocess.DEVNULL, "stdin": subprocess.DEVNULL, **options})
    try:
        deadline = time.monotonic() + timeout
        while not _accepts(port):
            assert process.poll() is None, f"{command[0]} exited with {process.returncode}"
            assert time.monotonic() < deadline, f"{command[0]} did not open port {port}"
            time.sleep(0.02)
        yield process
    finally:
        process.kill()
        process.wait()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def redis_server(folder, *options, port=None):
    """Yields the server's URL."""
    port = port or free_port()
    command = [require("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder), "--save", ""]
    with listening([*command, *options], port):
        yield f"redis://127.0.0.1:{port}"
