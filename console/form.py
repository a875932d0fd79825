"""The form that starts a run: its tasks and fields, and the tool's arguments that they stand for."""

import re
from collections.abc import Mapping
from typing import Any, Final, NamedTuple

from conversation.turns import Turn
from foundation.errors import InputError
from review.review import stored_review


class FormTask(NamedTuple):
    """One choice of the form: a tool, the fields that it takes, and the arguments that the choice fixes."""

    title: str
    tool: str
    fields: tuple[str, ...]
    fixed: Mapping[str, str] = {}
    needs_prompt: bool = True


# By the argument's name, which is also the field's.
LABELS: Final = {
    "prompt": "Prompt",
    "models": "Models",
    "path": "Project folder",
    "files": "Files",
    "continuation_id": "Continues the thread",
    "compare_to": "Compare with",
    "only": "Only these paths",
    "select": "Only these tests",
    "max_cost_usd": "Most to spend, in dollars",
    "thinking_mode": "Thinking",
    "inline_files": "Paste a file",
    "cross_check": "Cross-check lone findings",
    "prove": "Prove findings with tests",
}

_ASKING = ("prompt", "models", "path", "files", "code", "thinking_mode", "continuation_id")
_REVIEWING = (*_ASKING, "compare_to", "only", "max_cost_usd", "cross_check", "prove")
_PATCHING = (*_ASKING, "select", "max_cost_usd")
TASKS: Final = {
    "chat": FormTask("Ask", "chat", _ASKING),
    "codereview": FormTask("Review code", "codereview", _REVIEWING, needs_prompt=False),
    "precommit": FormTask("Review the uncommitted change", "precommit", _REVIEWING, needs_prompt=False),
    "debug": FormTask("Debug", "debug", _REVIEWING),
    "consensus": FormTask("Get a consensus", "consensus", _ASKING),
    "code_generation": FormTask("Write a tested patch", "implement", _PATCHING, {"task_type": "code_generation"}),
    "refactoring": FormTask("Refactor", "implement", _PATCHING, {"task_type": "refactoring"}),
    "check": FormTask("Lint and test", "check", ("path", "select"), needs_prompt=False),
}

_LISTS = ("files", "only", "select")
_PHRASES = {
    "call precommit": f"choose “{TASKS['precommit'].title}”",
    "use chat": f"choose “{TASKS['chat'].title}”",
    ", or after the options of `confer review`": "",
    " (--max-cost)": "",
    "in `content`": "under “Answers”",
    "files.omitted": "“Left out”",
    **{f"Invalid arguments for {task.tool}.": "The form cannot be used." for task in TASKS.values()},
    "listmodels shows": f"The list under “{LABELS['models']}” shows",
    "with listmodels": f"in the list under “{LABELS['models']}”",
    "`model`": f"“{LABELS['models']}”",
    **{f"`{name}`": f"“{label}”" for name, label in LABELS.items()},
    **{name: f"“{label}”" for name, label in LABELS.items() if "_" in name},
}
# Not inside a longer name or a path.
_PHRASE = re.compile("|".join(rf"(?:(?<![\w/])|(?=\W)){re.escape(phrase)}(?![\w/]|\.\w)" for phrase in _PHRASES))
_INVALID = re.compile(rf"(?<=[.;] )({'|'.join(LABELS)})(?:\.\d+)?(?=: )")  # as `describe_invalid` names one


def arguments_for(task: FormTask, form: Mapping[str, str]) -> dict[str, Any]:
    """The arguments of a filled form. Raises InputError if the task needs a field that is empty."""
    filled = {name: form[name] for name in task.fields if form.get(name, "").strip()}
    names = [name.strip() for name in filled.pop("models", "").split(",") if name.strip()]
    _require_enough(task, filled, len(names))
    arguments: dict[str, Any] = {name: text if name == "prompt" else text.strip() for name, text in filled.items()}
    for name in filled.keys() & _LISTS:
        arguments[name] = [line.strip() for line in filled[name].splitlines() if line.strip()]
    if len(names) > 1 or (names and task.tool == "consensus"):
        arguments["models"] = names
    elif names:
        arguments["model"] = names[0]
    if arguments.pop("code", None):
        arguments["inline_files"] = [{"path": form.get("code_name", "pasted"), "content": form["code"]}]
    return arguments | dict(task.fixed)


def _require_enough(task: FormTask, filled: Mapping[str, str], model_count: int) -> None:
    if task.needs_prompt and "prompt" not in filled:
        raise InputError("Say what you want in `prompt`.")
    if task.tool == "implement" and model_count > 1:
        raise InputError("One model writes a patch. Name only one in `models`.")
    if task.tool == "check" and "path" not in filled:
        raise InputError("Give the project to check as `path`.")


def follow_up_of(last: Turn) -> str | None:
    """The task that repeats a review, or a question that got no answer. None after any other turn."""
    if not (last.data.unanswered or stored_review(last)):
        return None
    return next((name for name, task in TASKS.items() if task.tool == last.tool), None)


def in_form_words(error: str) -> str:
    """An error that was written for a tool's caller, with the form's labels in place of the arguments' names."""
    labelled = _INVALID.sub(lambda found: f"“{LABELS[found[1]]}”", error)
    return _PHRASE.sub(lambda found: _PHRASES[found[0]], labelled)
