"""confer context: the code that a question would be sent with."""

from pathlib import Path
from typing import Annotated

import typer

from cli.calls import finish, run_tool
from cli.options import FilesOption, JsonFlag, PromptWords
from cli.piped import PipedInput, prompt_from
from cli.terminal import note, say, short_path
from foundation.text import counted
from tools.base import Reply


def context(
    words: PromptWords = None,
    files: FilesOption = None,
    path: Annotated[str | None, typer.Option(help="The project's folder; by default, the working directory.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The budget; by default, CONFER_CONTEXT_TOKENS.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the code that matters to a question, a traceback or a diff. No model is called."""
    stdin = PipedInput()
    prompt = prompt_from(words, stdin, "git diff | confer context") if words or not files else stdin.read(wait=False)
    reply = run_tool("context", {"prompt": prompt, "files": files, "path": path, "max_tokens": max_tokens})
    finish(stdin.with_warnings(reply), as_json=as_json, body=_show_items)


def _show_items(reply: Reply) -> None:
    for item in reply.get("items", ()):
        place = f"{short_path(Path(reply['path'], item['file']))}:{item['start_line']}-{item['end_line']}"
        if item.get("sent", True):
            say((place, "cyan"), f"  {item['reason']}")
        else:
            say((f"{place}  {item['reason']} (too weak a match to send)", "dim"))
    note((reply.get("content") or f"About {counted(reply['tokens'], 'token')}.", "dim"))


def register(app: typer.Typer) -> None:
    app.command()(context)
