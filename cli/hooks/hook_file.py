"""A client's file of hooks, in which only Confer's own are ever changed."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cli.hooks.json_items import JsonPath, add_item, remove_item
from cli.install.clients import ClientApp
from cli.install.config_file import ConfigFile
from foundation.errors import ConfigError

Handler = Mapping[str, Any]

# Any copy of Confer, wherever it is or was, as the whole of the command. A user's longer script is theirs.
_OWN_COMMAND = re.compile(
    r"""[^;&|]*(?:\bconfer(?:\.exe)?|run-server\.sh|server\.py)['"]? hook (?:start|stop)(?: \|\| exit 1)?"""
)
_QUOTED = re.compile(r"'[^']*'")


class HookFile(ConfigFile):
    """All three clients keep `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`, in JSON."""

    def __init__(self, client: ClientApp, path: Path) -> None:
        super().__init__(replace(client, table="hooks", is_toml=False), path)

    def with_hooks(self, wanted: Mapping[str, Handler | None]) -> bytes | None:
        """The file's new bytes, with this handler of Confer's, or none, for each event. None while there is no file."""
        text = original = self._json_object()
        for event, handler in wanted.items():
            if [each["command"] for _, each in self._own(text, event)] == ([handler["command"]] if handler else []):
                continue
            while own := next(self._own(text, event), None):
                text = self._without(text, own[0])
            text = self._with(text, event, handler) if handler else text
        return self.raw if text == original else (self._mark + text).encode(self._encoding, "surrogateescape")

    def _own(self, text: str, event: str) -> Iterator[tuple[JsonPath, Handler]]:
        """Confer's handlers for an event, and where they are."""
        groups = (self._parse(text).get("hooks") or {}).get(event, [])
        if not isinstance(groups, list):
            raise ConfigError(f"{self.path}: hooks.{event} should be a list. Correct it.")
        for outer, group in enumerate(groups):
            handlers = group.get("hooks") if isinstance(group, dict) else None
            for inner, handler in enumerate(handlers if isinstance(handlers, list) else []):
                if isinstance(handler, dict) and _is_own(str(handler.get("command"))):
                    yield ("hooks", event, outer, "hooks", inner), handler

    def _with(self, text: str, event: str, handler: Handler) -> str:
        group = {"hooks": [handler]}
        data = self._parse(text)
        if data.get("hooks") is None:
            return add_item(remove_item(text, ["hooks"]) if "hooks" in data else text, [], {event: [group]}, "hooks")
        if event not in data["hooks"]:
            return add_item(text, ["hooks"], [group], event)
        return add_item(text, ["hooks", event], group)

    def _without(self, text: str, handler: JsonPath) -> str:
        """Remove a handler, and whatever is there only to hold it."""
        _, event, group, _, _ = handler
        events = self._parse(text)["hooks"]
        if len(events[event][group]["hooks"]) > 1:
            return remove_item(text, handler)
        if len(events[event]) > 1:
            return remove_item(text, ["hooks", event, group])
        return remove_item(text, ["hooks", event] if len(events) > 1 else ["hooks"])


def _is_own(command: str) -> bool:
    """Whether a command runs one of Confer's hooks, and nothing else. Within quotes, `&` is part of a path."""
    return bool(_OWN_COMMAND.fullmatch(_QUOTED.sub(lambda quoted: re.sub("[;&|]", "", quoted[0]), command)))
