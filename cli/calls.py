"""From a command to a tool call, and from its reply to output and an exit code."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import typer

from cli.dispatching import with_dispatcher
from cli.exit_codes import Exit, exit_code
from cli.live import watch
from cli.replies import ReplyPrinter, show_reply
from cli.terminal import print_json
from cli.thread_ids import find_thread, remember_thread
from conversation.caller import Caller
from foundation.errors import ConferError
from runtime.dispatcher import Dispatcher
from tools.base import Reply, Tool


def run_tool(
    tool: str,
    arguments: dict[str, Any],
    toolset: str | None = "consult",
    *,
    runs_code: bool = False,
    variant: Callable[[Tool[Any]], Tool[Any]] | None = None,
) -> Reply:
    """Call a tool, showing its progress.

    The working directory is the default `path`, and a thread's id may be short. `variant` makes, from the tool, the
    one that answers in its place.
    """

    async def work(dispatcher: Dispatcher, caller: Caller) -> Reply:
        services = dispatcher.services
        given = dict(arguments)
        if variant:
            dispatcher.tools[tool] = variant(dispatcher.tools[tool])
        takes_path = tool in dispatcher.tools and "path" in dispatcher.tools[tool].request.model_fields
        if takes_path and not given.get("path") and not services.file_access(caller).denial_reason(Path.cwd()):
            given["path"] = str(Path.cwd())
        if isinstance(given.get("continuation_id"), str):
            given["continuation_id"] = await find_thread(services, given["continuation_id"], here=True)
        try:
            reply = await watch(dispatcher, caller, tool, given)
        except ConferError as interrupted:  # its question and finished answers are in the thread
            if thread_id := interrupted.details.get("continuation_id"):
                remember_thread(services.settings, str(thread_id))
            raise
        if reply.get("continuation_id"):
            remember_thread(services.settings, reply["continuation_id"])
        return reply

    return with_dispatcher(work, toolset, runs_code=runs_code)


def outcome(reply: Reply) -> Exit:
    """The exit code for a tool's reply."""
    if reply.get("status") == "error":
        return exit_code(reply.get("code", "ERROR"))
    return Exit.FAILED if reply.get("status") == "needs_files" else Exit.OK


def finish(
    reply: Reply, *, as_json: bool, body: ReplyPrinter | None = None, bad_news: Callable[[Reply], bool] | None = None
) -> NoReturn:
    """Print the reply and exit. `bad_news` makes a call that worked exit with 1."""
    if as_json:
        print_json(reply)
    else:
        show_reply(reply, body)
    code = outcome(reply)
    if code is Exit.OK and bad_news and bad_news(reply):
        code = Exit.FOUND
    raise typer.Exit(code)
