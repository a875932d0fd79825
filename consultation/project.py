"""The project that a call points at."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from foundation.errors import InputError, RefusedError
from tools.arguments import ModelRequest
from tools.call import Call
from workspace.file_access import FileAccess, repository_of

_FRAME = re.compile(r"""(?:File "|\bat (?:[^\s(]+ \()?)((?:/|[A-Za-z]:\\)[^"\n:()]{1,500})(?:", line |:)\d""")
_INSTALLED = re.compile(r"site-packages|dist-packages|node_modules|[/\\]lib[/\\]python|[/\\]\.\w+[/\\]")


@dataclass(frozen=True)
class Project:
    access: FileAccess  # relative paths start in the folder that the call gave
    repository: Path | None = None
    folder: Path | None = None  # the repository, or else the plain folder that was given
    file: Path | None = None  # what `path` named, if that was no folder

    def working_folder(self, request: ModelRequest) -> Path | None:
        """The folder that the call gave, which may lie below the repository's top; else the project's."""
        return self.access.base if request.path else self.folder


def open_folder(call: Call, path: str) -> Path:
    """A folder that the caller may read, resolved; for a file, the folder around it."""
    folder = call.access.resolve(path)
    if refusal := call.access.denial_reason(folder):
        raise RefusedError(f"The folder {path} cannot be read: {refusal}.")
    if not os.path.exists(folder):  # noqa: PTH110 - never raises
        raise InputError(f"The folder {path} does not exist. Give the project's absolute path.")
    return folder if folder.is_dir() else folder.parent


def project_at(call: Call, folder: Path) -> Project:
    repository = _repository_within_reach(folder, call.access)
    return Project(replace(call.access, base=folder), repository, repository or folder)


async def find_project(call: Call, request: ModelRequest) -> Project:
    """From `path`, else the first named file in a repository, the thread, the client's project or a traceback."""
    earlier = call.thread.latest("folder")
    if not (request.path or request.files or earlier or call.settings.project or _FRAME.search(request.prompt)):
        return Project(call.access)
    return await call.services.off_loop(_find, call, request, earlier)


def _find(call: Call, request: ModelRequest, earlier: str | None) -> Project:
    if request.path:
        project, named = project_at(call, open_folder(call, request.path)), call.access.resolve(request.path)
        return project if named == project.access.base else replace(project, file=named)
    access = call.access
    if earlier and not access.denial_reason(Path(earlier)):
        access = replace(access, base=Path(earlier))
    for place in _places(call, request, access, earlier):
        if not access.denial_reason(place) and (repository := _repository_within_reach(place, access)):
            return Project(access, repository, repository)
    return Project(access)


def _places(call: Call, request: ModelRequest, access: FileAccess, earlier: str | None) -> Iterator[Path]:
    yield from (access.resolve(name) for name in request.files if name.strip())
    if request.files:
        return  # files outside any repository point at none
    if earlier:
        yield Path(earlier)
    if call.settings.project and not call.caller.remote:
        yield call.settings.project.resolve()
    frames = (access.resolve(path) for path in _FRAME.findall(request.prompt)[-50:] if not _INSTALLED.search(path))
    yield from (frame for frame in frames if os.path.isfile(frame))  # noqa: PTH113 - never raises


def _repository_within_reach(place: Path, access: FileAccess) -> Path | None:
    """A remote caller's root may lie inside a larger repository; the project then ends at the root."""
    repository = repository_of(place)
    if repository and access.denial_reason(repository):
        return next((root for root in access.roots or () if place.is_relative_to(root)), None)
    return repository
