"""A project's `.confer.toml`. It comes with a cloned repository, so it can choose text but never where text goes."""

import hashlib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Final

from conf import limits
from foundation.decoding import decode
from foundation.errors import ConfigError
from foundation.redaction import find_secrets
from workspace.file_access import FileAccess
from workspace.reading import UnreadableError, read_bytes

NAME: Final = ".confer.toml"

_SETTINGS = {"design": ("globs",), "knowledge": ("scope",), "check": None}  # `check` is validated where it is used
_CREDENTIAL_NAME = re.compile(r"(?:^|[_-])(?:api[_-]?key|key|token|secret|password|url|endpoint)s?$", re.IGNORECASE)
_URL = re.compile(r"[a-z]://", re.IGNORECASE)
_OUTSIDE = re.compile(r"^!?(?:[/~]|[A-Za-z]:|\.\.(?:/|$))|/\.\.(?:/|$)")
_SCOPE = re.compile(r"[^:\s]+:[^:\s]+")
_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
_MOST_GLOBS = 100
_KEY_CHARS = 16


@dataclass(frozen=True)
class ProjectFile:
    path: Path
    sha256: str | None = None  # of the very bytes that were parsed; None when there is no file
    design_globs: tuple[str, ...] | None = None  # None leaves the choice to Confer
    knowledge_scope: str | None = None
    check: Mapping[str, Any] = field(default_factory=dict)
    text: str = field(default="", repr=False)

    def fault(self, setting: str, message: str) -> ConfigError:
        """An error that points at the line of a dotted name, such as `check.test`."""
        position, line = 0, ""
        for name in setting.split("."):
            pattern = re.compile(rf"^[^#\n]*?(?<![\w-]){re.escape(name)}[\"']?[ \t]*[=.\]]", re.MULTILINE)
            if found := pattern.search(self.text, position):
                position = found.start()
                line = f", line {self.text.count(chr(10), 0, position) + 1}"
        return ConfigError(f"{self.path}{line}: {message}")


def read_project_file(folder: Path, access: FileAccess) -> ProjectFile:
    """The file in a project's top folder, or an empty one. Raises ConfigError. This blocks."""
    path = folder / NAME
    if not os.path.lexists(path):
        return ProjectFile(path)
    try:
        raw = read_bytes(path, access, limits.MIB)
    except UnreadableError as error:
        raise ConfigError(f"Cannot read {path} ({error}). Make it a small, readable file.") from None
    decoded = decode(raw)
    if decoded is None:
        raise ConfigError(f"{path} is not a text file. Save it as UTF-8.")
    text = decoded.text
    source, tables = ProjectFile(path, text=text), _parse(path, text)
    _refuse_credentials(source, tables, access)
    _refuse_unknown(source, tables)
    globs, scope = _globs(source, tables.get("design", {})), _scope(source, tables.get("knowledge", {}))
    return ProjectFile(path, hashlib.sha256(raw).hexdigest(), globs, scope, tables.get("check", {}), text)


def _parse(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.replace("\xa0", " ").replace("\u200b", ""))
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply. Flatten it.") from None
    except ValueError as error:
        lines, position = text.rstrip("\n").split("\n"), _POSITION.search(str(error))
        number = min(int(position[1]), len(lines)) if position and position[1] else len(lines)
        remedy = "Correct the TOML there."
        if re.search("[\u201c\u201d\u2018\u2019]", lines[number - 1]):
            remedy = 'Use straight quotes (").'
        elif "\\" in lines[number - 1]:
            remedy = "Write paths with /, or put them in single quotes."
        raise ConfigError(f"{path}, line {number}: {_POSITION.sub('', str(error))}. {remedy}") from None


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    else:
        yield name, value


def _refuse_credentials(file: ProjectFile, tables: dict[str, Any], access: FileAccess) -> None:
    for name, value in _leaves(tables, ""):
        named_so = _CREDENTIAL_NAME.search(name.rpartition(".")[2])
        if named_so or (isinstance(value, str) and (_URL.search(value) or _holds_key(value, access))):
            remedy = "Set it in the environment or your own .env; a command that needs one can call a script."
            raise file.fault(name, f"{name[:80]} looks like a key or URL, which a project's file never holds. {remedy}")


def _holds_key(value: str, access: FileAccess) -> bool:
    """Whether a value holds one of the user's secrets or a long one. A test database's short password may stay."""
    secrets = (value[start:end] for start, end in find_secrets(value, access.secrets))
    return any(len(secret) >= _KEY_CHARS or secret in access.secrets for secret in secrets)


def _refuse_unknown(file: ProjectFile, tables: dict[str, Any]) -> None:
    known = [f"{table}.{name}" if name else table for table, names in _SETTINGS.items() for name in names or ("",)]
    for table, values in tables.items():
        if table in _SETTINGS and not isinstance(values, dict):
            raise file.fault(table, f"{table} must be a table. Start it with a line [{table}].")
        if table not in _SETTINGS:
            unknown = [table]
        else:
            unknown = [f"{table}.{name}" for name in values if name not in (_SETTINGS[table] or values)]
        for name in unknown:
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name[:80], known, 1, 0.45))
            raise file.fault(name, f"there is no setting {name[:80]!r}.{hint} The file takes {', '.join(known)}.")


def _globs(file: ProjectFile, table: dict[str, Any]) -> tuple[str, ...] | None:
    if (given := table.get("globs")) is None:
        return None
    given = [given] if isinstance(given, str) else given
    if not isinstance(given, list) or len(given) > _MOST_GLOBS or not all(isinstance(glob, str) for glob in given):
        raise file.fault("design.globs", f'globs must list at most {_MOST_GLOBS} patterns, as ["docs/**/*.md"].')
    from pathspec import GitIgnoreSpec

    globs = tuple(re.sub(r"^(!?)\./", r"\1", glob.strip().replace("\\", "/")) for glob in given if glob.strip())
    for glob in globs:
        if _OUTSIDE.search(glob):
            raise file.fault("design.globs", f"{glob[:200]!r} leaves the project. Give a path inside it, without '..'.")
        try:
            GitIgnoreSpec.from_lines([glob])
        except (ValueError, re.error):
            raise file.fault("design.globs", f"{glob[:200]!r} is not a glob. Write it as in .gitignore.") from None
    return globs


def _scope(file: ProjectFile, table: dict[str, Any]) -> str | None:
    if (scope := table.get("scope")) is None:
        return None
    if not isinstance(scope, str) or not _SCOPE.fullmatch(scope.strip()):
        raise file.fault("knowledge.scope", 'scope must be "namespace:scope", such as "shop:default".')
    return scope.strip()
