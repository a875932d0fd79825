"""confer ask, debug and consensus: a question for one model or several."""

from functools import partial
from typing import Annotated, Any

import typer

from cli import options
from cli.calls import finish, run_tool
from cli.options import JsonFlag
from cli.piped import PipedInput, prompt_from


def ask(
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
    """Ask a model, or several side by side."""
    arguments = options.consult_arguments(files, thinking, context, thread, dry_run) | {"images": images}
    arguments |= options.model_arguments(models, panel=panel)
    _put("chat", words, 'confer ask "Is it safe?" -f cache.py', arguments, as_json)


def debug(
    words: options.PromptWords = None,
    files: options.FilesOption = None,
    images: options.ImagesOption = None,
    compare_to: Annotated[str | None, typer.Option(metavar="REF", help="A tag or commit in which it worked.")] = None,
    prove: options.ProveFlag = False,
    models: options.ModelsOption = None,
    panel: options.PanelFlag = False,
    thinking: options.ThinkingOption = None,
    context: options.ContextFlag = None,
    thread: options.ContinueOption = None,
    dry_run: options.DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Find the root cause of a symptom or traceback."""
    arguments = options.consult_arguments(files, thinking, context, thread, dry_run) | {"images": images}
    arguments |= options.model_arguments(models, panel=panel) | {"compare_to": compare_to, "prove": prove}
    _put("debug", words, "pytest 2>&1 | confer debug", arguments, as_json)


def _put(tool: str, words: list[str] | None, example: str, arguments: dict[str, Any], as_json: bool) -> None:
    """Put the words and any piped input to a tool, and print its reply."""
    stdin = PipedInput()
    reply = run_tool(
        tool, arguments | {"prompt": prompt_from(words, stdin, example)}, runs_code=arguments.get("prove", False)
    )
    finish(stdin.with_warnings(reply), as_json=as_json)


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
    add()(ask)
    add()(debug)
    add()(consensus)
