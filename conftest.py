"""Fixtures for tests/ and simulator_tests/. No test sees the developer's keys, settings or store."""

import json
import os
import tempfile
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

from cli.demo import local_model
from conf.folders import Folders
from tests.support.clients import in_process, over_pipes, run_command
from tests.support.programs import redis_server, require, unavailable
from tests.support.repository import Repository
from tests.support.request_types import checked_endpoint

settings.register_profile(
    "confer", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("confer")

_PRICED = {"context_window": 200_000, "input_price": 2, "output_price": 10, "supports_json_mode": True}
MODELS = [
    {"model_name": "alpha", "intelligence_score": 18, "supports_images": True, "supports_extended_thinking": True}
    | _PRICED,
    {"model_name": "beta", "intelligence_score": 16, "supports_extended_thinking": True} | _PRICED,
    {"model_name": "gamma", "intelligence_score": 14} | _PRICED,
    {"model_name": "tiny", "intelligence_score": 2, "context_window": 8000},
]


def pytest_addoption(parser):
    parser.addoption("--own-keys", metavar="MODEL", help="run simulator_tests/test_real_model.py with your own keys")
    parser.addoption("--update-golden", action="store_true", help="record tests/golden/ anew")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def endpoint():
    async with checked_endpoint() as running:
        yield running


@pytest.fixture(scope="session")
def absent_clis(tmp_path_factory):
    """Profiles that hide the developer's own claude, codex and gemini, which `auto` would otherwise start."""
    folder = tmp_path_factory.mktemp("cli_clients")
    for name in ("claude", "codex", "gemini"):
        (folder / f"{name}.json").write_text(json.dumps({"name": name, "command": "not-installed"}), encoding="utf-8")
    return folder


@pytest.fixture
def bare_environment(tmp_path, absent_clis):
    """A user with an empty home folder and no provider."""
    needed = ("PATH", "COVERAGE_", "SYSTEMROOT", "COMSPEC")
    passed = {name: value for name, value in os.environ.items() if name.startswith(needed)}
    home = tmp_path / "home"
    home.mkdir()
    own = {"HOME": str(home), "CONFER_HOME": str(home / "confer"), "CONFER_ENV_FILE": os.devnull}
    if os.name == "nt":
        own |= {"USERPROFILE": str(home), "TEMP": tempfile.gettempdir()}
    return passed | own | {"CLI_CLIENTS_CONFIG_PATH": str(absent_clis)}


@pytest.fixture
def environment(bare_environment, endpoint, tmp_path):
    """That user, with the scripted endpoint as their provider. Change it before connecting."""
    catalogue = tmp_path / "home" / "models.json"
    catalogue.write_text(json.dumps({"models": MODELS}), encoding="utf-8")
    return bare_environment | {
        "CUSTOM_API_URL": endpoint.url,
        "CUSTOM_MODELS_CONFIG_PATH": str(catalogue),
        "DEFAULT_MODEL": "alpha",
        "CONFER_RETRIES": "0",
        "CONFER_PAGE_CHARS": "10000000",
    }


@pytest.fixture
def connect(environment):
    """`async with connect(VARIABLE="value") as confer`: the official client, and a server in this process."""
    return lambda client_name="test-agent", **variables: in_process(environment | variables, client_name)


@pytest.fixture
def spawn(environment):
    """Like `connect`, with the server as a process of its own."""
    return lambda client_name="test-agent", **variables: over_pipes(environment | variables, client_name)


@pytest.fixture
async def confer(connect):
    async with connect() as session:
        yield session


@pytest.fixture
def command(environment):
    """`await command("ask", "hello", stdin=..., cwd=...)`."""
    return partial(run_command, environment)


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "project")


@pytest.fixture(scope="session")
def gguf_file():
    file = local_model.model_file(Folders.locate(None).cache)
    return file if file.exists() else unavailable("The small model is missing; run ./run-server.sh demo --prepare")


@pytest.fixture(scope="session")
def llama_url(gguf_file):
    """A real llama.cpp server with a window of 4,096 tokens, serving `smollm2`."""
    with local_model.serving(require("llama-server"), gguf_file, "-n", "48", "-t", "1") as url:
        yield url


@pytest.fixture
def redis_url(tmp_path):
    with redis_server(tmp_path) as url:
        yield url


@pytest.fixture(params=["memory", "sqlite", "redis"])
def store_url(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("redis_url")
    return "memory://" if request.param == "memory" else f"sqlite:///{tmp_path / 'store.db'}"
