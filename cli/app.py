"""The `confer` command."""

import importlib
import io
import pkgutil
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from cli import commands
from cli.runtime import report_failure
from conf.errors import ConferError
from conf.version import __version__

_PANELS = ("Consult", "Set up", "Records", "Project", "Team")


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        """Help shows the panels in the order in which their commands first appear."""
        rank = {panel: position for position, panel in enumerate(_PANELS)}
        panels = {name: getattr(command, "rich_help_panel", "") for name, command in self.commands.items()}
        return sorted(panels, key=lambda name: (rank.get(panels[name], len(rank)), name))


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="confer",
        cls=_Commands,
        add_completion=False,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    @app.callback(invoke_without_command=True)
    def confer(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
        """Consult other models. Without arguments, serve MCP over stdio."""
        if version:
            typer.echo(f"confer {__version__}")
            raise typer.Exit

    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name).register(app)
    return app


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe on Windows would get the ANSI code page, which lacks most of what a model may write.
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace")
    try:
        build_app()(prog_name="confer")
    except ConferError as error:
        sys.exit(report_failure(error, as_json="--json" in sys.argv))
