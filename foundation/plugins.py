"""Additions that other installed packages offer through entry points."""

import logging
from dataclasses import dataclass, field
from typing import Any

log = logging.getLogger("confer.plugins")


@dataclass
class Plugins:
    """Tools, built providers and store factories, by entry-point name; and why any was skipped."""

    tools: dict[str, Any] = field(default_factory=dict)
    providers: dict[str, Any] = field(default_factory=dict)
    stores: dict[str, Any] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def skip(self, name: str, reason: str) -> None:
        self.problems.append(f"Plugin {name} was skipped: {reason}. Upgrade or uninstall its package.")
        log.warning("plugin skipped", extra={"fields": {"plugin": name, "reason": reason}})
