"""A small real model on loopback, through llama.cpp."""

import http.client
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Final

from foundation.errors import ConfigError

NAME: Final = "smollm2"
SOURCE: Final = "HuggingFaceTB/SmolLM2-135M-Instruct"
_CONVERTER_NEEDS = ("gguf==0.19.0", "numpy>=2,<3", "huggingface-hub>=1,<3")
_CREATE = ("micromamba", "create", "-qy", "-c", "conda-forge")
_START_SECONDS = 120


def model_file(cache: Path) -> Path:
    return cache / "demo" / "smollm2-135m-q8.gguf"


def install_llama(cache: Path) -> str:
    """The path of llama-server: from PATH, else installed into the cache with micromamba."""
    prefix = cache / "demo" / "llama"
    for folder in (None, prefix / "bin", prefix / "Library" / "bin"):
        if found := shutil.which("llama-server", path=folder):
            return found
    if not shutil.which("micromamba") or prefix.exists():
        raise ConfigError(
            "The demo needs llama-server on PATH: `brew install llama.cpp`, `winget install llama.cpp`, or see"
            " https://github.com/ggml-org/llama.cpp."
        )
    try:
        _step("Installing llama.cpp (200 MB)", *_CREATE, "-p", prefix, "llama.cpp")
    except (ConfigError, KeyboardInterrupt):
        shutil.rmtree(prefix, ignore_errors=True)
        raise
    return install_llama(cache)


def install_model(cache: Path) -> Path:
    """The model's file in the cache, which is downloaded and converted if it is not there yet."""
    target = model_file(cache)
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        script: list[str | Path] = [Path(__file__).with_name("convert.py"), SOURCE, Path(scratch) / target.name]
        purpose = f"Downloading and converting {SOURCE} (270 MB)"
        if shutil.which("uv"):
            needs = [f"--with={need}" for need in _CONVERTER_NEEDS]
            _step(purpose, "uv", "run", "-q", "--no-project", "--isolated", "--python", sys.executable, *needs, *script)
        else:
            python = Path(scratch) / ("Scripts" if sys.platform == "win32" else "bin") / "python"
            _step("Preparing the converter", sys.executable, "-m", "venv", scratch)
            _step("Installing its packages", python, "-m", "pip", "install", "-q", *_CONVERTER_NEEDS)
            _step(purpose, python, *script)
        (Path(scratch) / target.name).replace(target)
    return target


def _step(purpose: str, *command: str | Path) -> None:
    """Run one command of the installation, saying what it is for."""
    print(f"{purpose}...", file=sys.stderr)
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise ConfigError(f"{purpose} failed: {done.stderr.strip()[-600:]}\nCheck the network and run it again.")


@contextmanager
def serving(llama: str, model: Path, *options: str) -> Iterator[str]:
    """Run llama-server for the block, and yield its base URL once the model is loaded."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [llama, "-m", str(model), "--alias", NAME, "--host", "127.0.0.1", "--port", str(port), "--offline"]
    # Its threads spin while they wait for each other, so taking every core crawls on a busy machine.
    command += ["-t", str(max(1, min(4, (os.cpu_count() or 1) // 2)))]
    # A model this small can ramble without end, hence -n.
    command += ["--no-webui", "-c", "4096", "-np", "1", "-n", "160", "--temp", "0", "--repeat-penalty", "1.1", *options]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _healthy(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise ConfigError(f"llama-server did not start. Run this to see why: {shlex.join(command)}")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _healthy(port: int) -> bool:
    with (
        suppress(OSError, http.client.HTTPException),
        closing(http.client.HTTPConnection("127.0.0.1", port, 5)) as link,
    ):
        link.request("GET", "/health")
        return link.getresponse().status == 200
    return False
