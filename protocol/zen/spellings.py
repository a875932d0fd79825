"""Zen's argument names, its older ones and loose ones, turned into Confer's."""

import re
from typing import Any

from foundation.errors import InputError

_SYNONYMS = {
    "prompt": (
        *("step", "question", "error_description", "original_request", "current_analysis"),
        *("query", "message", "task"),
    ),
    "files": ("absolute_file_paths", "relevant_files", "file", "file_path", "file_paths", "paths"),
    "content": ("message", "text"),
    "images": ("image",),
    "path": ("working_directory_absolute_path", "working_directory", "cwd", "project_path", "repo_path", "repo"),
    "continuation_id": ("session_id", "thread_id", "conversation_id"),
    "session_id": ("continuation_id", "thread_id", "conversation_id"),
    "model": ("model_name",),
    "thinking_mode": ("thinking", "reasoning_effort"),
    "compare_to": ("base", "base_branch", "base_ref"),
    "relevant_context": ("relevant_methods",),
    "focus_on": ("focus", "focus_areas"),
    "focus_areas": ("focus", "focus_on"),
}
_LISTS = ("files", "images", "relevant_context", "focus_areas")
# What once had an argument of its own is now a labelled part of the prompt.
_PROMPT_PARTS = {
    "context": "Context",
    **dict.fromkeys(
        ("error_context", "error", "error_message", "traceback", "stack_trace", "backtrace"), "Error output"
    ),
    "runtime_info": "Runtime",
    "previous_attempts": "Already tried",
    "focus_areas": "Focus",
}
# The server keeps a consensus's state itself, and members never see the caller's findings.
_CONSENSUS_STATE = ("total_steps", "next_step_required", "findings", "current_model_index", "model_responses")
_ZEN_FILES = ("absolute_file_paths", "relevant_files")
_PROMPT_FILE = re.compile(r"(?:^|[/\\])prompt\.txt$")


def translate(tool: str, arguments: dict[str, Any], accepted: frozenset[str]) -> dict[str, Any]:
    """Rename arguments to Confer's names. Those in `accepted`, which the tool itself takes, are never renamed."""
    translated = {name: value for name, value in arguments.items() if name in accepted}
    parts = []
    for name, value in arguments.items():
        if name in accepted:
            continue
        if target := _meaning(name, accepted):
            translated[target] = _joined(target, translated.get(target), name, value)
        elif name in _PROMPT_PARTS and "prompt" in accepted:
            parts += [f"{_PROMPT_PARTS[name]}:\n{_text(value)}"] if value else []
        elif not _retired(tool, name, accepted):
            translated[name] = value
    if "prompt" in accepted:
        saved = [file for name in _ZEN_FILES for file in _listed(arguments.get(name)) if _PROMPT_FILE.search(str(file))]
        parts += [f"The full request is in {file}. Answer it as if it stood here." for file in saved[:1]]
    if parts:
        translated["prompt"] = "\n\n".join(filter(None, [_text(translated.get("prompt") or ""), *parts]))
    return translated


def _meaning(name: str, accepted: frozenset[str]) -> str | None:
    spelled = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    targets = [spelled, *(target for target, synonyms in _SYNONYMS.items() if spelled in synonyms)]
    return next((target for target in targets if target in accepted), None)


def _retired(tool: str, name: str, accepted: frozenset[str]) -> bool:
    if tool == "consensus" and name in (*_CONSENSUS_STATE, "confidence", "backtrack_from_step"):
        return True
    return name == "use_websearch" and "prompt" in accepted


def _joined(target: str, earlier: Any, name: str, value: Any) -> Any:
    """Join the values of two spellings of one argument, so that neither is lost."""
    if earlier in (None, "", [], value):
        return value
    if value in (None, "", []):
        return earlier
    if target in _LISTS:
        return [*_listed(earlier), *_listed(value)]
    if target in ("prompt", "focus_on"):
        return f"{_text(earlier)}\n\n{_text(value)}"
    raise InputError(f"{name[:80]} means {target}, which was given too, with another value. Pass only {target}.")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(value: Any) -> str:
    return "\n".join(map(str, _listed(value)))
