"""confer ask, debug and consensus: a question for one model or several."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from cli import options
from cli.calls import finish, run_tool
from cli.piped import prompt_from
from cli.runtime import JsonFlag


def _asking(tool: str, example: str) -> Callable[..., None]:
    def command(
        words: options.Words = None,
        files: options.Files = None,
        images: options.Images = None,
        models: options.Models = None,
        panel: options.Panel = False,
        thinking: options.Thinking = None,
        context: options.Context = None,
        thread: options.Continue = None,
        dry_run: options.DryRun = False,
        as_json: JsonFlag = False,
    ) -> None:
        arguments = options.shared(files, thinking, context, thread, dry_run) | options.seats(models, panel=panel)
        finish(run_tool(tool, arguments | {"prompt": prompt_from(words, example), "images": images}), as_json=as_json)

    return command


def consensus(
    words: options.Words = None,
    files: options.Files = None,
    models: options.Models = None,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="A model that weighs the answers.")] = None,
    thinking: options.Thinking = None,
    context: options.Context = None,
    thread: options.Continue = None,
    dry_run: options.DryRun = False,
    as_json: JsonFlag = False,
) -> None:
    """Put a proposal to a panel. A member may take a side, as -m NAME:against."""
    arguments = {
        "prompt": prompt_from(words, 'confer consensus "Should we move the queue to Postgres?"'),
        **options.shared(files, thinking, context, thread, dry_run),
        **options.seats(models, panel=True),
    }
    finish(run_tool("consensus", arguments | {"judge": judge}), as_json=as_json)


def register(app: typer.Typer) -> None:
    add = partial(app.command, cls=options.Continuable)
    add("ask", help="Ask a model, or several side by side.")(_asking("chat", 'confer ask "Is it safe?" -f cache.py'))
    add("debug", help="Find the root cause of a symptom or traceback.")(_asking("debug", "pytest 2>&1 | confer debug"))
    add()(consensus)
