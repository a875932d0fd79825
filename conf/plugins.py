"""Additions that other installed packages offer through entry points."""

import logging
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any

log = logging.getLogger("confer.plugins")


@dataclass
class Plugins:
    """What each group's entry points refer to, by entry-point name; and why any was skipped."""

    tools: dict[str, Any] = field(default_factory=dict)
    providers: dict[str, Any] = field(default_factory=dict)
    stores: dict[str, Any] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def skip(self, name: str, reason: str) -> None:
        self.problems.append(f"Plugin {name} was skipped: {reason}. Upgrade or uninstall its package.")
        log.warning("plugin skipped", extra={"fields": {"plugin": name, "reason": reason}})


def load_plugins() -> Plugins:
    plugins = Plugins()
    groups = {"confer.tools": plugins.tools, "confer.providers": plugins.providers, "confer.stores": plugins.stores}
    installed = entry_points()
    for group, loaded in groups.items():
        for point in installed.select(group=group):
            try:
                with redirect_stdout(sys.stderr):  # stdout carries the protocol
                    offered = point.load()
            except (Exception, SystemExit) as error:  # noqa: BLE001 - another package's import can raise anything
                plugins.skip(point.name, f"{type(error).__name__}: {error}")
                continue
            if group != "confer.tools" and not callable(offered):
                plugins.skip(point.name, "it is not a class or a function")
            elif loaded.setdefault(point.name, offered) is not offered:
                plugins.skip(point.name, f"another package has that name in {group}")
    return plugins
