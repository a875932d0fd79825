"""The short ways to name a thread: `last`, or the start of its id."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Final

from cli.dispatching import with_dispatcher
from conf.settings import Settings
from conversation.caller import Caller
from conversation.threads import Thread
from foundation.errors import InputError, NotFoundError
from runtime.dispatcher import Dispatcher
from tools.services import Services
from workspace.file_access import repository_of

LAST: Final = "last"


async def find_thread(services: Services, name: str, *, here: bool) -> str:
    """The whole id of the thread that a name stands for.

    A name that matches nothing is returned as it is, for loading to refuse. With `here`, `last` is the last thread of
    this project: to continue another's would send that one's code.
    """
    name = name.strip()
    if name == LAST:
        try:
            return _marker(services.settings, here=here).read_text(encoding="utf-8").strip()
        except (OSError, ValueError):
            where = f"in {_project()}" if here else "yet"
            raise NotFoundError(
                f"No command has made a thread {where}. `confer threads` lists all threads; give one's id."
            ) from None
    matches = await services.threads.starting_with(name)
    if len(matches) > 1 and name not in matches:
        raise InputError(f"{len(matches)} threads start with {name}. Give more of the id.")
    return matches[0] if matches else name


def load_threads(names: list[str], *, here: bool = False) -> list[Thread]:
    """The threads that the names stand for, each once. See `find_thread`."""

    async def load(dispatcher: Dispatcher, caller: Caller) -> list[Thread]:
        ids = dict.fromkeys([await find_thread(dispatcher.services, name, here=here) for name in names])
        return [await dispatcher.services.threads.load(thread_id, caller) for thread_id in ids]

    return with_dispatcher(load)


def remember_thread(settings: Settings, thread_id: str) -> None:
    """Make this the thread that `last` names."""
    with suppress(OSError):  # the answer matters more than the shortcut
        for marker in (_marker(settings, here=False), _marker(settings, here=True)):
            marker.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            marker.write_text(thread_id, encoding="utf-8")


def _marker(settings: Settings, *, here: bool) -> Path:
    """The file that names the last thread. It is not in the store, which agents and colleagues write to as well."""
    if not here:
        return settings.folders.data / "last-thread"
    return settings.folders.data / "last-threads" / hashlib.sha256(os.fsencode(_project())).hexdigest()[:32]


def _project() -> Path:
    return repository_of(Path.cwd()) or Path.cwd()
