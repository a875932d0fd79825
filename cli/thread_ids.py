"""The short ways to name a thread: `last`, or the start of its id."""

from contextlib import suppress
from pathlib import Path
from typing import Final

from cli.runtime import with_dispatcher
from conf.errors import InputError, NotFoundError
from conf.settings import Settings
from conversation.caller import Caller
from conversation.threads import Thread
from protocol.dispatcher import Dispatcher
from tools.services import Services

LAST: Final = "last"


async def find_thread(services: Services, name: str) -> str:
    """The whole id. A name that matches nothing is returned as it is, for loading to refuse."""
    name = name.strip()
    if name == LAST:
        try:
            return _marker(services.settings).read_text(encoding="utf-8").strip()
        except (OSError, ValueError):
            raise NotFoundError("No command has made a thread yet. `confer threads` lists those of agents.") from None
    matches = await services.threads.starting_with(name)
    if len(matches) > 1 and name not in matches:
        raise InputError(f"{len(matches)} threads start with {name}. Give more of the id.")
    return matches[0] if matches else name


def load_threads(names: list[str]) -> list[Thread]:
    async def load(dispatcher: Dispatcher, caller: Caller) -> list[Thread]:
        ids = dict.fromkeys([await find_thread(dispatcher.services, name) for name in names])
        return [await dispatcher.services.threads.load(thread_id, caller) for thread_id in ids]

    return with_dispatcher(load)


def remember_thread(settings: Settings, thread_id: str) -> None:
    with suppress(OSError):  # the answer matters more than the shortcut
        settings.folders.data.mkdir(parents=True, exist_ok=True, mode=0o700)
        _marker(settings).write_text(thread_id, encoding="utf-8")


def _marker(settings: Settings) -> Path:
    # Not in the store, which agents and colleagues write to as well.
    return settings.folders.data / "last-thread"
