"""What every command needs: a dispatcher, an identity, JSON output and exit codes."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import Annotated, Any, TypeVar

import typer

from cli.replies import show_reply
from conf.errors import ConferError
from conf.logs import start_logging
from conf.settings import Settings, load_settings
from conversation.caller import Caller
from protocol.dispatcher import Dispatcher, open_dispatcher

T = TypeVar("T")

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Exit(IntEnum):
    OK = 0
    FOUND = 1  # it worked, and the result is bad news: findings, failing checks, faults
    USAGE = 2
    CONFIGURATION = 3
    FAILED = 4  # a provider or the store
    REFUSED = 5
    INTERRUPTED = 130


def exit_code(error_code: str) -> Exit:
    if error_code in ("CONFIGURATION", "INTERRUPTED"):
        return Exit[error_code]
    if error_code in ("PERMISSION_DENIED", "BUDGET_EXCEEDED"):
        return Exit.REFUSED
    failed = error_code in ("ERROR", "INTERNAL", "PROVIDER_ERROR", "STORE_UNAVAILABLE", "CANCELLED", "JOB_LOST")
    return Exit.FAILED if failed else Exit.USAGE


def operator(settings: Settings) -> Caller:
    """Whoever runs the command can open the store itself, and so is its administrator."""
    return Caller(settings.agent or "cli", settings.agent_type or "human", frozenset({"read", "write", "admin"}))


def with_dispatcher(work: Callable[[Dispatcher, Caller], Awaitable[T]], toolset: str | None = None) -> T:
    """Run one command's work. `toolset` is switched on for it, since typing the command is asking for it."""
    settings = load_settings()
    if toolset:
        settings = settings.model_copy(update={"toolsets": (*settings.toolsets, toolset), "disabled_tools": ()})
    start_logging(settings)

    async def main() -> T:
        async with open_dispatcher(settings) as dispatcher:
            return await work(dispatcher, operator(settings))

    return asyncio.run(main())


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2, default=str)


def print_json(value: Any) -> None:
    print(json_text(value))


def report_failure(error: ConferError, *, as_json: bool) -> Exit:
    reply = {"status": "error", "content": str(error), "code": error.code, **error.details}
    (print_json if as_json else show_reply)(reply)
    return exit_code(error.code)
