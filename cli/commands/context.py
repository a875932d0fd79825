"""confer context: the code that a question would be sent with."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cli.runtime import JsonFlag, print_json, with_dispatcher
from conf.errors import ConferError
from conf.text import decode


def context(
    prompt: Annotated[str, typer.Argument(help="A question, traceback or diff; - reads standard input.")] = "",
    path: Annotated[Path, typer.Option("--path", "-p", help="The project's folder.")] = Path(),
    files: Annotated[list[str] | None, typer.Option("--file", "-f", help="A file under review. Repeatable.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The budget; by default, CONFER_CONTEXT_TOKENS.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the code that matters to a question, best first. No model is called."""
    if prompt == "-" or not (prompt or files or sys.stdin.isatty()):
        prompt = decode(sys.stdin.buffer.read()) or ""
    arguments = {"prompt": prompt, "path": str(path.expanduser().absolute()), "files": files, "max_tokens": max_tokens}
    reply = with_dispatcher(lambda dispatcher, caller: dispatcher.call("context", arguments, caller), "consult")
    if reply["status"] == "error":
        raise ConferError(reply["content"], code=reply.get("code"))
    if as_json:
        print_json(reply)
        return
    for item in reply.get("items", ()):
        note = "" if item.get("sent", True) else " (too weak a match to send)"
        line = f"{item['file']}:{item['start_line']}-{item['end_line']}  {item['reason']}{note}"
        print("".join(character if character.isprintable() else "?" for character in line))
    for note in (*reply.get("warnings", ()), reply.get("content") or f"About {reply['tokens']:,} tokens."):
        print(note, file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(context)
