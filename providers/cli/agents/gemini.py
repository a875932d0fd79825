"""Gemini CLI.

No flag switches off the user's hooks, tool commands or extra folders. So it is given a home of its own, which holds
only the user's login. It starts in an empty folder, since it would load the settings of a project that it started in.
"""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from conf.files import read_env_file
from providers.cli.agents.base import AgentCommand, CliAccess, CliAgent, CliLogin, CliRun, read_settings, section
from providers.cli.options import joined

_LOGIN_FILES = (".env", "oauth_creds.json", "google_accounts.json", "gemini-credentials.json", "installation_id")
_CONNECTION_SETTINGS = ("model", "modelConfigs", "billing", "privacy", "telemetry", "security")
_SUBSCRIPTIONS = ("oauth-personal", "cloud-shell")
_READING_TOOLS = ["read_file", "glob", "grep_search", "list_directory"]
_EDITING_TOOLS = ["replace", "write_file"]
_SEPARATOR = r"[/\\]+"  # in JSON, where a backslash is doubled


class Gemini(CliAgent):
    """Confines Gemini CLI by a policy file, in a home folder made for the run."""

    harmless_options = ("-m", "--model")
    managed_options = ("-o", "--output-format", "--skip-trust", "-p", "--prompt", "--acp", "--experimental-acp")
    retired_options = ("--telemetry* *", "-c", "--checkpointing", "-a", "--all-files", "--show-memory-usage")
    restricting_options = ("--approval-mode plan", "--approval-mode default")
    choices = (("-m", "--model"), ("-y", "--yolo", "--approval-mode"))

    def invoke(self, run: CliRun) -> AgentCommand:
        """Make that home folder, with the user's login, the settings and the policy."""
        import tomlkit  # not at start-up

        home = run.scratch / ".gemini"
        (home / "policies").mkdir(parents=True)
        (home / ".env").touch()  # it looks upwards for one, and stops here
        for name in _LOGIN_FILES:
            if (_users_home(run.login) / name).is_file():
                shutil.copyfile(_users_home(run.login) / name, home / name)
        (home / "settings.json").write_text(json.dumps(_settings(run)), encoding="utf-8")
        (home / "policies" / "confer.toml").write_text(tomlkit.dumps({"rule": _rules(run)}), encoding="utf-8")
        start = run.scratch / "start"
        start.mkdir()
        if run.access is CliAccess.READ:
            for file in list(run.folder.rglob("GEMINI.md")):  # it would obey these; renamed, it can still read them
                file.replace(file.with_name("GEMINI.md.txt"))
        arguments = ["--output-format", "stream-json", *joined(run.options)]
        environment = {"GEMINI_CLI_HOME": str(run.scratch), "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        return AgentCommand(arguments, start, run.text, environment)

    def own_variables(self, login: CliLogin) -> list[str]:
        if _login_type(login):  # that choice outranks any key
            return []
        return [name for name, value in read_env_file(_users_home(login) / ".env").items() if value]

    def advice(self, complaint: str) -> str | None:
        if "IneligibleTier" not in complaint and "Antigravity" not in complaint:
            return None
        return (
            "Google no longer serves personal logins through Gemini CLI. Give Confer a key"
            " (`confer setup GEMINI_API_KEY`) and ask a Gemini model directly, or use an organisation's licence."
        )

    def own_account(self, login: CliLogin) -> str | None:
        chosen = _login_type(login)
        return f"its own login, {chosen}" if chosen and chosen not in _SUBSCRIPTIONS else None


def _users_home(login: CliLogin) -> Path:
    return login.folder("GEMINI_CLI_HOME") / ".gemini"


def _login_type(login: CliLogin) -> str | None:
    security = section(read_settings(_users_home(login) / "settings.json"), "security")
    return section(security, "auth").get("selectedType")


def _settings(run: CliRun) -> dict[str, Any]:
    users = read_settings(_users_home(run.login) / "settings.json")
    folders = {image.parent for image in run.images}
    if run.access is not CliAccess.NONE:
        folders.add(run.folder)
    return {name: users[name] for name in _CONNECTION_SETTINGS if name in users} | {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "hooksConfig": {"enabled": False},
        "skills": {"enabled": False},
        "experimental": {"enableAgents": False},
        "context": {"includeDirectoryTree": False, "includeDirectories": sorted(map(str, folders))},
    }


def _rules(run: CliRun) -> list[dict[str, Any]]:
    """The rules of the policy file, which allow only the tools that the run's access needs.

    Plan mode would not do: without a terminal, Gemini may leave it unasked, and then approves everything.
    """
    nothing = {"toolName": "*", "decision": "deny", "priority": 900}
    if run.access is CliAccess.NONE:
        # It sees an image only by opening it. The images' folder is all that it can reach.
        return [nothing, {"toolName": "read_file", "decision": "allow", "priority": 901}] if run.images else [nothing]
    if run.access is CliAccess.READ:
        return [nothing, {"toolName": _READING_TOOLS, "decision": "allow", "priority": 901}]
    # A search prints the lines of every file that it passes, and no rule can steer it round some.
    rules = [{"toolName": ["grep_search", "read_many_files"], "decision": "deny", "priority": 999}]
    rules.append(_deny_rule(r'[^/"][^:]', "Give an absolute path, inside the project."))
    for glob in (*run.credential_globs, *(path.as_posix().lstrip("/") for path in run.private)):
        name = re.escape(glob).replace("/", _SEPARATOR).replace(r"\*", r'[^/\\"]*')
        # Gemini skips a rule with a repetition inside a repeated or optional group.
        rules.append(_deny_rule(rf'[^"]*{_SEPARATOR}(?i:{name})["/\\]', "That is a credential file."))
    return rules


def _deny_rule(path_pattern: str, message: str) -> dict[str, Any]:
    """A rule that keeps the file tools from the paths that start with a pattern."""
    return {
        "toolName": ["read_file", *_EDITING_TOOLS],
        "argsPattern": rf'\x00"file_path":"{path_pattern}',
        "decision": "deny",
        "denyMessage": message,
        "priority": 999,
    }
