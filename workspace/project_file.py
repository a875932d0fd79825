"""A project's `.confer.toml`. It comes with a cloned repository, so it can choose text but never where text goes."""

import hashlib
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Final

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from conf import limits
from foundation.decoding import decode
from foundation.errors import ConfigError
from foundation.redaction import find_secrets
from workspace.file_access import FileAccess
from workspace.reading import UnreadableError, read_bytes

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

NAME: Final = ".confer.toml"

_CREDENTIAL_NAME = re.compile(r"(?:^|[_-])(?:api[_-]?key|key|token|secret|password|url|endpoint)s?$", re.IGNORECASE)
_URL = re.compile(r"[a-z]://", re.IGNORECASE)
_OUTSIDE = re.compile(r"^!?(?:[/~]|[A-Za-z]:|\.\.(?:/|$))|/\.\.(?:/|$)")
_POSITION = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
_MOST_GLOBS = 100
_INSTRUCTION_CHARS = 4000
_KEY_CHARS = 16
_EXPECTED = {
    "design.globs": f'globs must list at most {_MOST_GLOBS} patterns, as ["docs/**/*.md"].',
    "knowledge.scope": 'scope must be "namespace:scope", such as "shop:default".',
    "review.exclude": f'exclude must list at most {_MOST_GLOBS} patterns, as ["fixtures/", "*.snap"].',
    "review.instructions": f"instructions must be a table of at most {_MOST_GLOBS} lines, as"
    f' "src/auth/**" = "Check every route.", each of up to {_INSTRUCTION_CHARS:,} characters.',
}
_SETTING_NAMES = (*_EXPECTED, "check")


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, defer_build=True)


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


def _normalised(glob: str, top: str = "") -> str:
    """A glob with forward slashes, and `top` in place of a leading `./`."""
    return re.sub(r"^(!?)\./", rf"\1{top}", glob.replace("\\", "/"))


def _spec(*globs: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(_normalised(glob, "/") for glob in globs)


def _require_glob(glob: str) -> None:
    if _OUTSIDE.search(glob):
        raise ValueError(f"{glob[:200]!r} leaves the project. Give a path inside it, without '..'.")
    try:
        _spec(glob)
    except (ValueError, re.error):
        raise ValueError(f"{glob[:200]!r} is not a glob. Write it as in .gitignore.") from None


class _DesignTable(_Table):
    globs: Annotated[tuple[str, ...] | None, Field(max_length=_MOST_GLOBS), BeforeValidator(_as_list)] = None

    @field_validator("globs")
    @classmethod
    def _inside_the_project(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        globs = tuple(_normalised(glob) for glob in given if glob)
        for glob in globs:
            _require_glob(glob)
        return globs


class _ReviewTable(_Table):
    exclude: Annotated[tuple[str, ...], Field(max_length=_MOST_GLOBS), BeforeValidator(_as_list)] = ()
    instructions: dict[str, Annotated[str, Field(max_length=_INSTRUCTION_CHARS)]] = Field(
        default={}, max_length=_MOST_GLOBS
    )

    @field_validator("exclude", "instructions")
    @classmethod
    def _inside_the_project(cls, given: Collection[str]) -> Collection[str]:
        for glob in given:
            _require_glob(re.sub(r"^(!?)/", r"\1", _normalised(glob)))  # a leading slash is the project's top
        return given


class _KnowledgeTable(_Table):
    scope: str | None = Field(default=None, pattern=r"^[^:\s]+:[^:\s]+$")


class _Settings(_Table):
    design: _DesignTable = Field(default_factory=_DesignTable)
    knowledge: _KnowledgeTable = Field(default_factory=_KnowledgeTable)
    review: _ReviewTable = Field(default_factory=_ReviewTable)
    check: dict[str, Any] = {}  # validated where it is used, in checks/commands.py


@dataclass(frozen=True)
class ReviewSettings:
    """The `[review]` table. Its globs are read as in a `.gitignore` at the project's top, where names also start."""

    exclude: tuple[str, ...] = ()
    instructions: Mapping[str, str] = field(default_factory=dict)  # by glob

    @cached_property
    def _excluded(self) -> "GitIgnoreSpec":
        return _spec(*self.exclude)

    def excludes(self, name: str) -> bool:
        """Whether a file is to be left out of reviews."""
        return bool(self.exclude) and self._excluded.match_file(name)

    def instructions_for(self, names: Collection[str]) -> dict[str, str]:
        """The instructions, by their glob, that apply to any of these files."""
        return {
            glob: text for glob, text in self.instructions.items() if text and any(map(_spec(glob).match_file, names))
        }


@dataclass(frozen=True)
class ProjectFile:
    """A project's validated `.confer.toml`, with its text, so that an error can name a line."""

    path: Path
    sha256: str | None = None  # of the very bytes that were parsed; None when there is no file
    design_globs: tuple[str, ...] | None = None  # None leaves the choice to Confer
    knowledge_scope: str | None = None
    review: ReviewSettings = field(default_factory=ReviewSettings)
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
    return parse_project_file(path, raw, access)


def parse_project_file(path: Path, raw: bytes, access: FileAccess) -> ProjectFile:
    """Validate the content of the file that errors are to call `path`. Raises ConfigError."""
    decoded = decode(raw)
    if decoded is None:
        raise ConfigError(f"{path} is not a text file. Save it as UTF-8.")
    file = ProjectFile(path, hashlib.sha256(raw).hexdigest(), text=decoded.text)
    tables = _parse(path, decoded.text)
    _refuse_credentials(file, tables, access)
    settings = _validate(file, tables)
    return replace(
        file,
        design_globs=settings.design.globs,
        knowledge_scope=settings.knowledge.scope,
        review=ReviewSettings(settings.review.exclude, settings.review.instructions),
        check=settings.check,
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
        # An instruction is prose for a model, which may cite a page, and its name is a path such as `src/api_keys`.
        is_prose = name.startswith("review.instructions.")
        text = value if isinstance(value, str) else ""
        looks_so = _CREDENTIAL_NAME.search(name.rpartition(".")[2]) or _URL.search(text)
        if (looks_so and not is_prose) or _holds_key(text, access):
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
