"""Zen's argument names, turned into Confer's."""

from typing import Any

_RENAMED = {
    "step": "prompt",
    "absolute_file_paths": "files",
    "relevant_files": "files",
    "working_directory_absolute_path": "path",
}


def translate(tool: str, arguments: dict[str, Any], accepted: frozenset[str]) -> dict[str, Any]:
    """`accepted` holds the names that the tool itself takes; these are never renamed."""
    return {name if name in accepted else _RENAMED.get(name, name): value for name, value in arguments.items()}
