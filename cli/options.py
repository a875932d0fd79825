"""The options that several commands share."""

import re
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from cli.thread_ids import LAST
from conf.settings import ThinkingMode

_THREAD = re.compile(rf"[0-9a-f]{{8}}[0-9a-f-]*|session_[\w-]+|{LAST}")

PromptWords = Annotated[
    list[str] | None, typer.Argument(metavar="PROMPT", help="Piped input is added to it; - waits for that input.")
]
FilesOption = Annotated[
    list[str] | None,
    typer.Option("--file", "-f", metavar="PATH", help="A file, folder, glob or path:10-80. Repeatable."),
]
ImagesOption = Annotated[list[str] | None, typer.Option("--image", metavar="PATH", help="An image. Repeatable.")]
ModelsOption = Annotated[
    list[str] | None,
    typer.Option("--model", "--models", "-m", metavar="NAME", help="The model. Several, or a,b,c, make a panel."),
]
ProveFlag = Annotated[bool, typer.Option("--prove", help="Have findings shown by tests, run in a sandbox.")]
PanelFlag = Annotated[bool, typer.Option("--panel", help="Ask strong models from different vendors.")]
ThinkingOption = Annotated[
    ThinkingMode | None, typer.Option("--thinking", metavar="MODE", help="minimal, low, medium, high or max.")
]
ContinueOption = Annotated[
    str | None,
    typer.Option("--continue", "-c", metavar="[ID]", help="Go on with this project's last thread, or this one."),
]
ContextFlag = Annotated[
    bool | None, typer.Option("--context/--no-context", help="Add related code from the project.", show_default=False)
]
DryRunFlag = Annotated[bool, typer.Option("--dry-run", help="Show the files, tokens and cost, and ask nobody.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class ContinuableCommand(TyperCommand):
    """Lets `--continue` go without a value, which typer cannot declare: the next word is one only if it is an id."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled = list(args)
        for at, word in enumerate(args):
            if word == "--":
                break
            following = args[at + 1] if at + 1 < len(args) else ""
            if word in ("--continue", "-c") and not _THREAD.fullmatch(following):
                spelled[at] = f"--continue={LAST}"
        return super().parse_args(ctx, spelled)


def model_arguments(models: list[str] | None, *, panel: bool = False) -> dict[str, Any]:
    """The `model` or `models` argument, for the values of --model and --panel."""
    names = [name.strip() for given in models or [] for name in given.split(",") if name.strip()]
    if panel or len(names) > 1:
        return {"models": names or ["auto"]}
    return {"model": names[0]} if names else {}


def consult_arguments(
    files: list[str] | None, thinking: ThinkingMode | None, context: bool | None, thread: str | None, dry_run: bool
) -> dict[str, Any]:
    """The tool arguments for the options that every consulting command has."""
    return {
        "files": files,
        "thinking_mode": thinking,
        "auto_context": context,
        "continuation_id": thread,
        "dry_run": dry_run,
    }
