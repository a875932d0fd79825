"""From a caller's raw arguments to a tool's request."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from conf import limits
from conf.settings import Settings
from foundation.errors import InputError, describe_invalid
from foundation.text import well_formed
from runtime.schema import input_schema
from tools.arguments import Mark
from tools.base import R, Tool


def validate(tool: Tool[R], arguments: dict[str, Any], settings: Settings) -> R:
    """Make a tool's request from its arguments. Raises InputError, which names what to correct."""
    accepted = frozenset(tool.request.model_fields)
    unknown = [name for name in arguments if name not in accepted]
    if unknown and tool.request.model_config.get("extra") == "forbid":
        listed = ", ".join(input_schema(tool.request, [Mark.QUALITY, Mark.REMOTE])["properties"])
        raise InputError(
            f"{tool.name} has no argument {unknown[0][:80]!r}.{nearest(unknown[0], accepted)} It takes: {listed}."
        )
    try:
        request = tool.request.model_validate(arguments)
    except ValidationError as error:
        raise InputError(f"Invalid arguments for {tool.name}. {describe_invalid(error)}.") from None
    texts = request.model_dump(include={"prompt", "findings"}).values()
    size = max((len(text) for text in texts if isinstance(text, str)), default=0)
    if size > settings.prompt_chars:
        raise InputError(
            f"The prompt has {size:,} characters, and the limit is {settings.prompt_chars:,}. Save the long part to"
            " a file, and name that in `files`.",
            code="PROMPT_TOO_LARGE",
            prompt_size=size,
            limit=settings.prompt_chars,
        )
    return request


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known name that was probably meant; empty if none is near."""
    word = name[:80].lower()
    names = sorted(known)
    matches = get_close_matches(word, names, n=1, cutoff=0.7) or [each for each in names if word in each.split("_")]
    return f" Did you mean {matches[0]!r}?" if matches else ""


def well_formed_arguments(value: Any, depth: int = 0) -> Any:
    """The arguments with every text fit for a UTF-8 wire or store. Raises InputError if they nest too deeply."""
    if depth > limits.NESTING:
        raise InputError(f"The arguments are nested more than {limits.NESTING} levels deep. Flatten them.")
    if isinstance(value, dict):
        return {well_formed(key): well_formed_arguments(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [well_formed_arguments(item, depth + 1) for item in value]
    return well_formed(value) if isinstance(value, str) else value
