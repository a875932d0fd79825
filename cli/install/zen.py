"""All that `confer install` does for Zen or PAL: finding its entry, and carrying its settings over."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import typer

from cli.env_file import store_variables
from cli.install.clients import ENTRY
from cli.terminal import say
from conf.files import read_env_file
from conf.network import NETWORK_VARIABLES
from conf.settings import RawSettings, overrides_environment, without_placeholders
from foundation.errors import ConfigError

_NAME = re.compile(r"(?:zen|pal)(?:[-_]mcp)?(?:[-_]server)?", re.IGNORECASE)
_PROGRAM = re.compile(r"\b(?:zen|pal)-mcp-server|\.(?:zen|pal)_venv")
# These set up Zen's process, its container or its logs, and are no settings of a model server.
_NOT_SETTINGS = re.compile(
    r"PATH|HOME|TZ|VIRTUAL_ENV|(?:PYTHON|UV_|COMPOSE_|LOG_).*|.*_FORCE_ENV_OVERRIDE|.*[^A-Z0-9_].*"
)


class ZenMigration(NamedTuple):
    """What came of a client's Zen entry. Only variables' names are ever shown."""

    warnings: list[str]
    carried_over: list[str] | None = None  # None if its settings were not looked at, or could not be used


def migrate_from_zen(
    servers: Mapping[str, Any], sources: RawSettings, *, carry_over: bool | None, can_ask: bool, dry_run: bool
) -> ZenMigration:
    """Copy a Zen entry's settings that Confer does not have yet. If `carry_over` is None, the user decides."""
    zen = _find_zen({name: server for name, server in servers.items() if name != ENTRY})
    if not zen:
        return ZenMigration([])
    warnings = [f"The entry {zen} offers tools of the same names. Remove it once Confer works for you."]
    if carry_over is False:
        return ZenMigration(warnings)
    try:
        found = _zen_variables(servers[zen])
        stored = without_placeholders(read_env_file(sources.folders.env_file))
        new = {name: value for name, value in found.items() if name not in stored}
        sources._replace(variables=new).settings()
    except ConfigError as error:
        return ZenMigration([*warnings, f"The settings of {zen} were not copied. {error}"])
    if differing := [name for name, value in found.items() if stored.get(name, value) != value]:
        warnings.append(f"Confer keeps its own {', '.join(differing)}; {zen} has other values.")
    if new and not carry_over:
        offer = f"The entry {zen} has {', '.join(new)}."
        if can_ask:
            say("\n", offer)
            carry_over = typer.confirm("Copy them to Confer's settings?", default=True)
        else:
            warnings.append(f"{offer} Add --carry-over to copy them.")
    if new and carry_over and not dry_run:
        store_variables(sources.folders.env_file, new)
    return ZenMigration(warnings, list(new) if carry_over else [])


def _find_zen(servers: Mapping[str, Any]) -> str | None:
    """The name of the entry that starts Zen or PAL, if there is one."""
    for name, entry in servers.items():
        if isinstance(entry, dict) and (_NAME.fullmatch(name) or _PROGRAM.search(" ".join(_command(entry)))):
            return name
    return None


def _zen_variables(entry: Mapping[str, Any]) -> dict[str, str]:
    """The settings that Zen itself would see: the entry's variables over the `.env` beside its server.py."""
    scripts = [Path(str(entry.get("cwd", ""))) / word for word in _command(entry) if word.endswith("server.py")]
    folder = next((script.parent for script in scripts if script.is_absolute()), None)
    beside = without_placeholders(read_env_file(folder / ".env")) if folder else {}
    given = entry["env"] if isinstance(entry.get("env"), dict) else {}
    own = without_placeholders({name: str(value) for name, value in given.items() if isinstance(value, str | int)})
    return {
        name: str(folder / Path(value).expanduser()) if folder and name.endswith("_CONFIG_PATH") else value
        for name, value in (beside if overrides_environment(beside) else beside | own).items()
        if name in NETWORK_VARIABLES or not _NOT_SETTINGS.fullmatch(name)
        if not value.startswith("$")  # the client would have filled that in
    }


def _command(entry: Mapping[str, Any]) -> list[str]:
    arguments = entry["args"] if isinstance(entry.get("args"), list) else []
    return [str(word) for word in (entry.get("command", ""), *arguments)]
