"""Reading configuration files, with errors that name the file and line."""

import io
import json
import re
from pathlib import Path
from typing import Any

from conf.errors import ConfigError
from conf.text import decode

_TYPOGRAPHIC_QUOTES = "\u201c\u201d\u2018\u2019"
# Inside double quotes dotenv reads `\n` and `\t` as escapes, which would mangle "C:\new\tools".
_QUOTED_WINDOWS_PATH = re.compile(r'=[ \t]*"([A-Za-z]:\\[^"\'\n]*)"')


def read_config_text(path: Path) -> str:
    try:
        text = decode(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    if text is None:
        raise ConfigError(f"{path} is not a text file. Save it as UTF-8.")
    return text


def read_config_json(path: Path) -> Any:
    try:
        return json.loads(read_config_text(path))
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path}, line {error.lineno}: {error.msg}. Correct the JSON there.") from error


def read_env_file(path: Path) -> dict[str, str]:
    """The variables in a `.env` file; none if it is absent. `${VAR}` is not expanded."""
    if not path.is_file():
        return {}
    from dotenv.parser import parse_stream

    text = _QUOTED_WINDOWS_PATH.sub(r"='\1'", read_config_text(path).replace("\xa0", " ").replace("\u200b", ""))
    variables = {}
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or (binding.key and binding.value is None):
            source = binding.original.string
            line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
            raise ConfigError(f"{path}, line {line}: expected NAME=value. Correct the line, or start it with #.")
        if binding.key and binding.value is not None:
            variables[binding.key] = binding.value.strip().strip(_TYPOGRAPHIC_QUOTES)
    return variables
