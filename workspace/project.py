"""The project that a call points at."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from foundation.errors import InputError, RefusedError
from workspace.file_access import FileAccess, repository_of


@dataclass(frozen=True)
class Project:
    """Where a call's code is. A call that points nowhere has only `access`."""

    access: FileAccess  # relative paths start in the folder that the call gave
    repository: Path | None = None
    folder: Path | None = None  # the repository, or else the plain folder that was given
    working_folder: Path | None = None  # the folder that the call gave, which may lie below that; else the same
    file: Path | None = None  # what `path` named, if that was no folder


def open_folder(path: str, access: FileAccess) -> Path:
    """Resolve a folder that the caller may read; for a file, the folder around it. This blocks."""
    folder = access.resolve(path)
    denial = access.denial_reason(folder)
    if denial:
        raise RefusedError(f"The folder {path} cannot be read: {denial}.")
    if not os.path.exists(folder):  # noqa: PTH110 - never raises
        raise InputError(f"The folder {path} does not exist. Give the project's absolute path.")
    return folder if folder.is_dir() else folder.parent


def project_at(folder: Path, access: FileAccess) -> Project:
    """The project around a resolved folder. This blocks."""
    repository = readable_repository(folder, access)
    top = repository or folder
    return Project(replace(access, base=folder), repository, top, top)


def open_project(path: str, access: FileAccess) -> Project:
    """The project that a caller's `path` names. This blocks."""
    folder = open_folder(path, access)
    named = access.resolve(path)
    return replace(project_at(folder, access), working_folder=folder, file=None if named == folder else named)


def readable_repository(place: Path, access: FileAccess) -> Path | None:
    """The repository around a place. A remote caller's root may lie inside a larger one, which then ends there."""
    repository = repository_of(place)
    if repository and access.denial_reason(repository):
        return next((root for root in access.roots or () if place.is_relative_to(root)), None)
    return repository
