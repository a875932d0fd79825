"""confer check: the project's own linter, tests and coverage."""

from pathlib import Path
from typing import Annotated

import typer

from checks.report import as_text
from cli.calls import finish, run_tool
from cli.options import JsonFlag
from cli.terminal import say

SelectOption = Annotated[
    list[str] | None, typer.Option("--select", metavar="TEST", help="Run only this pytest file or id. Repeatable.")
]


def check(
    path: Annotated[str, typer.Argument(help="The project's folder.")] = ".",
    select: SelectOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run lint, tests and coverage on a sandboxed copy. Exits with 1 unless they pass."""
    reply = run_tool("check", {"path": str(Path(path).absolute()), "select": select}, toolset="quality")
    finish(reply, as_json=as_json, body=lambda r: say(as_text(r)), bad_news=lambda r: r["verdict"] != "passed")


def register(app: typer.Typer) -> None:
    app.command()(check)
