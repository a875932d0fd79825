"""confer doctor and confer models."""

import json
import re

from tests.support.programs import free_port

KEY = "sk-secret-0123456789abcdef"


def said(done, status):
    return [f"{c['name']}: {c['detail']} {c['fix']}" for c in done.json["checks"] if c["status"] == status]


async def test_a_sound_set_up_has_no_faults_and_costs_nothing(cli, endpoint):
    await cli("setup", "--from-env")
    await cli("install", "cursor")
    done = await cli("doctor")
    assert done.code == 0, done.out
    assert re.findall(r"✓ (\w+)", done.out) == ["settings", "folders", "tools", "store", "custom", "default", "cursor"]
    assert "!" not in done.out
    assert endpoint.requests == []


async def test_without_a_provider_the_fix_is_setup(cli):
    done = await cli("doctor", CUSTOM_API_URL=None)
    assert done.code == 1
    assert re.search(r"✗ providers +None is configured.\n +→ confer setup", done.out)
    assert (await cli("models", CUSTOM_API_URL=None)).code == 3


async def test_one_fault_hides_no_other(cli, home):
    (home / ".claude.json").write_text(json.dumps({"mcpServers": {"confer": {"command": "/moved"}}}), "utf-8")
    wrong = {
        "CONFER_RETRIES": "many",
        "LOG_LEVEL": "loud",
        "CONFER_TOOLSETS": "consul",
        "CONFER_STORE": f"redis://:{KEY}@127.0.0.1:{free_port()}",
        "CUSTOM_API_URL": f"http://127.0.0.1:{free_port()}/v1",
    }
    done = await cli("doctor", "--json", CUSTOM_API_KEY=KEY, **wrong)
    expected = ["CONFER_RETRIES", "LOG_LEVEL", "CONFER_TOOLSETS", "store: ", "CUSTOM_API_URL", "install claude-code"]
    assert done.code == 1
    assert all(word in fault for word, fault in zip(expected, said(done, "fault"), strict=True)), done.out
    assert KEY not in done.out


async def test_an_unreadable_settings_file_is_named_with_its_line(cli, env_file):
    env_file.parent.mkdir(parents=True)
    env_file.write_text(f"LOCALE=fr\nOPENAI_API_KEY {KEY}\n", "utf-8")
    done = await cli("doctor")
    assert done.code == 1
    assert f"{env_file}, line 2" in done.out
    assert KEY not in done.out


async def test_likely_mistakes_are_warnings(cli, env_file):
    env_file.parent.mkdir(parents=True)
    env_file.write_text("CONFER_DAILY_BUDGET_US=1\n", "utf-8")
    env_file.chmod(0o644)
    done = await cli("doctor", "--json", CONFER_STORE="memory://")
    warnings = "\n".join(said(done, "warning"))
    assert done.code == 0
    for fix in ("chmod 600", "to CONFER_DAILY_BUDGET_USD", "setup --from-env", "Unset CONFER_STORE", "confer install"):
        assert fix in warnings


async def test_a_default_model_that_is_not_allowed_is_a_fault(cli):
    (fault,) = said(await cli("doctor", "--json", CUSTOM_ALLOWED_MODELS="beta"), "fault")
    assert "Correct DEFAULT_MODEL" in fault


async def test_models_are_listed_with_window_and_prices(cli):
    assert re.search(r"alpha +custom +200,000 +2.00 +10.00 +yes\n[\s\S]*tiny +custom +8,000", (await cli("models")).out)
    assert [model["id"] for model in (await cli("models", "bet", "--json")).json["models"]] == ["custom/beta"]
    assert "No model matches zzz" in (await cli("models", "zzz")).out


async def test_a_proxy_that_a_client_would_drop_is_a_warning_until_it_is_installed_again(cli, home):
    await cli("setup", "--from-env")
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text("[mcp_servers.confer]\ncommand = 'git'\n", "utf-8")
    for client in ("cursor", "claude-code"):
        await cli("install", client)
    proxy = {"https_proxy": "http://127.0.0.1:9"}
    warnings = said(await cli("doctor", "--json", **proxy), "warning")
    assert [warning.split()[-1] for warning in warnings if "HTTPS_PROXY" in warning] == ["codex", "cursor"]
    for client in ("codex", "cursor"):
        await cli("install", client, **proxy)
    assert said(await cli("doctor", "--json", **proxy), "warning") == []
