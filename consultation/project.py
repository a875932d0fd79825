"""Finding the project of a call that may not have named one."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from consultation.question import Asker
from consultation.resources import Resources
from workspace.file_access import FileAccess
from workspace.project import Project, open_project, readable_repository

_FRAME = re.compile(r"""(?:File "|\bat (?:[^\s(]+ \()?)((?:/|[A-Za-z]:\\)[^"\n:()]{1,500})(?:", line |:)\d""")
_INSTALLED = re.compile(r"site-packages|dist-packages|node_modules|[/\\]lib[/\\]python|[/\\]\.\w+[/\\]")
_MOST_FRAMES = 50


async def find_project(
    asker: Asker, resources: Resources, *, path: str | None, files: Sequence[str], text: str
) -> Project:
    """Take it from `path`, else from the first named file in a repository.

    A call with neither has the thread's, the settings', a traceback's or the one that its client is working in.
    """
    if path:
        return await resources.off_loop(open_project, path, asker.access)
    earlier = asker.thread.latest(lambda data: data.folder)
    configured = None if asker.caller.remote else resources.settings.project
    working = [asker.caller.folder] if asker.caller.folder else []
    if not (files or earlier or configured or working or _FRAME.search(text)):
        return Project(asker.access)

    def search() -> Project:
        access = asker.access
        if earlier and not access.denial_reason(Path(earlier)):
            access = replace(access, base=Path(earlier))
        # Files outside any repository point at none, whatever else is known.
        named = (access.resolve(name) for name in files if name.strip())
        implied = chain(_implied_places(earlier, configured, text, access), working)
        for place in named if files else implied:
            repository = None if access.denial_reason(place) else readable_repository(place, access)
            if repository:
                return Project(access, repository, repository, repository)
        return Project(access)

    return await resources.off_loop(search)


def _implied_places(earlier: str | None, configured: Path | None, text: str, access: FileAccess) -> Iterator[Path]:
    if earlier:
        yield Path(earlier)
    if configured:
        yield configured.resolve()
    for name in _FRAME.findall(text)[-_MOST_FRAMES:]:
        if not _INSTALLED.search(name) and os.path.isfile(access.resolve(name)):  # noqa: PTH113 - never raises
            yield access.resolve(name)
