"""Arguments and settings as agents and people really type them."""

import json
from pathlib import Path

import pytest

from conf.settings import load_settings
from foundation.errors import ConfigError
from tests.support.clients import in_process

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "models",
    ["alpha, beta", '["alpha", "beta"]', [{"model": "alpha", "stance": None}, "beta"], ["alpha:for", " beta ", None]],
)
async def test_a_panel_may_be_typed_loosely(confer, models):
    reply = await confer(
        "chat", prompt="?", models=models, thinking_mode=" High", files=None, model="", dry_run="false"
    )

    assert [answer["model"] for answer in reply["answers"]] == ["alpha", "beta"]


async def test_auto_picks_different_strong_models(confer):
    reply = await confer("chat", prompt="?", models=["auto"])

    assert [answer["model"] for answer in reply["answers"]] == ["alpha", "beta", "gamma"]


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("chat", {"prompt": "?", "modle": "x"}, "Did you mean 'model'?"),
        ("chat", {}, "prompt: is required"),
        ("chat", {"prompt": "?", "thinking_mode": "deep"}, "'minimal'"),
        ("chat", {"prompt": "x" * 2_000_001}, "limit is 2,000,000"),
        ("chat", {"prompt": "?", "models": ["alpha"] * 17}, "at most 16"),
        ("chat", {"prompt": "?", "images": ["a.png"] * 21}, "at most 20"),
        ("chat", {"prompt": "?", "files": nested(70)}, "nested more than 64"),
        ("chat", {"prompt": "?", "path": "/no/such/folder"}, "does not exist"),
        ("codereview", {}, "`files`"),
        ("debug", {}, "`prompt`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_bad_input_is_refused_with_its_cause_before_any_spend(confer, endpoint, tool, arguments, said):
    assert said in (await confer.error(tool, **arguments))["content"]
    assert endpoint.requests == []


async def test_inline_files_are_numbered_and_follow_the_secret_rules(confer, endpoint):
    reply = await confer("chat", prompt="?", inline_files={"a.py": "x = 1\r\ny = 2\r\n", ".env": "HIDDEN=1"})

    assert '<file path="a.py" kind="inline">\n1| x = 1\n2| y = 2\n</file>' in endpoint.last.question
    assert reply["files"] == {"sent": 1, "omitted": [{"path": ".env", "reason": "credential file"}]}


async def test_a_disabled_tool_is_unlisted_and_says_how_to_enable_it(connect):
    async with connect(DISABLED_TOOLS="Debug, version") as confer:
        names = [tool.name for tool in (await confer.client.list_tools()).tools]
        assert ("debug" in names, "version" in names) == (False, True)
        assert "DISABLED_TOOLS" in (await confer.error("debug", prompt="?"))["content"]
        assert (await confer("version", random_string="x"))["metadata"]["server_version"]


async def test_the_locale_reaches_the_model(connect, endpoint):
    async with connect(LOCALE="fr-FR") as confer:
        await confer("chat", prompt="?")

    assert "fr-FR" in endpoint.last.system


async def test_without_a_key_the_server_starts_and_a_call_names_the_variables(bare_environment, endpoint):
    unset = {"OPENAI_API_KEY": "your_openai_api_key_here", "GEMINI_API_KEY": "${GEMINI_API_KEY}", "XAI_API_KEY": " "}
    urls = {name.replace("API_KEY", "BASE_URL"): endpoint.origin for name in unset}
    async with in_process(bare_environment | unset | urls | {"PATH": ""}) as confer:
        reply, is_error = await confer.attempt("chat", prompt="?")

    assert (endpoint.requests, endpoint.visits, is_error) == ([], [], True)
    assert all(name in reply["content"] for name in ("OPENAI_API_KEY", "GEMINI_API_KEY", "CUSTOM_API_URL"))


def write_user_file(environment, content):
    file = Path(environment["CONFER_HOME"]) / "config" / ".env"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


def test_the_environment_beats_the_file_beside_the_server_which_beats_the_users(bare_environment, tmp_path):
    write_user_file(bare_environment, b"DEFAULT_MODEL=user\nLOCALE=user\nCONFER_AGENT=user\n")
    beside = tmp_path / "beside.env"
    beside.write_text("DEFAULT_MODEL=beside\nLOCALE=beside\n", encoding="utf-8")
    environment = bare_environment | {"CONFER_ENV_FILE": str(beside), "DEFAULT_MODEL": "environment", "LOCALE": ""}

    settings = load_settings(environment)
    assert (settings.default_model, settings.locale, settings.agent) == ("environment", "beside", "user")

    beside.write_text("DEFAULT_MODEL=beside\nPAL_MCP_FORCE_ENV_OVERRIDE=true\n", encoding="utf-8")
    assert load_settings(environment).default_model == "beside"


@pytest.mark.parametrize(
    ("variables", "said"),
    [({"CONFER_WAIT_SECONDS": "soon"}, "CONFER_WAIT_SECONDS"), ({"MAX_CONVERSATION_TURNS": "0"}, "greater than 0")],
)
def test_a_bad_variable_is_named(bare_environment, variables, said):
    with pytest.raises(ConfigError, match=said):
        load_settings(bare_environment | variables)


async def test_logs_are_json_and_hold_no_key_prompt_or_file(spawn, environment, endpoint, repo):
    endpoint.say("an-answer")
    async with spawn(CUSTOM_API_KEY="a-secret-key", LOG_LEVEL="debug") as confer:
        await confer("chat", prompt="a-prompt", files=[repo.write("a.py", "a-file-content")])
        await confer.error("chat", prompt="a-prompt", files=["gone"])

    text = (Path(environment["CONFER_HOME"]) / "logs" / "confer.log").read_text(encoding="utf-8")
    calls = [entry for entry in map(json.loads, text.splitlines()) if entry["event"] == "call"]
    assert [entry["status"] for entry in calls] == ["continuation_available", "error"]
    assert [word for word in ("a-secret-key", "a-prompt", "a-file-content", "an-answer") if word in text] == []
