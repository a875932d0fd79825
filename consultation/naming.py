"""Choosing how a question's prompt names files, so that one name means one file throughout a thread."""

import os
from pathlib import Path

from consultation.question import Question
from conversation.threads import Thread
from foundation.text import well_formed
from workspace.path_names import PathNames


def path_names_for(question: Question) -> PathNames:
    """Relative names belong to a thread's first project. A question about another one spells its paths out."""
    thread = question.asker.thread
    folder = question.project.folder
    own = well_formed(str(folder)) if folder else ""
    first = _thread_root(thread)
    home = well_formed(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111 - never raises
    if first:
        return PathNames(first if own in ("", first) else "", home)
    earlier = _names_already_given(own, thread) if own else None
    return PathNames(own, home) if earlier is None else earlier


def _thread_root(thread: Thread) -> str:
    """The folder where the relative paths in a thread's prompts start; empty if it has had none."""
    return thread.latest(lambda data: data.path_names.root or None) or ""


def describe_names(question: Question, names: PathNames) -> str:
    """Tell a model where relative paths start, if that is not the folder that it is asked about."""
    first = _thread_root(question.asker.thread)
    project = question.project
    if first and not names.root:
        return (
            f"This request is about another project, {names.shorten(str(project.folder))}."
            f" The relative paths of earlier messages start at {names.shorten(first)}."
        )
    workspace = question.workspace
    if workspace and names.root and {workspace.project, project.working_folder} != {Path(names.root)}:
        return f"Relative paths start at {names.root}."  # a CLI that explores is told the real folders anyway
    return ""


def _names_already_given(folder: str, thread: Thread) -> PathNames | None:
    """How the thread named this folder's files before it had a project, if it did. They get no second name."""
    prefix = folder + os.sep
    turns = (turn for turn in thread.turns if any(excerpt.path.startswith(prefix) for excerpt in turn.shown))
    return next((turn.data.path_names for turn in turns), None)
