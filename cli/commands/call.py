"""confer call: any tool, with the arguments that an agent would send."""

import json
import sys
from typing import Annotated, Any

import typer

from cli import options
from cli.calls import finish, run_tool
from cli.options import JsonFlag
from cli.piped import read_piped
from cli.replies import show_everything
from cli.terminal import print_json, show_table
from foundation.errors import InputError
from tools.toolsets import TOOLSETS, tools_of


def call(
    tool: Annotated[str | None, typer.Argument(metavar="TOOL", help="Leave it out to list the tools.")] = None,
    arguments: Annotated[str | None, typer.Argument(metavar="JSON", help="An object; - reads it from stdin.")] = None,
    thread: options.ContinueOption = None,
    dry_run: options.DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Call any tool of any toolset with JSON arguments."""
    if tool is None:
        _list_tools(as_json=as_json)
        return
    given = _parse(read_piped(wait=arguments == "-") if arguments in (None, "-") else arguments or "")
    given |= {name: value for name, value in {"continuation_id": thread, "dry_run": dry_run}.items() if value}
    finish(run_tool(tool, given, "all"), as_json=as_json, body=show_everything)


def _parse(text: str) -> dict[str, Any]:
    example = '"{\\"prompt\\": \\"Why?\\"}"' if sys.platform == "win32" else """'{"prompt": "Why?"}'"""
    try:
        given = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"The arguments are not JSON: {error}. Quote them for your shell, as {example}.") from None
    if not isinstance(given, dict):
        raise InputError(f"The arguments must be one JSON object, such as {example}.")
    return given


def _list_tools(*, as_json: bool) -> None:
    tools = [
        {"name": tool.name, "toolset": toolset, "description": tool.description}
        for toolset in TOOLSETS
        for tool in tools_of(toolset)
    ]
    if as_json:
        print_json({"tools": tools})
    else:
        show_table(("Tool", "Toolset", "Use"), [((t["name"], "cyan"), t["toolset"], t["description"]) for t in tools])


def register(app: typer.Typer) -> None:
    app.command(cls=options.ContinuableCommand)(call)
