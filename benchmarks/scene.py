"""A scratch user whose provider is the scripted endpoint, and a gauge for their server."""

import json
import os
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from tests.support.endpoint import scripted_endpoint


@asynccontextmanager
async def scene(folder, models=("alpha", "beta")):
    """Yields the endpoint, and the environment for a server."""
    home = Path(folder) / "home"
    home.mkdir()
    described = {"context_window": 1_000_000, "max_output_tokens": 8000, "supports_images": True}
    catalogue = {"models": [{"model_name": name} | described for name in models]}
    (home / "models.json").write_text(json.dumps(catalogue), encoding="utf-8")
    async with scripted_endpoint() as endpoint:
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "CONFER_HOME": str(home / "confer"),
            "CONFER_ENV_FILE": os.devnull,
            "CONFER_TOOLSETS": "consult,sessions,memory",
            "CONFER_RETRIES": "0",
            "CUSTOM_API_URL": endpoint.url,
            "CUSTOM_MODELS_CONFIG_PATH": str(home / "models.json"),
        }
        yield endpoint, environment


def peak_mib(process):
    """The most memory that it has held; off Linux, what it holds now."""
    status = Path(f"/proc/{process.pid}/status")
    if status.exists():
        return int(status.read_text(encoding="utf-8").partition("VmHWM:")[2].split()[0]) / 1024
    return psutil.Process(process.pid).memory_info().rss / 2**20
