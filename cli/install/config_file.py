"""A client's configuration file, read so that it can be written back byte for byte."""

import tomllib
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cli.install.clients import ENTRY, ClientApp
from cli.install.json_edit import line_end, merge_json
from conf.files import parse_json, without_comments
from foundation.decoding import decode
from foundation.errors import ConfigError


class ConfigFile:
    """A client's JSON or TOML configuration, in which only Confer's entry is ever changed."""

    def __init__(self, client: ClientApp, path: Path) -> None:
        """Read the file. Raises ConfigError if it is there and cannot be understood."""
        self.path = path
        self._table = client.table
        self._is_toml = client.is_toml
        try:
            self.raw = path.read_bytes() if path.exists() else None
        except OSError as error:
            raise ConfigError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error
        decoded = decode(self.raw or b"")
        if decoded is None:
            raise ConfigError(f"{path} is not valid UTF-8 or UTF-16 text. Save it as UTF-8.")
        # A client takes an unmarked file for UTF-8, so the entry must be that, whatever else the file holds.
        self._encoding = "utf-8" if decoded.is_guess else decoded.encoding
        exact = (self.raw or b"").decode(self._encoding, "surrogateescape")
        self._text = exact.removeprefix("\ufeff")
        self._mark = exact.removesuffix(self._text)
        self._data = self._object(self._parse(self._text), "the file")
        self.servers = self._optional_object(self._data.get(client.table), client.table)
        self.entry = self._optional_object(self.servers.get(ENTRY), f"{client.table}.{ENTRY}")
        self._optional_object(self.entry.get("env"), f"{client.table}.{ENTRY}.env")

    def entry_after(self, entry: Mapping[str, Any]) -> Mapping[str, Any]:
        """Confer's entry as it will be, once these keys are laid over it."""
        return dict(_merged(self.entry, entry))

    def with_entry(self, entry: Mapping[str, Any]) -> bytes:
        """The file's new bytes, which are parsed again to prove that nothing else changed."""
        changes = {self._table: {ENTRY: entry}}
        expected = _merged(self._data, changes)
        if expected == self._data and self.raw is not None:
            return self.raw
        edits = self._toml_edits(changes) if self._is_toml else [merge_json(self._json_object(), changes)]
        for text in edits:
            with suppress(ConfigError):
                if self._parse(text) == expected:
                    return (self._mark + text).encode(self._encoding, "surrogateescape")
        raise ConfigError(
            f"{self.path} cannot be edited without changing more than Confer's entry, so it was left alone."
            f" Add {self._table}.{ENTRY} yourself, with command {entry['command']} and args {entry['args']}."
        )

    def _parse(self, text: str) -> Any:
        if not self._is_toml:
            return parse_json(text, self.path) if without_comments(text).strip() else {}
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise ConfigError(f"{self.path}: {error}. Correct the TOML there.") from error

    def _object(self, value: Any, place: str) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise ConfigError(f"{self.path}: {place} should hold named entries, not a list or a value. Correct it.")
        return value

    def _optional_object(self, value: Any, place: str) -> dict[str, Any]:
        return {} if value is None else self._object(value, place)

    def _json_object(self) -> str:
        """The text, with an empty object added if it holds only comments or nothing."""
        if without_comments(self._text).strip():
            return self._text
        return self._with_final_newline() + "{}" + line_end(self._text)

    def _with_final_newline(self) -> str:
        return self._text + (line_end(self._text) if self._text and not self._text.endswith("\n") else "")

    def _toml_edits(self, changes: Mapping[str, Any]) -> Iterator[str]:
        """Texts that may hold the changes, the least intrusive first."""
        import tomlkit

        newline = line_end(self._text)
        if not self.entry:
            blank_line = newline if self._text.strip() else ""
            yield self._with_final_newline() + blank_line + tomlkit.dumps(changes).replace("\n", newline)
        with suppress(tomlkit.exceptions.TOMLKitError, ValueError):
            document = tomlkit.parse(self._text)
            if document.as_string() == self._text:  # it reorders some layouts
                _merge_into(document, changes)
                text = document.as_string()
                only_crlf = self._text.count("\n") == self._text.count("\r\n")
                yield text.replace("\r\n", "\n").replace("\n", newline) if only_crlf else text


def _merged(data: Any, changes: Any) -> Any:
    if not (isinstance(data, dict) and isinstance(changes, dict)):
        return changes
    return data | {key: _merged(data.get(key), value) for key, value in changes.items()}


def _merge_into(table: MutableMapping[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and key in table:
            _merge_into(table[key], value)
        elif table.get(key) != value:
            table[key] = value
