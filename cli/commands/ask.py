"""confer ask, debug and consensus: a question for one model or several."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from cli import options
from cli.calls import finish, run_tool
from cli.options import JsonFlag
from cli.piped import PipedInput, prompt_from


def _asking(tool: str, example: str) -> Callable[..., None]:
    """The command that puts a prompt to this tool."""

    def command(
        words: options.PromptWords = None,
        files: options.FilesOption = None,
        images: options.ImagesOption = None,
        models: options.ModelsOption = None,
        panel: options.PanelFlag = False,
        thinking: options.ThinkingOption = None,
        context: options.ContextFlag = None,
        thread: options.ContinueOption = None,
        dry_run: options.DryRunFlag = False,
        as_json: JsonFlag = False,
    ) -> None:
        arguments = options.consult_arguments(files, thinking, context, thread, dry_run) | options.model_arguments(
            models, panel=panel
        )
        stdin = PipedInput()
        reply = run_tool(tool, arguments | {"prompt": prompt_from(words, stdin, example), "images": images})
        finish(stdin.with_warnings(reply), as_json=as_json)

    return command


def consensus(
    words: options.PromptWords = None,
    files: options.FilesOption = None,
    models: options.ModelsOption = None,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="A model that weighs the answers.")] = None,
    thinking: options.ThinkingOption = None,
    context: options.ContextFlag = None,
    thread: options.ContinueOption = None,
    dry_run: options.DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Put a proposal to a panel. A member may take a side, as -m NAME:against."""
    stdin = PipedInput()
    arguments = {
        "prompt": prompt_from(words, stdin, 'confer consensus "Should we move the queue to Postgres?"'),
        **options.consult_arguments(files, thinking, context, thread, dry_run),
        **options.model_arguments(models, panel=True),
    }
    finish(stdin.with_warnings(run_tool("consensus", arguments | {"judge": judge})), as_json=as_json)


def register(app: typer.Typer) -> None:
    add = partial(app.command, cls=options.ContinuableCommand)
    add("ask", help="Ask a model, or several side by side.")(_asking("chat", 'confer ask "Is it safe?" -f cache.py'))
    add("debug", help="Find the root cause of a symptom or traceback.")(_asking("debug", "pytest 2>&1 | confer debug"))
    add()(consensus)
