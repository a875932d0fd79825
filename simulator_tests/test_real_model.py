"""Whole scenarios against a real model: the small local one, or yours with `--own-keys=MODEL`."""

import os

import pytest

from tests.support.clients import over_pipes, run_command
from tests.support.programs import require


@pytest.fixture
def real(request, bare_environment, tmp_path):
    patient = {"CONFER_WAIT_SECONDS": "900", "CONFER_PAGE_CHARS": "1000000"}
    if model := request.config.getoption("--own-keys"):
        return dict(os.environ) | patient | {"DEFAULT_MODEL": model, "CONFER_STORE": f"sqlite:///{tmp_path}/store.db"}
    local = {"CUSTOM_API_URL": request.getfixturevalue("llama_url"), "DEFAULT_MODEL": "smollm2"}
    return bare_environment | patient | local


async def test_a_real_model_answers_about_a_file_and_the_thread_outlives_the_server(real, repo):
    file = repo.write("greeting.py", 'def greet(name):\n    return f"Hello, {name}"\n')
    async with over_pipes(real) as confer:
        bare = await confer("chat", prompt="What does it do?")
        first = await confer("chat", prompt="What does it do?", files=[file])
    async with over_pipes(real) as confer:
        second = await confer("chat", prompt="And its name?", continuation_id=first["continuation_id"])

    # The provider's own count shows that the file, and then the history, really reached the model.
    assert bare["usage"]["input_tokens"] < first["usage"]["input_tokens"] < second["usage"]["input_tokens"]
    assert first["content"].strip() and second["content"].strip()
    assert (first["files"], second["continuation_id"]) == ({"sent": 1}, first["continuation_id"])


async def test_a_real_model_reviews_and_sits_on_a_panel(real, repo):
    file = repo.write("add.py", "def add(a, b):\n    return a - b\n")
    panel = [{"model": real["DEFAULT_MODEL"], "stance": stance} for stance in ("for", "against")]
    async with over_pipes(real) as confer:
        review = await confer("codereview", files=[file], auto_context=False)
        consensus = await confer("consensus", prompt="Should every function have a test?", models=panel)

    assert review["usage"]["output_tokens"] > 0
    assert review.get("content") or review["findings"]
    assert [bool(answer["content"]) for answer in consensus["answers"]] == [True, True]
    assert sum(consensus["tally"].values()) == 2


async def test_the_demo_needs_no_key(bare_environment, gguf_file, tmp_path):
    require("llama-server")
    cache = tmp_path / "home" / "confer" / "cache" / "demo"
    cache.mkdir(parents=True)
    (cache / gguf_file.name).symlink_to(gguf_file)

    demo = await run_command(bare_environment, "--demo")

    assert demo.code == 0, demo.out + demo.err
    assert "too small to judge code" in demo.out
    assert demo.out.count('"output_tokens"') == 4


async def test_without_llama_cpp_the_demo_says_how_to_get_it(bare_environment):
    demo = await run_command(bare_environment | {"PATH": ""}, "--demo")

    assert (demo.code, demo.err.count("\n"), "install llama.cpp" in demo.err) == (3, 1, True)
