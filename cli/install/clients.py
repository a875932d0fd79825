"""The MCP clients: where each keeps its servers, and what Confer's entry there says."""

import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from conf.folders import INSTALL_FOLDER
from conf.network import CERTIFICATE_VARIABLES, NETWORK_VARIABLES
from foundation.errors import InputError
from runtime.validation import nearest

ENTRY: Final = "confer"
# Clients pass on few variables, and without these the server would look for its keys and threads elsewhere.
LOCATING: Final = ("CONFER_HOME", "CONFER_ENV_FILE", "XDG_CONFIG_HOME", "XDG_DATA_HOME")
_CLIS = ("claude", "codex", "gemini")


@dataclass(frozen=True)
class Machine:
    """The platform and variables that decide where clients keep their files."""

    environment: Mapping[str, str]
    system: str = sys.platform
    home: Path = field(default_factory=Path.home)

    def folder(self, variable: str, default: str = "") -> Path:
        """The folder that a variable names, or else `default` in the home folder."""
        return Path(self.environment.get(variable) or self.home / default)

    @property
    def applications(self) -> Path:
        """The platform's folder for applications' per-user settings."""
        if self.system == "darwin":
            return self.home / "Library/Application Support"
        if self.system == "win32":
            return self.folder("APPDATA", "AppData/Roaming")
        return self.folder("XDG_CONFIG_HOME", ".config")


@dataclass(frozen=True)
class ClientApp:
    """An MCP client that Confer can install itself in."""

    name: str
    title: str
    config: Callable[[Machine], Path]
    table: str = "mcpServers"
    defaults: Mapping[str, Any] = field(default_factory=dict)  # written only where the user has not chosen
    is_toml: bool = False
    has_shell_variables: bool = False  # it runs in the user's shell, and passes on its proxy settings
    forwarding_key: str | None = None  # under which an entry names the variables that the client is to pass on


def _claude_desktop(machine: Machine) -> Path:
    # The packaged Windows build has a private copy of APPDATA, and does not read the documented one.
    packages = machine.folder("LOCALAPPDATA", "AppData/Local") / "Packages"
    packaged = sorted(packages.glob("Claude_*/LocalCache/Roaming/Claude")) if machine.system == "win32" else []
    return next(iter(packaged), machine.applications / "Claude") / "claude_desktop_config.json"


_STDIO = {"type": "stdio"}
CLIENTS: Final = (
    ClientApp("claude-desktop", "Claude Desktop", _claude_desktop),
    ClientApp(
        "claude-code",
        "Claude Code",
        lambda m: m.folder("CLAUDE_CONFIG_DIR") / ".claude.json",
        defaults=_STDIO,
        has_shell_variables=True,
    ),
    ClientApp(
        "codex",
        "Codex",
        lambda m: m.folder("CODEX_HOME", ".codex") / "config.toml",
        "mcp_servers",
        # Unless a server is required, Codex asks its model without waiting for the tools.
        # Older versions give up on a call before it becomes a job.
        {"required": True, "startup_timeout_sec": 60, "tool_timeout_sec": 300},
        is_toml=True,
        forwarding_key="env_vars",
    ),
    ClientApp(
        "gemini",
        "Gemini CLI",
        lambda m: m.folder("GEMINI_CLI_HOME") / ".gemini/settings.json",
        has_shell_variables=True,
    ),
    ClientApp("cursor", "Cursor", lambda m: m.home / ".cursor/mcp.json"),
    ClientApp("vscode", "VS Code", lambda m: m.applications / "Code/User/mcp.json", "servers", _STDIO),
)


def find_client(name: str) -> ClientApp:
    """The client of that name or title, whatever its case and punctuation."""

    def squeezed(text: str) -> str:
        return re.sub(r"[\W_]", "", text.lower())

    for client in CLIENTS:
        if squeezed(name) in (squeezed(client.name), squeezed(client.title)):
            return client
    names = [client.name for client in CLIENTS]
    raise InputError(f"There is no client {name[:80]!r}.{nearest(name, names)} Choose from {', '.join(names)}.")


def launch_command() -> list[str]:
    """The command that starts this copy of Confer.

    It is absolute, since a desktop client has neither the user's PATH nor their working directory.
    """
    windows = sys.platform == "win32"
    script = Path(sysconfig.get_path("scripts")) / ("confer.exe" if windows else "confer")
    if INSTALL_FOLDER.name == "confer_mcp" and script.is_file():
        return [str(script)]
    launcher = INSTALL_FOLDER / "run-server.sh"  # it keeps the checkout's environment up to date
    if not windows and os.access(launcher, os.X_OK) and Path(sys.prefix).resolve() == INSTALL_FOLDER / ".venv":
        return [str(launcher)]
    return [sys.executable, str(INSTALL_FOLDER / "server.py")]


def entry_for(client: ClientApp, machine: Machine, present: Mapping[str, Any]) -> dict[str, Any]:
    """The keys to write into Confer's entry. Whatever else the `present` one holds stays."""
    command, *arguments = launch_command()
    chosen = present.get("env") or {}
    locating = {
        name: str(Path(machine.environment[name]).expanduser().absolute())
        for name in LOCATING
        if machine.environment.get(name) and name not in chosen
    }
    defaults = {key: value for key, value in client.defaults.items() if key not in present}
    network = {} if client.forwarding_key else network_dropped_by(client, machine)
    variables = locating | {name: value for name, value in network.items() if name not in chosen and "@" not in value}
    if cli_path := _cli_path(machine, str(chosen.get("CONFER_CLI_PATH", ""))):
        variables["CONFER_CLI_PATH"] = cli_path
    entry: dict[str, Any] = {"command": command, "args": arguments} | defaults
    if client.forwarding_key:
        forwarded = present.get(client.forwarding_key)
        forwarded = forwarded if isinstance(forwarded, list) else []
        entry[client.forwarding_key] = forwarded + [name for name in NETWORK_VARIABLES if name not in forwarded]
    return entry | ({"env": variables} if variables else {})


def network_dropped_by(client: ClientApp, machine: Machine) -> dict[str, str]:
    """This shell's proxy and certificate variables, unless the client passes them on to the server unasked."""
    if client.has_shell_variables:
        return {}
    return {
        name: str(Path(value).expanduser().absolute()) if name in CERTIFICATE_VARIABLES else value
        for name, value in machine.environment.items()
        if name in NETWORK_VARIABLES and value
    }


def _cli_path(machine: Machine, recorded: str) -> str:
    """The folders in which this shell finds the CLIs and Node, and then the recorded ones that still exist."""

    def folder_of(program: str) -> Path | None:
        found = shutil.which(program, path=machine.environment.get("PATH", ""))
        # Resolved, since fnm puts a link on PATH that lasts only as long as the shell.
        return Path(found).parent.resolve() if found and Path(found).is_absolute() else None

    folders = [folder_of(program) for program in _CLIS]
    if any(folders):
        folders.append(folder_of("node"))
    folders += [Path(folder) for folder in recorded.split(os.pathsep) if folder and Path(folder).is_dir()]
    return os.pathsep.join(dict.fromkeys(str(folder) for folder in folders if folder))
