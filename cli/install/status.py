"""Which clients are on this machine, and whether their entry for Confer would start."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from cli.install.clients import CLIENTS, ClientApp, Machine, network_dropped_by
from cli.install.config_file import ConfigFile
from cli.install.plugin import find_plugin
from conf.files import read_env_file
from foundation.errors import ConfigError


class InstallStatus(NamedTuple):
    """Whether one client has a working entry for Confer."""

    client: ClientApp
    config: Path
    state: Literal["not found", "not installed", "installed", "broken"]
    problem: str = ""
    entry: Mapping[str, Any] = {}


def install_statuses(machine: Machine) -> list[InstallStatus]:
    return [_install_status(client, machine) for client in CLIENTS]


def network_lacking(client: ClientApp, machine: Machine, env_file: Path, entry: Mapping[str, Any]) -> list[str]:
    """The names of this shell's proxy and certificate variables that a server started by the entry would lack."""
    given = list(read_env_file(env_file))
    for names in (entry.get("env"), entry.get(client.forwarding_key or "")):
        given += names if isinstance(names, dict | list) else []
    dropped = {name.upper() for name in network_dropped_by(client, machine)}
    return sorted(dropped - {str(name).upper() for name in given})


def _install_status(client: ClientApp, machine: Machine) -> InstallStatus:
    path = client.config(machine)
    try:
        file = ConfigFile(client, path)
    except ConfigError as error:
        return InstallStatus(client, path, "broken", str(error))
    plugin = None if file.entry else find_plugin(client, machine)
    if plugin and shutil.which("confer", path=machine.environment.get("PATH", "")):
        return InstallStatus(client, plugin, "installed")
    if plugin:
        problem = "The plugin starts `confer`, which is not on PATH. Run `uv tool install .` in a clone of Confer."
        return InstallStatus(client, plugin, "broken", problem)
    if not file.entry:
        present = file.raw is not None or (path.parent != machine.home and path.parent.is_dir())
        return InstallStatus(client, path, "not installed" if present else "not found")
    command = str(file.entry.get("command", ""))
    arguments = file.entry.get("args")
    scripts = [Path(str(word)) for word in arguments] if isinstance(arguments, list) else []
    gone = [command] if command and "$" not in command and not shutil.which(command) else []
    gone += [str(path) for path in scripts if path.suffix == ".py" and path.is_absolute() and not path.exists()]
    if gone:
        return InstallStatus(client, path, "broken", f"{gone[0]} does not exist. Run `confer install {client.name}`.")
    return InstallStatus(client, path, "installed", entry=file.entry)
