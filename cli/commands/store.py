"""confer store: moving everything to another back end."""

import asyncio
from contextlib import aclosing
from typing import Annotated

import typer

from cli.options import JsonFlag
from cli.terminal import print_json, say
from conf.settings import Settings, load_settings
from foundation.errors import ConfigError, InputError
from foundation.plugins import Plugins
from runtime.plugins import load_plugins
from storage.backends import open_store
from storage.base import Store
from storage.copying import Copied, copy_store
from storage.memory import MemoryStore

_URL = "sqlite:///PATH, redis://HOST:PORT, or `current` for the store in use."


def _open(url: str, argument: str, settings: Settings, plugins: Plugins) -> Store:
    try:
        store = open_store(settings.store if url == "current" else url, plugins.stores)
    except ConfigError as error:
        raise InputError(str(error).replace("CONFER_STORE", argument)) from None
    if isinstance(store, MemoryStore):
        raise InputError(f"{argument} is a memory store, which ends with its process. Give {_URL}")
    return store


async def _copy(source_url: str, target_url: str) -> Copied:
    settings = load_settings()
    plugins = load_plugins(settings)
    async with (
        aclosing(_open(source_url, "FROM", settings, plugins)) as source,
        aclosing(_open(target_url, "TO", settings, plugins)) as target,
    ):
        if source.files and not source.files[0].exists():
            raise InputError(f"There is no store at {source.files[0]}. Check FROM.")
        if source_url == target_url or (source.files and source.files == target.files):
            raise InputError("FROM and TO are the same store. Give the new one as TO.")
        return await copy_store(source, target)


def copy(
    source: Annotated[str, typer.Argument(metavar="FROM", help=_URL)],
    target: Annotated[str, typer.Argument(metavar="TO", help="Likewise. Nothing in it is overwritten.")],
    as_json: JsonFlag = False,
) -> None:
    """Copy everything to another store, and check the result. Stop the servers first."""
    copied = asyncio.run(_copy(source, target))
    if as_json:
        print_json({"status": "complete", **copied._asdict()})
    else:
        say(f"Copied and checked. Logs: {copied.logs:,}, entries: {copied.entries:,}, records: {copied.records:,}.")
        say("Set CONFER_STORE to the new store to use it.")


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Move threads, tokens and the rest between stores.", no_args_is_help=True)
    group.command()(copy)
    app.add_typer(group, name="store")
