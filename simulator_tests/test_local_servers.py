"""Discovery, overflow and refitting against real llama.cpp and real Ollama."""

import json
import os
import subprocess

import pytest

from cli.demo.local_model import serving
from tests.providers.vendors import warned
from tests.support.programs import free_port, listening, require

DISCOVERING = {"CUSTOM_MODELS_CONFIG_PATH": "", "DEFAULT_MODEL": "auto", "CONFER_CONTEXT_TOKENS": "0"}
WINDOW = 2048


@pytest.fixture(autouse=True)
async def patience(environment):
    environment["CONFER_WAIT_SECONDS"] = "280"


@pytest.fixture
def llama_url(gguf_file):
    """Reading the prompt takes most of the time, so the window is small."""
    with serving(require("llama-server"), gguf_file, "-c", str(WINDOW), "-n", "8", "-t", "1") as url:
        yield url


@pytest.fixture(scope="module")
def ollama_url(gguf_file, tmp_path_factory):
    """Its window is the server's default, which Ollama reveals only once the model is loaded."""
    ollama, home, port = require("ollama"), tmp_path_factory.mktemp("ollama"), free_port()
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OLLAMA_HOST": f"127.0.0.1:{port}",
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(WINDOW),
    }
    modelfile = f"FROM {gguf_file}\nPARAMETER num_thread 1\nPARAMETER num_predict 8\nPARAMETER temperature 0\n"
    (home / "Modelfile").write_text(modelfile, encoding="utf-8")
    with listening([ollama, "serve"], port, env=variables, stderr=subprocess.DEVNULL) as server:
        try:
            subprocess.run([ollama, "create", "smol:135m"], cwd=home, env=variables, check=True, capture_output=True)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()  # a kill would leave its model runner behind
            server.wait(60)


def numbers(repo, files):
    """Digits are a token each, three times what Confer's estimate allows."""
    return [repo.write(f"table{number}.txt", f"{str(number % 10) * 400}\n") for number in range(files)]


async def test_llama_cpp_is_discovered_and_its_overflow_refitted(connect, llama_url, repo):
    async with connect(**DISCOVERING, CUSTOM_API_URL=llama_url.removesuffix("/v1")) as confer:
        assert f"- smollm2: {WINDOW} window" in (await confer("listmodels"))["content"]
        reply = await confer("chat", prompt="What do these files hold?", files=numbers(repo, 8))
    assert warned(reply, "refitted")
    assert 0 < reply["files"]["sent"] < 8
    assert reply["usage"]["input_tokens"] < WINDOW
    assert reply["metadata"]["model_used"] == "smollm2"


async def test_ollama_never_truncates_silently(connect, ollama_url, repo):
    files = [repo.write(f"notes{number}.txt", "The sky is blue and the grass is green.\n" * 25) for number in range(12)]
    async with connect(**DISCOVERING, CUSTOM_API_URL=ollama_url) as confer:
        assert "- smol:135m: 8192 window" in (await confer("listmodels"))["content"]
        reply = await confer("chat", prompt="What colour is the sky?", files=files)
        assert f"- smol:135m: {WINDOW} window" in (await confer("listmodels"))["content"]
    assert warned(reply, "refitted")
    assert 0 < reply["files"]["sent"] < 12
    assert reply["usage"]["input_tokens"] < WINDOW


async def test_ollamas_refusals_are_understood(connect, ollama_url, tmp_path):
    hopeful = tmp_path / "hopeful.json"
    hopeful.write_text(json.dumps([{"model_name": "smol:135m", "supports_extended_thinking": True}]), encoding="utf-8")
    async with connect(CUSTOM_API_URL=ollama_url, CUSTOM_MODELS_CONFIG_PATH=str(hopeful)) as confer:
        reply = await confer("chat", prompt="Name the capital of France.", model="smol:135m", thinking_mode="high")
        missing = await confer.error("chat", prompt="Hello", model="smol:360m")
    assert warned(reply, "refused thinking_mode")
    assert "Did you mean smol:135m" in missing["content"]
