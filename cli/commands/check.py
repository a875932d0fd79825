"""confer check: the project's own linter, tests and coverage."""

from pathlib import Path
from typing import Annotated

import typer

from checks.report import CheckReport
from cli.calls import finish, run_tool
from cli.options import JsonFlag
from cli.terminal import say
from tools.base import Reply

SelectOption = Annotated[
    list[str] | None, typer.Option("--select", metavar="TEST", help="Run only this test file or id. Repeatable.")
]


def check(
    path: Annotated[str, typer.Argument(help="The project's folder.")] = ".",
    select: SelectOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run lint, tests and coverage on a sandboxed copy. Exits with 1 unless they pass."""
    reply = run_tool("check", {"path": str(Path(path).absolute()), "select": select}, toolset="quality")
    finish(reply, as_json=as_json, body=_show_report, bad_news=_did_not_pass)


def _show_report(reply: Reply) -> None:
    say(CheckReport.from_json(reply).as_text())


def _did_not_pass(reply: Reply) -> bool:
    return CheckReport.from_json(reply).verdict != "passed"


def register(app: typer.Typer) -> None:
    app.command()(check)
