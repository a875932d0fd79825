"""Whether a client gets Confer's server from the plugin, and so needs no entry for it."""

import tomllib
from pathlib import Path
from typing import Any

from cli.install.clients import ClientApp, Machine
from conf.files import read_config_json, read_config_text
from foundation.errors import ConfigError

_PLUGIN = "confer@confer"


def find_plugin(client: ClientApp, machine: Machine) -> Path | None:
    """The file that shows the plugin to be installed and switched on for this user, if it is."""
    match client.name:
        case "claude-code":
            file = machine.folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
            return file if _value(file, "enabledPlugins", _PLUGIN) is True else None
        case "codex":
            file = client.config(machine)
            return file if _value(file, "plugins", _PLUGIN, "enabled") is True else None
        case "gemini":
            extensions = client.config(machine).with_name("extensions")
            folders = _value(extensions / "extension-enablement.json", "confer", "overrides")
            is_off_somewhere = isinstance(folders, list) and any(str(each).startswith("!") for each in folders)
            file = extensions / "confer/gemini-extension.json"
            return file if _value(file, "name") and not is_off_somewhere else None
    return None


def _value(file: Path, *keys: str) -> Any:
    """What a JSON or TOML file holds under these nested keys. None if it has nothing there, or cannot be read."""
    try:
        value = tomllib.loads(read_config_text(file)) if file.suffix == ".toml" else read_config_json(file)
    except (ConfigError, tomllib.TOMLDecodeError):
        return None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
