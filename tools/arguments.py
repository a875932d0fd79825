"""The arguments that tools share, and the loose forms in which they are accepted."""

import json
import types
from contextlib import suppress
from enum import Enum, auto
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from conf import limits
from conf.settings import ThinkingMode
from consultation.question import Stance


class Mark(Enum):
    """Annotations for a field."""

    UNLISTED = auto()  # accepted, but not worth the calling agent's context in tools/list
    REMOTE = auto()  # listed only over HTTP
    QUALITY = auto()  # listed only while the quality toolset is on
    KEPT = auto()  # a later call of the same workflow tool on the thread inherits it


def without_none(annotation: Any) -> Any:
    """The type of a field without `| None` and its annotations."""
    if get_origin(annotation) in (Union, types.UnionType):
        kinds = [kind for kind in get_args(annotation) if kind is not type(None)]
        return without_none(kinds[0]) if len(kinds) == 1 else annotation
    return without_none(get_args(annotation)[0]) if get_origin(annotation) is Annotated else annotation


def _loosen(value: Any, annotation: Any) -> Any:
    """The one obvious meaning of a value of the wrong shape; else the value, for validation to refuse."""
    origin = get_origin(annotation)
    if origin in (list, dict) and isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if origin is list:
        return [item for item in value if item not in (None, "")] if isinstance(value, list) else [value]
    if origin is Literal and isinstance(value, str):
        spelled = value.strip().lower().replace("-", "_").replace(" ", "_")
        return next((option for option in get_args(annotation) if str(option).lower() == spelled), value)
    if annotation is str and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return value


class Arguments(BaseModel):
    """The base of every tool's request. Null, and an empty string for an optional argument, mean absent."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _accept_loose_forms(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        accepted = {}
        for name, value in given.items():
            field = cls.model_fields.get(name)
            if field is None or field.annotation is Any:
                accepted[name] = value
            elif value is not None and (value != "" or field.is_required()):
                accepted[name] = _loosen(value, without_none(field.annotation))
        return accepted


class NoArguments(Arguments):
    """The request of a tool that takes none, and ignores any that it is given."""

    model_config = ConfigDict(extra="ignore")


_STANCE_WORDS = {"support": "for", "favor": "for", "pro": "for", "oppose": "against", "critical": "against"}


class Member(Arguments):
    """One member of a panel. A plain name will do, and so will `name:against`."""

    model: str = Field(min_length=1)
    stance: Stance = "neutral"
    stance_prompt: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _accept_names(cls, given: Any) -> Any:
        if isinstance(given, str):
            name, _, stance = given.strip().rpartition(":")
            has_stance = name and stance.lower() in get_args(Stance)
            return {"model": name, "stance": stance} if has_stance else {"model": given.strip()}
        word = given.get("stance") if isinstance(given, dict) else None
        return given | {"stance": _STANCE_WORDS.get(word.lower(), word)} if isinstance(word, str) else given


class InlineFile(Arguments):
    """A file whose content comes with the call."""

    path: str = Field(min_length=1, max_length=1000)
    content: str = Field(max_length=limits.FILE_BYTES)


def _split_names(members: Any) -> Any:
    if not isinstance(members, list):
        return members
    return [part for one in members for part in (one.strip(", ").split(",") if isinstance(one, str) else [one])]


def _files_by_path(files: Any) -> Any:
    if isinstance(files, list) and len(files) == 1 and isinstance(files[0], dict) and "path" not in files[0]:
        return [{"path": path, "content": content} for path, content in files[0].items()]
    return files


def _no_option(test: str) -> str:
    if test.startswith(("-", "@")) or "\0" in test:  # pytest reads @name as a file of options
        raise ValueError("pytest's options are not taken; give files or ids, such as tests/test_a.py::test_b")
    return test


Panel = Annotated[list[Member], BeforeValidator(_split_names), Field(max_length=limits.PANEL_MEMBERS)]
InlineFiles = Annotated[list[InlineFile], BeforeValidator(_files_by_path), Field(max_length=limits.FOLDER_FILES)]
Selection = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_no_option)]],
    Field(description="Only these tests", max_length=100),
]


class ThreadRequest(Arguments):
    """A request on a thread, which the dispatcher loads or starts before the tool runs."""

    continuation_id: str | None = Field(None, title="From an earlier reply")


class ModelRequest(ThreadRequest):
    """The arguments of every tool that consults a model.

    The server's instructions explain them once. Some clients hide those, so a few keep a description.
    """

    prompt: str = Field("", title="The question, with any error text")
    files: list[str] = Field([], description="Absolute paths, globs, path:10-80", max_length=limits.FOLDER_FILES)
    images: list[str] = Field([], title="Paths or data URLs", max_length=limits.IMAGES)
    model: str | None = Field(None, description="Optional", title="A name, alias, `provider/model` or `auto`")
    models: Annotated[
        Panel, Field(description="Several, or auto", json_schema_extra={"items": {"type": "string"}})
    ] = []
    thinking_mode: ThinkingMode | None = Field(None, title="More is slower and dearer; the default is the model's")
    path: Annotated[str | None, Mark.KEPT] = Field(None, description="Project folder")
    inline_files: Annotated[InlineFiles, Mark.REMOTE] = Field([], title="Files that the server cannot read itself")
    auto_context: Annotated[bool | None, Mark.KEPT] = Field(
        None, title="Add related code, as `debug` and the reviews do by default; false sends only what you name"
    )
    dry_run: bool = Field(False, title="Show the files, tokens and likely cost, and call nobody")
    background: bool = Field(False, title="Return a `job_id` at once")
    context_tokens: Annotated[int | None, Mark.UNLISTED, Mark.KEPT] = Field(
        None, title="The budget for related code", ge=0, le=1_000_000
    )
    temperature: Annotated[float | None, Mark.UNLISTED] = Field(None, title="Sent only if given", ge=0, le=2)
