"""Changing variables in the per-user `.env`, around the user's own lines."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from dotenv import set_key, unset_key

from cli.saving import save
from conf.files import normalize_env, parse_env, read_config_text
from foundation.errors import ConfigError

_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./~-]*", re.ASCII)
# dotenv drops the blank lines above a variable that it changes, so they pass through it as comments.
_BLANK_LINE = re.compile(r"^(?=[ \t]*\n)", re.MULTILINE)
_BLANK_LINE_MARK = "#\0"


def store_variables(path: Path, changes: Mapping[str, str | None]) -> None:
    """Set variables, and remove those whose value is None. The file is then readable by its owner alone.

    The changes are made in a draft, so that the file gets all of them or none.
    """
    text = read_config_text(path) if path.is_file() else ""
    existing = parse_env(text, str(path))
    try:
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, ".env")
            draft.write_text(_BLANK_LINE.sub(_BLANK_LINE_MARK, normalize_env(text)), "utf-8")
            for name, value in changes.items():
                if value is not None:
                    quote_mode = "never" if _NEEDS_NO_QUOTES.fullmatch(value) else "always"
                    set_key(draft, name, value.encode("utf-8", "replace").decode(), quote_mode)
                elif name in existing:
                    unset_key(draft, name)
            changed = draft.read_text("utf-8").replace(_BLANK_LINE_MARK, "")
    except OSError as error:
        raise ConfigError(f"Cannot draft {path}: {error.strerror}. Check the space in the temporary folder.") from error
    save(path, changed.encode(), private=True)
