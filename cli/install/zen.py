"""The settings of a Zen or PAL entry that a client already has."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from conf.files import read_env_file
from conf.settings import overrides_environment, without_placeholders

_NAME = re.compile(r"(?:zen|pal)(?:[-_]mcp)?(?:[-_]server)?", re.IGNORECASE)
_PROGRAM = re.compile(r"\b(?:zen|pal)-mcp-server|\.(?:zen|pal)_venv")
# These set up Zen's process, its container or its logs, and are no settings of a model server.
_NOT_SETTINGS = re.compile(
    r"PATH|HOME|TZ|VIRTUAL_ENV|(?:PYTHON|UV_|COMPOSE_|LOG_).*|.*_(?:PROXY|FORCE_ENV_OVERRIDE)|.*[^A-Z0-9_].*"
)


def find_zen(servers: Mapping[str, Any]) -> str | None:
    for name, entry in servers.items():
        if isinstance(entry, dict) and (_NAME.fullmatch(name) or _PROGRAM.search(" ".join(_command(entry)))):
            return name
    return None


def zen_variables(entry: Mapping[str, Any]) -> dict[str, str]:
    """What Zen itself would see: the entry's variables over the `.env` beside its server.py."""
    scripts = [Path(str(entry.get("cwd", ""))) / word for word in _command(entry) if word.endswith("server.py")]
    folder = next((script.parent for script in scripts if script.is_absolute()), None)
    beside = without_placeholders(read_env_file(folder / ".env")) if folder else {}
    given = entry["env"] if isinstance(entry.get("env"), dict) else {}
    own = without_placeholders({name: str(value) for name, value in given.items() if isinstance(value, str | int)})
    return {
        name: str(folder / Path(value).expanduser()) if folder and name.endswith("_CONFIG_PATH") else value
        for name, value in (beside if overrides_environment(beside) else beside | own).items()
        if not _NOT_SETTINGS.fullmatch(name) and not value.startswith("$")  # the client would have filled that in
    }


def _command(entry: Mapping[str, Any]) -> list[str]:
    arguments = entry["args"] if isinstance(entry.get("args"), list) else []
    return [str(word) for word in (entry.get("command", ""), *arguments)]
