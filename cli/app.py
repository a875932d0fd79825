"""The `confer` command. It imports none of the product until a command runs, so that help comes at once."""

import importlib
import io
import sys
from itertools import pairwise
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_group

from cli.commands import MODULES, PANELS
from conf.version import __version__


def _new_app(**options: Any) -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, **options)


def load_command(name: str) -> Any:
    """Import a command's module, and build the command."""
    app = _new_app()
    importlib.import_module(MODULES[name]).register(app)
    return get_group(app).commands[name]


class _LazyCommands(TyperGroup):
    """Lists every command in the help, and imports only the one that runs."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for panel, commands in PANELS.items():
            for name, (_, summary) in commands.items():
                self.add_command(TyperCommand(name, help=summary, rich_help_panel=panel))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        return name, load_command(str(name)), rest

    def invoke(self, ctx: Any) -> Any:
        if ctx.params["version"]:
            print(f"confer {__version__}")
            return None
        from cli.exit_codes import exit_codes

        with exit_codes(as_json=_wants_json(ctx.args)):
            return super().invoke(ctx)


def _wants_json(words: list[str]) -> bool:
    """Whether the arguments ask for JSON, which must be known even if they cannot be parsed."""
    options = words[: words.index("--")] if "--" in words else words
    return bool({"--json", "--format=json"} & {*options, *map("=".join, pairwise(options))})


def _confer(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Consult other models. Without arguments, serve MCP over stdio."""


def run() -> None:
    """Run the command in `sys.argv`, and exit."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe on Windows would get the ANSI code page, which lacks most of what a model may write.
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace")
    app = _new_app(cls=_LazyCommands, no_args_is_help=True, context_settings={"help_option_names": ["-h", "--help"]})
    app.callback(invoke_without_command=True)(_confer)
    # On Windows, typer would expand a prompt's `*` and `%OPENAI_API_KEY%`.
    app(prog_name="confer", windows_expand_args=False)
