"""Codex."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import Any

from conf.files import read_config_text
from foundation.errors import ConfigError
from providers.cli.agents.base import AgentCommand, CliAccess, CliAgent, CliLogin, CliRun, read_settings, section
from providers.cli.options import joined, last_value, matches, value_of
from providers.types import ProviderError

# No flag switches off all of the user's MCP servers, so their config is ignored whole.
_ALWAYS = ("exec", "--json", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config", "--ignore-rules")
# What is carried over from it: whom to ask, and how.
_CONNECTION_SETTINGS = (
    *("model", "model_provider", "model_reasoning_effort", "model_verbosity", "model_context_window"),
    *("model_catalog_json", "oss_provider", "service_tier", "openai_base_url", "chatgpt_base_url"),
    *("cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id", "analytics", "windows"),
)
_EXTRAS = (
    *("hooks", "apps", "plugins", "remote_plugin", "tool_suggest", "skill_mcp_dependency_install", "memories"),
    *("multi_agent", "multi_agent_v2", "goals", "browser_use", "computer_use", "image_generation", "view_image"),
    *("shell_snapshot", "sleep_tool", "unbounded_connection_retries"),
)
_COMMAND_TOOLS = ("shell_tool", "unified_exec")
_PLAIN_SETTINGS = {
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "agents.enabled": False,
    "web_search": "disabled",
    "allow_login_shell": False,  # a shell's start-up files often export keys
    "shell_environment_policy.inherit": "core",
}
# With one of these, the profile asks for commands to run outside the sandbox.
_UNSANDBOXED = ("--yolo", "--dangerously-bypass-approvals-and-sandbox", "--approve-for-me", "* *danger-full-access*")
# Codex disregards a permission profile if it is given one of these older settings.
_OLD_SANDBOX = ("-s", "--sandbox", "* sandbox_mode*")
# Older ways to ask for `web_search = "live"`. `codex exec` refuses the first.
_WEB_SEARCH = ("--search", "--enable web_search_request", "* features.web_search_request=true")
_PROBE_SECONDS = 60
_CONFIG_FLAGS = ("-c", "--config")


class Codex(CliAgent):
    """Confines Codex by its own sandbox, with the user's config ignored except for the connection."""

    harmless_options = (
        *("-m", "--model", "--oss", "--local-provider", "-o", "--output-last-message"),
        *(f"{flag} {name}*" for flag in _CONFIG_FLAGS for name in ("model", *_CONNECTION_SETTINGS)),
    )
    managed_options = (*_ALWAYS, "-", "-p", "--profile", "--experimental-json", "--color")
    retired_options = ("-a", "--ask-for-approval", "--include-plan-tool")
    restricting_options = ("-s read-only", "--sandbox read-only")
    choices = (
        *(("-m", "--model"), ("-C", "--cd"), ("-o", "--output-last-message")),
        ("-s", "--sandbox", "--full-auto", "--yolo", "--dangerously-bypass-approvals-and-sandbox"),
    )

    def invoke(self, run: CliRun) -> AgentCommand:
        """Pass the connection and the sandbox's rules as `--config` options."""
        connection, secrets = _connection(_users_config(run.login))
        unwanted = (*_EXTRAS, *_COMMAND_TOOLS) if run.access is CliAccess.NONE else _EXTRAS
        settings = connection | _PLAIN_SETTINGS | {"features": dict.fromkeys(unwanted, False)}
        options = [option for option in run.options if not matches(option, (*_WEB_SEARCH, "--full-auto"))]
        if any(matches(option, _WEB_SEARCH) for option in run.options):
            settings["web_search"] = "live"
        if not any(matches(option, _UNSANDBOXED) for option in options):
            options = [option for option in options if not matches(option, _OLD_SANDBOX)]
            settings["approval_policy"] = "never"  # or a second model may approve a step outside the sandbox
            settings["default_permissions"] = "confer"
            settings["permissions.confer.filesystem"] = _file_rules(run)
        arguments = [*_ALWAYS]
        for name, value in settings.items():
            arguments += ["--config", f"{name}={_toml(value)}"]
        arguments += joined(options)
        for image in run.images:
            arguments += ["--image", str(image)]
        return AgentCommand(arguments, run.folder, run.text, secrets)

    def needed_variables(self, login: CliLogin) -> list[str]:
        config = _users_config(login)
        provider = _provider(config)
        named = [provider.get("env_key"), *section(provider, "env_http_headers").values()]
        cloud = ["AWS_*"] if config.get("model_provider") == "amazon-bedrock" else []
        return [name for name in named if isinstance(name, str)] + cloud

    def own_account(self, login: CliLogin) -> str | None:
        """Name the other provider or the stored API key that Codex would charge, if there is one."""
        config = _users_config(login)
        provider = config.get("model_provider", "openai")
        uses_login = _provider(config).get("requires_openai_auth") and not _provider(config).get("env_key")
        if provider != "openai" and not uses_login:
            return f"its own provider {provider}"
        if config.get("forced_login_method") == "chatgpt":
            return None
        file = _home(login) / "auth.json"
        if config.get("cli_auth_credentials_store", "file") != "file" and not file.exists():
            return "a login in the keychain, which may be an API key"
        stored = read_settings(file)
        if stored.get("OPENAI_API_KEY") and stored.get("auth_mode") != "chatgpt":
            return "the API key of its own login"
        return None


def _home(login: CliLogin) -> Path:
    return login.folder("CODEX_HOME", ".codex")


def _users_config(login: CliLogin) -> dict[str, Any]:
    """The user's config file, under any `--profile` and choice of provider in Confer's profile."""
    config = _read_toml(_home(login) / "config.toml")
    name = last_value(login.options, "-p", "--profile")
    if name:
        file = _home(login) / f"{name}.config.toml"
        if not file.is_file():
            raise ConfigError(f"Codex has no profile {name}. Create {file}, or remove --profile.")
        layer = _read_toml(file)
        providers = section(config, "model_providers") | section(layer, "model_providers")
        config = config | layer | {"model_providers": providers}
    for option in login.options:
        setting, _, value = value_of(option).partition("=")
        if matches(option, _CONFIG_FLAGS) and setting.strip() == "model_provider":
            config["model_provider"] = value.strip("\"' ")
    return config


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_config_text(file)) if file.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file} is not valid TOML ({error}). Correct it.") from error


def _provider(config: dict[str, Any]) -> dict[str, Any]:
    return section(section(config, "model_providers"), str(config.get("model_provider")))


def _connection(config: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings to carry over; and their secrets as variables, since anyone can read a command line."""
    settings = {name: config[name] for name in _CONNECTION_SETTINGS if name in config}
    provider = dict(_provider(config))
    secrets = {}
    if "experimental_bearer_token" in provider:
        provider["env_key"] = "CONFER_CODEX_TOKEN"
        secrets["CONFER_CODEX_TOKEN"] = str(provider.pop("experimental_bearer_token"))
    for number, (header, value) in enumerate(section(provider, "http_headers").items()):
        variable = f"CONFER_CODEX_HEADER_{number}"
        provider["env_http_headers"] = section(provider, "env_http_headers") | {header: variable}
        secrets[variable] = str(value)
    provider.pop("http_headers", None)
    if provider:
        settings["model_providers"] = {config["model_provider"]: provider}
    return settings, secrets


def _file_rules(run: CliRun) -> dict[str, Any]:
    """What the sandbox lets commands and patches reach: the system's programs, and the run's folder."""
    rules: dict[str, Any] = {":minimal": "read", ":workspace_roots": {".": "read"}}
    if run.access is not CliAccess.NONE and sys.platform == "linux":
        rules["/etc"] = "deny"  # part of `:minimal`, and where services keep their passwords
        rules |= dict.fromkeys(_own_programs(run), "read")
    if run.access is CliAccess.WRITE:
        denied = {f"**/{glob}": "deny" for glob in run.credential_globs}
        rules[":workspace_roots"] = {".": "write"} | denied
        rules[":tmpdir"] = "write"
    # The sandbox covers each denied path with a mount, which fails for a device, or inside another such path.
    private = [path for path in run.private if path.is_dir() or path.is_file()]
    outermost = [path for path in private if not any(folder in private for folder in path.parents)]
    return rules | {str(path): "deny" for path in outermost}


def _own_programs(run: CliRun) -> list[str]:
    """Where Codex's binary and its `rg` are. On Linux it starts itself again inside the sandbox, for each command.

    Only Codex knows, since npm, pnpm and version managers each put a different script in front of it.
    """
    home = run.scratch / "probe"
    home.mkdir()
    script = 'readlink -f "$(command -v codex-linux-sandbox)" "$(command -v rg)"'
    try:
        found = subprocess.run(
            [*run.launcher, "sandbox", "--", "sh", "-c", script],
            env={**run.login.environment, "CODEX_HOME": str(home), "TMPDIR": str(run.scratch / "tmp")},
            cwd=home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise ProviderError("Codex did not start its sandbox in time. Try `codex sandbox -- true`.") from error
    return [line for line in os.fsdecode(found.stdout).splitlines() if line.startswith("/")]


def _toml(value: object) -> str:
    """A value in TOML, on one line. Single quotes are preferred, since cmd.exe would interpret double ones."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(name)}={_toml(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    if isinstance(value, str) and value.isprintable() and "'" not in value:
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False, default=str)
