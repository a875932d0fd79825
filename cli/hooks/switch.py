"""Switching the review at the end of a turn on or off in a client."""

import shlex
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from cli.hooks.hook_file import Handler, HookFile
from cli.install.clients import LOCATING, ClientApp, Machine, entry_for
from cli.install.config_file import ConfigFile
from cli.install.plugin import find_plugin
from cli.saving import back_up, save
from cli.terminal import say
from cli.variables import is_setting
from conf.folders import Folders
from foundation.errors import ConfigError, InputError

_START_SECONDS = 120
_STOP_SECONDS = 1800  # more than CONFER_HOOK_SECONDS can be, so that it is Confer that gives up, and says so


class _HookClient(NamedTuple):
    """Where a client keeps its hooks, and what it calls the two events."""

    file: Callable[[Machine], Path]
    start: str = "UserPromptSubmit"
    stop: str = "Stop"
    units_per_second: int = 1
    next_step: str = "Restart it."


_CLIENTS = {
    "claude-code": _HookClient(lambda machine: machine.folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"),
    "codex": _HookClient(
        lambda machine: machine.folder("CODEX_HOME", ".codex") / "hooks.json",
        next_step="Restart it, and trust both hooks under /hooks: until then it skips them.",
    ),
    "gemini": _HookClient(
        lambda machine: machine.folder("GEMINI_CLI_HOME") / ".gemini/settings.json", "BeforeAgent", "AfterAgent", 1000
    ),
}


@dataclass(frozen=True)
class HookSwitch:
    """The wish to have the review on or off in one client."""

    client: ClientApp
    machine: Machine
    on: bool

    @classmethod
    def checked(cls, client: ClientApp, machine: Machine, config: Path | None, *, on: bool) -> Self:
        """The switch, if the client's file can take it. A refusal comes now, while every file is as it was."""
        if client.name not in _CLIENTS:
            raise InputError(f"Confer has no end-of-turn hook for {client.title}. Choose from {', '.join(_CLIENTS)}.")
        if config:
            raise InputError("The hooks go into the client's per-user settings. Leave out --config.")
        switch = cls(client, machine, on)
        try:
            switch._file().with_hooks(switch._handlers())
        except ConfigError as error:
            raise ConfigError(f"{error} The file was left alone.") from error
        return switch

    @property
    def needs_server(self) -> bool:
        """Whether to add the server's entry too, through which the agent dismisses a finding."""
        return self.on and not find_plugin(self.client, self.machine)

    def apply(self, folders: Folders, *, dry_run: bool, quiet: bool) -> dict[str, Any]:
        """Edit the client's file, and say so unless `quiet`. Returns the keys for the command's JSON."""
        file = self._file()
        content = file.with_hooks(self._handlers())
        changed = content != file.raw
        report: dict[str, Any] = {"on": self.on, "config": str(file.path), "changed": changed}
        if content and changed and not dry_run:
            if file.raw is not None:
                report["backup"] = str(back_up(file.path, folders.config / "backups"))
            save(file.path, content)
        if not quiet:
            self._show(file.path, changed=changed, dry_run=dry_run)
        return {"review_on_stop": report}

    def missed_settings(self, variables: Mapping[str, str]) -> list[str]:
        """The settings that the user put into the server's entry, and that the hooks, which get `variables`, lack."""
        generated = entry_for(self.client, self.machine, {}).get("env", {})
        differing = [name for name, value in self._server_variables().items() if variables.get(name) != value]
        return [name for name in differing if is_setting(name) and name not in generated]

    def _server_variables(self) -> dict[str, str]:
        entry = ConfigFile(self.client, self.client.config(self.machine)).entry
        return {name: str(value) for name, value in (entry.get("env") or {}).items()}

    def _file(self) -> HookFile:
        return HookFile(self.client, _CLIENTS[self.client.name].file(self.machine))

    def _handlers(self) -> dict[str, Handler | None]:
        hooks = _CLIENTS[self.client.name]
        if not self.on:
            return {hooks.start: None, hooks.stop: None}
        events = ((hooks.start, "start", _START_SECONDS), (hooks.stop, "stop", _STOP_SECONDS))
        return {
            event: {"type": "command", "command": self._command(name), "timeout": seconds * hooks.units_per_second}
            for event, name, seconds in events
        }

    def _command(self, name: str) -> str:
        """A line for the shell that starts the same copy of Confer, with the same folders, as the server's entry."""
        entry = entry_for(self.client, self.machine, {})
        words = [entry["command"], *entry["args"], "hook", name]
        if self.machine.system == "win32":
            return subprocess.list2cmdline(word.replace("\\", "/") for word in words)
        known = entry.get("env", {}) | self._server_variables()
        variables = [f"{variable}={known[variable]}" for variable in LOCATING if variable in known]
        # If Confer has been moved away, the line ends with 2 or 127, which a client may take for "go back", for ever.
        return shlex.join(["env", *variables, *words] if variables else words) + " || exit 1"

    def _show(self, path: Path, *, changed: bool, dry_run: bool) -> None:
        state = "on" if self.on else "off"
        review = f"review at the end of each turn in {self.client.title}"
        if not changed:
            say(("✓ ", "green"), f"The {review} is already {state}: {path}")
        elif dry_run:
            say(f"Would switch {state} the {review}: {path}")
        else:
            say(("✓ ", "green"), f"Switched {state} the {review}: {path}")
            say(f"  {_CLIENTS[self.client.name].next_step if self.on else 'Restart it.'}")
