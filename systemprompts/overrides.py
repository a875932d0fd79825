"""Versions of a system prompt that users wrote, as files or at run time."""

import hashlib
import json
import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Final

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from conf.files import read_config_text
from foundation.errors import ConferError, InputError, describe_invalid
from systemprompts.bundled import names

BUNDLED: Final = "bundled"

_TASK_TYPES = {"code_generation": "implement", "refactoring": "implement_refactoring", "code_review": "codereview"}
# These stay in the user's message, where they cannot pass for instructions or spoil a provider's cache.
_ELSEWHERE = {"{input}": "(the request in the user's message)", "{context}": "(the material in the user's message)"}

_Short = Annotated[str, StringConstraints(max_length=2000)]


class PromptVersion(BaseModel):
    """A user's version of a system prompt."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    type: str  # a prompt's name, or a task type that stands for one
    version: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,39}$")
    template: str = Field(pattern=r"\S", max_length=100_000)
    role: _Short = ""
    constraints: Annotated[list[_Short], Field(max_length=100)] | _Short = []
    output_schema: dict[str, Any] | _Short = ""
    tags: list[_Short] = Field(default=[], max_length=50)
    description: _Short = ""

    @property
    def name(self) -> str:
        return _TASK_TYPES.get(self.type, self.type)

    @property
    def text(self) -> str:
        """The prompt as a model gets it: the role, the template, the constraints and the form of the answer."""
        template = self.template.strip()
        schema = self.output_schema
        for placeholder, pointer in _ELSEWHERE.items():
            template = template.replace(placeholder, pointer)
        rules = self.constraints if isinstance(self.constraints, str) else "\n".join(f"- {c}" for c in self.constraints)
        form = schema and f"Answer in this form: {schema if isinstance(schema, str) else json.dumps(schema)}"
        return "\n\n".join(part for part in (self.role, template, rules, form) if isinstance(part, str) and part)


def prompt_name(given: str) -> str:
    """The name of the prompt that a name or a task type stands for. Raises InputError."""
    name = _TASK_TYPES.get(given, given)
    if name not in names():
        hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name[:80], names(), 1))
        raise InputError(f"There is no prompt {given[:80]!r}.{hint} Choose from {', '.join(names())}.")
    return name


def parse_version(fields: object) -> PromptVersion:
    """Validate the fields of a version. Raises InputError."""
    given = {key: value for key, value in fields.items() if value is not None} if isinstance(fields, dict) else fields
    try:
        prompt = PromptVersion.model_validate(given)
    except ValidationError as error:
        raise InputError(f"Invalid prompt version. {describe_invalid(error)}.") from None
    prompt_name(prompt.type)
    if prompt.version.startswith(BUNDLED):
        raise InputError(f"Versions that start with {BUNDLED} are Confer's own. Use one such as v2.")
    return prompt


def read_overrides(folder: Path) -> tuple[list[PromptVersion], list[str]]:
    """Read the files `NAME.VERSION.md`, and say why any could not be used. `NAME.md` is versioned by content."""
    found = []
    faults = []
    for file in sorted(folder.glob("[!.]*.md")):
        name, _, version = file.stem.partition(".")
        try:
            text = read_config_text(file)
            version = version or f"0-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
            found.append(parse_version({"type": name, "version": version, "template": text}))
        except ConferError as error:
            faults.append(f"The prompt file {file} is not used. {error}")
    return found, faults


def newest(versions: Iterable[str]) -> str:
    """The highest version. Numbers compare as numbers, so v10 follows v9, and a leading v does not count."""

    def order(version: str) -> list[str]:
        return [part.zfill(40) if part.isdigit() else part for part in re.findall(r"\d+|\D+", version.lstrip("vV"))]

    return max(versions, key=order, default=BUNDLED)
