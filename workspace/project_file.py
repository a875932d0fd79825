"""A project's `.confer.toml`. It comes with a cloned repository, so it can choose text but never where text goes."""

import hashlib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Final

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from conf import limits
from foundation.decoding import decode
from foundation.errors import ConfigError
from foundation.redaction import find_secrets
from workspace.file_access import FileAccess
from workspace.reading import UnreadableError, read_bytes

NAME: Final = ".confer.toml"

_CREDENTIAL_NAME = re.compile(r"(?:^|[_-])(?:api[_-]?key|key|token|secret|password|url|endpoint)s?$", re.IGNORECASE)
_URL = re.compile(r"[a-z]://", re.IGNORECASE)
_OUTSIDE = re.compile(r"^!?(?:[/~]|[A-Za-z]:|\.\.(?:/|$))|/\.\.(?:/|$)")
_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
_MOST_GLOBS = 100
_KEY_CHARS = 16
_EXPECTED = {
    "design.globs": f'globs must list at most {_MOST_GLOBS} patterns, as ["docs/**/*.md"].',
    "knowledge.scope": 'scope must be "namespace:scope", such as "shop:default".',
}
_SETTING_NAMES = (*_EXPECTED, "check")


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, defer_build=True)


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


class _DesignTable(_Table):
    globs: Annotated[tuple[str, ...] | None, Field(max_length=_MOST_GLOBS), BeforeValidator(_as_list)] = None

    @field_validator("globs")
    @classmethod
    def _inside_the_project(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        from pathspec import GitIgnoreSpec

        globs = tuple(re.sub(r"^(!?)\./", r"\1", glob.replace("\\", "/")) for glob in given if glob)
        for glob in globs:
            if _OUTSIDE.search(glob):
                raise ValueError(f"{glob[:200]!r} leaves the project. Give a path inside it, without '..'.")
            try:
                GitIgnoreSpec.from_lines([glob])
            except (ValueError, re.error):
                raise ValueError(f"{glob[:200]!r} is not a glob. Write it as in .gitignore.") from None
        return globs


class _KnowledgeTable(_Table):
    scope: str | None = Field(default=None, pattern=r"^[^:\s]+:[^:\s]+$")


class _Settings(_Table):
    design: _DesignTable = Field(default_factory=_DesignTable)
    knowledge: _KnowledgeTable = Field(default_factory=_KnowledgeTable)
    check: dict[str, Any] = {}  # validated where it is used, in checks/commands.py


@dataclass(frozen=True)
class ProjectFile:
    """A project's validated `.confer.toml`, with its text, so that an error can name a line."""

    path: Path
    sha256: str | None = None  # of the very bytes that were parsed; None when there is no file
    design_globs: tuple[str, ...] | None = None  # None leaves the choice to Confer
    knowledge_scope: str | None = None
    check: Mapping[str, Any] = field(default_factory=dict)
    text: str = field(default="", repr=False)

    def fault(self, setting: str, message: str) -> ConfigError:
        """An error that points at the line of a dotted name, such as `check.test`."""
        position = 0
        line = ""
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
    file = ProjectFile(path, hashlib.sha256(raw).hexdigest(), text=decoded.text)
    tables = _parse(path, decoded.text)
    _refuse_credentials(file, tables, access)
    settings = _validate(file, tables)
    return replace(
        file, design_globs=settings.design.globs, knowledge_scope=settings.knowledge.scope, check=settings.check
    )


def _parse(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.replace("\xa0", " ").replace("\u200b", ""))
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply. Flatten it.") from None
    except ValueError as error:
        lines = text.rstrip("\n").split("\n")
        position = _POSITION.search(str(error))
        number = min(int(position[1]), len(lines)) if position and position[1] else len(lines)
        remedy = "Correct the TOML there."
        if re.search("[\u201c\u201d\u2018\u2019]", lines[number - 1]):
            remedy = 'Use straight quotes (").'
        elif "\\" in lines[number - 1]:
            remedy = "Write paths with /, or put them in single quotes."
        raise ConfigError(f"{path}, line {number}: {_POSITION.sub('', str(error))}. {remedy}") from None


def _named_values(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _named_values(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for item in value:
            yield from _named_values(item, name)
    else:
        yield name, value


def _refuse_credentials(file: ProjectFile, tables: dict[str, Any], access: FileAccess) -> None:
    for name, value in _named_values(tables, ""):
        named_so = _CREDENTIAL_NAME.search(name.rpartition(".")[2])
        if named_so or (isinstance(value, str) and (_URL.search(value) or _holds_key(value, access))):
            remedy = "Set it in the environment or your own .env; a command that needs one can call a script."
            raise file.fault(name, f"{name[:80]} looks like a key or URL, which a project's file never holds. {remedy}")


def _holds_key(value: str, access: FileAccess) -> bool:
    """Whether a value holds one of the user's secrets or a long one. A test database's short password may stay."""
    secrets = (value[start:end] for start, end in find_secrets(value, access.secrets))
    return any(len(secret) >= _KEY_CHARS or secret in access.secrets for secret in secrets)


def _validate(file: ProjectFile, tables: dict[str, Any]) -> _Settings:
    """Check the tables, and word pydantic's first complaint for someone who edits the file."""
    try:
        return _Settings.model_validate(tables)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")  # a misspelling comes first
    name = ".".join(map(str, fault["loc"][:2]))
    if fault["type"] == "extra_forbidden":
        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name[:80], _SETTING_NAMES, 1, 0.45))
        message = f"there is no setting {name[:80]!r}.{hint} The file takes {', '.join(_SETTING_NAMES)}."
    elif fault["type"] == "value_error":
        message = str(fault["ctx"]["error"])
    else:
        message = _EXPECTED.get(name, f"{name} must be a table. Start it with a line [{name}].")
    raise file.fault(name, message)
