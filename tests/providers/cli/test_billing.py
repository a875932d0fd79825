"""Who pays for a CLI's work, and what the reply says that it cost."""

import pytest

from tests.providers.cli.conftest import claude

KEYS = [
    ("claude", "ANTHROPIC_API_KEY"),
    ("claude", "ANTHROPIC_AUTH_TOKEN"),
    ("claude", "ANTHROPIC_FOUNDRY_API_KEY"),
    ("claude", "CLAUDE_CODE_USE_BEDROCK"),
    ("codex", "OPENAI_API_KEY"),
    ("codex", "CODEX_API_KEY"),
    ("gemini", "GEMINI_API_KEY"),
    ("gemini", "GOOGLE_API_KEY"),
]


@pytest.fixture(autouse=True)
def _vendors_on_loopback(environment, endpoint):
    """The keys switch on Confer's own providers too."""
    environment |= dict.fromkeys(["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GEMINI_BASE_URL"], endpoint.origin)


@pytest.mark.parametrize(("name", "key"), KEYS)
async def test_a_key_is_withheld_until_the_profile_names_it(connect, clis, name, key):
    async with connect(**{key: "the-api-key"}) as confer:
        clis.profile(name, pass_env=["*_KEY"])
        covered = await confer("chat", prompt="Hello", model=f"cli/{name}")
        clis.profile(name, pass_env=[key])
        billed = await confer("chat", prompt="Hello", model=f"cli/{name}")
    assert [key in run.env for run in clis.runs(name)] == [False, True]
    assert covered["usage"]["cost_usd"] == 0 and "warnings" not in covered
    assert billed["usage"].get("cost_usd") == (0.25 if name == "claude" else None) and key in billed["warnings"][0]


@pytest.mark.parametrize(
    ("name", "path", "content", "is_covered"),
    [
        ("claude", ".claude/settings.json", '{"env": {"ANTHROPIC_API_KEY": "k"}}', False),
        ("claude", ".claude/settings.json", '{"apiKeyHelper": "vault read key"}', False),
        ("claude", ".claude.json", '{"primaryApiKey": "k"}', False),
        ("codex", ".codex/auth.json", '{"auth_mode": "apikey", "OPENAI_API_KEY": "k"}', False),
        ("codex", ".codex/auth.json", '{"auth_mode": "chatgpt", "OPENAI_API_KEY": null}', True),
        ("codex", ".codex/config.toml", 'model_provider = "azure"', False),
        ("codex", ".codex/config.toml", 'cli_auth_credentials_store = "keyring"', False),
        ("gemini", ".gemini/.env", "GEMINI_API_KEY=k", False),
        ("gemini", ".gemini/settings.json", '{"security": {"auth": {"selectedType": "vertex-ai"}}}', False),
        ("gemini", ".gemini/settings.json", '{"security": {"auth": {"selectedType": "oauth-personal"}}}', True),
    ],
)
async def test_a_key_in_the_clis_own_login_is_not_free(confer, tmp_path, name, path, content, is_covered):
    file = tmp_path / "home" / path
    file.parent.mkdir(exist_ok=True)
    file.write_text(content, encoding="utf-8")
    estimate = (await confer("chat", prompt="Hello", model=f"cli/{name}", dry_run=True))["estimate"]
    usage = (await confer("chat", prompt="Hello", model=f"cli/{name}"))["usage"]
    assert [estimate.get("cost_usd") == 0, usage.get("cost_usd") == 0] == [is_covered, is_covered]


async def test_claude_is_believed_when_it_reports_a_key_that_confer_did_not_see(confer, clis):
    start, *rest = claude()
    clis.script("claude", [start | {"apiKeySource": "/login managed key"}, *rest])
    assert (await confer("chat", prompt="Hello", model="cli/claude"))["usage"]["cost_usd"] == 0.25


async def test_a_profile_can_price_what_its_key_is_charged(confer, clis):
    clis.profile("codex", env={"CODEX_API_KEY": "the-api-key"}, input_price=1000, output_price=5000)
    assert (await confer("chat", prompt="Hello", model="cli/codex"))["usage"]["cost_usd"] == pytest.approx(0.2)


async def test_a_cli_without_a_login_is_told_how_to_use_the_key(connect, clis):
    clis.script("codex", then="sys.exit('Not logged in')")
    async with connect(CODEX_API_KEY="the-api-key") as confer:
        said = (await confer.error("chat", prompt="Hello", model="cli/codex"))["content"]
    assert '"pass_env": ["CODEX_API_KEY"]' in said


def limits(**said):
    return [{"type": "rate_limit_event", "rate_limit_info": {"status": "allowed"} | said}]


@pytest.mark.parametrize(
    ("model", "said", "cost"),
    [
        ("fable", [], 0.25),
        ("fable", limits(isUsingOverage=False), 0),
        ("fable", limits(isUsingOverage=False, overageInUse=True), 0.25),
        ("opus", limits(isUsingOverage=True) + limits(isUsingOverage=False), 0.25),
        ("opus", [], 0),
    ],
)
async def test_usage_credits_are_not_free(confer, clis, model, said, cost):
    clis.script("claude", said + claude())
    estimate = (await confer("chat", prompt="Hello", model=f"cli/claude:{model}", dry_run=True))["estimate"]
    reply = await confer("chat", prompt="Hello", model=f"cli/claude:{model}")
    assert (reply["usage"]["cost_usd"], "usage credits" in str(reply.get("warnings"))) == (cost, bool(cost))
    assert (estimate.get("cost_usd") == 0) is (model != "fable")


@pytest.mark.parametrize("switched_on_in", ["profile", "settings"])
@pytest.mark.parametrize(
    ("switch", "needed"),
    [
        ("CLAUDE_CODE_USE_BEDROCK", {"AWS_REGION", "AWS_SECRET_ACCESS_KEY"}),
        ("CLAUDE_CODE_USE_VERTEX", {"CLOUD_ML_REGION", "GOOGLE_APPLICATION_CREDENTIALS"}),
    ],
)
async def test_claude_gets_the_variables_of_its_cloud_and_no_other(
    connect, clis, tmp_path, switch, needed, switched_on_in
):
    clouds = {"AWS_REGION", "AWS_SECRET_ACCESS_KEY", "CLOUD_ML_REGION", "GOOGLE_APPLICATION_CREDENTIALS"}
    async with connect(**dict.fromkeys([switch, *clouds], "1")) as confer:
        await confer("chat", prompt="Hello", model="cli/claude")
        if switched_on_in == "profile":
            clis.profile("claude", pass_env=[switch])
        else:
            (tmp_path / "home/.claude").mkdir()
            (tmp_path / "home/.claude/settings.json").write_text(f'{{"env": {{"{switch}": "1"}}}}', encoding="utf-8")
        await confer("chat", prompt="Hello", model="cli/claude")
    assert [run.env.keys() & clouds for run in clis.runs("claude")] == [set(), needed]
