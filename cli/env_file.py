"""Changing variables in the per-user `.env`, around the user's own lines."""

import re
from collections.abc import Mapping
from pathlib import Path

from cli.saving import save
from conf.files import env_statements, read_config_text

_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./~-]*", re.ASCII)


def store_variables(path: Path, changes: Mapping[str, str | None]) -> None:
    """None removes a variable."""
    pending, kept = dict(changes), []
    for name, _, written in env_statements(read_config_text(path) if path.is_file() else "", str(path)):
        if name and name in changes:
            blank_lines = written[: len(written) - len(written.lstrip("\n"))]
            written = blank_lines + _statement(name, pending.pop(name, None))
        kept.append(written)
    text = "".join(kept)
    text += "\n" if text and not text.endswith("\n") else ""
    text += "".join(_statement(name, value) for name, value in pending.items())
    save(path, text.encode("utf-8", "replace"), private=True)


def _statement(name: str, value: str | None) -> str:
    if value is None:
        return ""
    if _NEEDS_NO_QUOTES.fullmatch(value):
        return f"{name}={value}\n"
    escaped = value.replace("\\", "\\\\").replace("'", "\\'")
    return f"{name}='{escaped}'\n"
