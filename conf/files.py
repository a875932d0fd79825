"""Reading configuration files, with errors that name the file and line."""

import io
import json
import os
import re
from pathlib import Path
from typing import Any

from foundation.decoding import decode
from foundation.errors import ConfigError

_TYPOGRAPHIC_QUOTES = "\u201c\u201d\u2018\u2019"
# Inside double quotes dotenv reads `\n` and `\t` as escapes, which would mangle "C:\new\tools".
_QUOTED_WINDOWS_PATH = re.compile(r'=[ \t]*"([A-Za-z]:\\[^"\'\n]*)"')
_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\u200b\ufeff")
_PLAIN_ASCII = re.compile(rb"[\t\n -~]*")
_NAME = re.compile(r"[\w.-]+", re.ASCII)
_STRING = r'("[^"\\\n]*(?:\\.[^"\\\n]*)*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\r\n]*|/\*[\s\S]*?\*/|[\xa0\u200b]")
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


def read_config_text(path: Path) -> str:
    """A configuration file's text, with `\\n` line ends. Raises ConfigError."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error
    if _PLAIN_ASCII.fullmatch(raw):  # spares start-up the import of the detector
        return raw.decode("ascii")
    decoded = decode(raw)
    if decoded is None:
        raise ConfigError(f"{path} is not a text file. Save it as UTF-8.")
    return decoded.text


def read_config_json(path: Path) -> Any:
    return parse_json(read_config_text(path), path)


def parse_json(text: str, path: Path) -> Any:
    """Parse JSON as people write it by hand, with comments and trailing commas. Raises ConfigError."""
    try:
        return json.loads(without_trailing_commas(without_comments(text)))
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path}, line {error.lineno}: {error.msg}. Correct the JSON there.") from error
    except (RecursionError, ValueError) as error:
        raise ConfigError(f"{path} is nested too deeply, or holds too long a number. Correct the JSON.") from error


def without_comments(text: str) -> str:
    """Blank out comments, and the odd spaces of text pasted from a web page. Every offset stays."""
    return _COMMENT.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def without_trailing_commas(text: str) -> str:
    return _TRAILING_COMMA.sub(lambda found: found[1] or " ", text)


def read_env_file(path: Path) -> dict[str, str]:
    """The variables in a `.env` file; none if it is absent. `${VAR}` is not expanded."""
    return parse_env(read_config_text(path), str(path)) if os.path.isfile(path) else {}  # noqa: PTH113 - never raises


def parse_env(text: str, source: str) -> dict[str, str]:
    """The variables in the text of a `.env` file. A line that is not understood raises ConfigError, by its number."""
    from dotenv.parser import parse_stream

    variables = {}
    for binding in parse_stream(io.StringIO(normalize_env(text))):
        if binding.error or (binding.key and (binding.value is None or not _NAME.fullmatch(binding.key))):
            statement = binding.original.string  # it begins with the blank lines above it
            blank_lines = statement.removesuffix(statement.lstrip()).count("\n")
            line = binding.original.line + blank_lines
            raise ConfigError(f"{source}, line {line}: expected NAME=value. Correct the line, or start it with #.")
        if binding.key:
            variables[binding.key] = (binding.value or "").strip().strip(_TYPOGRAPHIC_QUOTES)
    return variables


def normalize_env(text: str) -> str:
    """Rewrite what dotenv would misread: invisible characters, and Windows paths in double quotes."""
    return _QUOTED_WINDOWS_PATH.sub(r"='\1'", text.translate(_INVISIBLE))
