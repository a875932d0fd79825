"""The scope that each project has to itself, for knowledge that is written there without naming one."""

import hashlib
import os
import re
from pathlib import Path

from knowledge.model import LABEL_CHARS, Knowledge, namespace_of
from workspace.git.ignore import common_git_folder

_NAMESPACE = "by-project"


def own_scope(project: Path) -> str:
    """The name of a project's own scope, which all its worktrees share. It may not exist yet. This blocks."""
    git_folder = common_git_folder(project)
    top = git_folder.parent if git_folder.name == ".git" else git_folder
    readable = "-".join(re.findall(r"[a-z0-9]+", top.name.lower()))[:40] or "project"
    return f"{_NAMESPACE}:{readable}-{hashlib.sha256(os.fsencode(git_folder)).hexdigest()[:8]}"


def create_own_scope(knowledge: Knowledge, scope: str, project: Path) -> None:
    """Add a project's own scope, unless it is there."""
    if namespace_of(scope) not in knowledge.namespaces:
        knowledge.put_namespace(_NAMESPACE, "Knowledge that stays with the project where it was written")
    if scope not in knowledge.scopes:
        knowledge.put_scope(scope, f"Written in {project.as_posix()!a}"[:LABEL_CHARS], ())
