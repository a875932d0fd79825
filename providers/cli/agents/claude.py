"""Claude Code."""

import json
from pathlib import Path
from typing import Any

from conf.files import parse_json, read_config_json
from providers.cli.agents.base import (
    AgentCommand,
    CliAccess,
    CliAgent,
    CliLogin,
    CliRun,
    as_settings,
    read_settings,
    section,
)
from providers.cli.options import joined, last_value

_ALWAYS = (
    *("--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
    # No CLAUDE.md, skills, plugins, hooks or MCP servers, whether the user's or the project's.
    *("--safe-mode", "--disable-slash-commands", "--strict-mcp-config"),
)
_BY_ACCESS = {
    CliAccess.NONE: ("--restricted", "--tools=", "--permission-mode", "dontAsk"),
    CliAccess.READ: ("--restricted", "--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk"),
    CliAccess.WRITE: ("--setting-sources=",),
}
# The user's settings are ignored, since they can open other folders. These, on whom to ask and how, are carried over.
_CONNECTION_SETTINGS = (
    *("model", "modelOverrides", "effortLevel", "alwaysThinkingEnabled", "apiKeyHelper"),
    *("awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "forceLoginMethod", "forceLoginOrgUUID"),
    "sandbox",
)
# Without this, `@name` in reviewed code would send that file along.
_VARIABLES = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
_AWS = ("AWS_*",)
_GOOGLE = ("CLOUD_ML_REGION", "VERTEX_REGION_*", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_*", "GCLOUD_PROJECT")
_CLOUD_VARIABLES = {
    "CLAUDE_CODE_USE_BEDROCK": _AWS,
    "CLAUDE_CODE_USE_MANTLE": _AWS,
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": _AWS,
    "CLAUDE_CODE_USE_VERTEX": (*_GOOGLE, "CLOUDSDK_*"),
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_CLIENT_*", "AZURE_TENANT_ID", "AZURE_CONFIG_DIR", "AZURE_FEDERATED_TOKEN_FILE"),
}
# Beyond what a plan includes. In a terminal Claude asks before it spends them on Fable; under --print it does not.
USAGE_CREDITS = "usage credits"


class Claude(CliAgent):
    """Confines Claude Code by its list of tools and a settings file written for the run."""

    harmless_options = (
        *("--model", "--fallback-model", "--effort", "--betas", "--max-budget-usd", "--max-turns", "--autocompact"),
        *("--system-prompt", "--append-system-prompt", "--disallowedTools", "--disallowed-tools"),
    )
    managed_options = (
        *("-p", "--print", "--output-format", "--input-format", "--verbose", "--no-session-persistence"),
        *("--safe-mode", "--disable-slash-commands", "--strict-mcp-config", "--setting-sources", "--settings"),
    )
    restricting_options = ("--permission-mode plan", "--permission-mode default", "--permission-mode dontAsk")
    choices = (("--model",), ("--effort",), ("--permission-mode",))

    def invoke(self, run: CliRun) -> AgentCommand:
        """Write the run's settings file, and allow only the tools that its access needs."""
        file = run.scratch / "settings.json"
        file.write_text(json.dumps(_settings(run)), encoding="utf-8")
        arguments = [*_ALWAYS, *_BY_ACCESS[run.access], "--settings", str(file)]
        stdin = run.text
        if run.images:
            arguments += ["--input-format", "stream-json"]
            stdin = _message_with_images(run)
        return AgentCommand([*arguments, *joined(run.options)], run.folder, stdin, _VARIABLES)

    def own_variables(self, login: CliLogin) -> list[str]:
        return [name for name, value in section(_users_settings(login), "env").items() if value]

    def needed_variables(self, login: CliLogin) -> list[str]:
        given = {*login.environment, *self.own_variables(login)}
        needed = [name for switch, names in _CLOUD_VARIABLES.items() if switch in given for name in names]
        return [*needed, "CLAUDE_CODE_SKIP_*_AUTH"] if needed else []

    def own_account(self, login: CliLogin) -> str | None:
        """Name the key helper, the stored API key or the credits that Claude would charge, if any."""
        settings = _users_settings(login)
        if settings.get("apiKeyHelper"):
            return "apiKeyHelper"
        if read_settings(login.folder("CLAUDE_CONFIG_DIR") / ".claude.json").get("primaryApiKey"):
            return "the API key of its own login"
        from_variable = {**login.environment, **settings["env"]}.get("ANTHROPIC_MODEL")
        model = last_value(login.options, "--model") or from_variable or settings.get("model")
        return USAGE_CREDITS if "fable" in str(model).lower() else None


def _profiles_settings(login: CliLogin) -> dict[str, Any]:
    """What `--settings` in the profile gives, as JSON or as a file."""
    given = last_value(login.options, "--settings")
    if not given:
        return {}
    if given.lstrip().startswith("{"):
        return as_settings(parse_json(given, Path("--settings")))
    return as_settings(read_config_json(Path(given).expanduser()))


def _users_settings(login: CliLogin) -> dict[str, Any]:
    """The settings for the connection and the deny rules: the user's file, under the profile's."""
    own = read_settings(login.folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json")
    layers = (own, _profiles_settings(login))
    settings = {name: layer[name] for layer in layers for name in _CONNECTION_SETTINGS if name in layer}
    settings["env"] = {name: value for layer in layers for name, value in section(layer, "env").items()}
    denied = [rule for layer in layers for rule in section(layer, "permissions").get("deny") or ()]
    return settings | {"permissions": {"deny": denied}}


def _settings(run: CliRun) -> dict[str, Any]:
    settings = _users_settings(run.login)
    if run.access is CliAccess.WRITE:
        profiles = _profiles_settings(run.login)
        denied = settings["permissions"]["deny"] + _credential_rules(run)
        settings = profiles | settings | {"permissions": section(profiles, "permissions") | {"deny": denied}}
    return settings | {"env": settings["env"] | _VARIABLES, "disableAllHooks": True, "includeGitInstructions": False}


def _credential_rules(run: CliRun) -> list[str]:
    """Rules in gitignore's syntax. `//` is the root of the file system."""
    paths = [f"//**/{glob}" for glob in run.credential_globs]
    paths += ["//" + path.as_posix().replace(":", "", 1 if path.drive else 0).lstrip("/") for path in run.private]
    return [f"{tool}({path})" for path in paths for tool in ("Read", "Edit")]


def _message_with_images(run: CliRun) -> str:
    """The prompt as one line of JSON, which is how images reach a Claude that cannot open files."""
    sources = [{"type": "base64", "media_type": i.media_type, "data": i.base64} for i in run.images.values()]
    content = [*({"type": "image", "source": source} for source in sources), {"type": "text", "text": run.text}]
    return json.dumps({"type": "user", "message": {"role": "user", "content": content}}) + "\n"
