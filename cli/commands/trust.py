"""confer trust: let a project's `.confer.toml` name the commands that check it. No tool can do this."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from checks import commands
from cli.exit_codes import Exit
from cli.options import JsonFlag
from cli.terminal import note, print_json, say
from conf.settings import load_settings
from foundation.errors import InputError
from workspace.file_access import FileAccess
from workspace.project_file import NAME, read_project_file


def trust(
    path: Annotated[Path, typer.Argument(help=f"The folder that holds {NAME}.")] = Path(),
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take the trust back.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Allow the check commands in a project's .confer.toml, as the file stands now."""
    settings = load_settings()
    folder = (path.parent if path.name == NAME else path).expanduser().resolve()
    if revoke:
        outcome = "is no longer trusted" if commands.revoke(folder, settings.folders) else "was not trusted"
    else:
        file = read_project_file(folder, FileAccess(folder, secrets=settings.secrets))
        if not file.check:
            raise InputError(f"There is no [check] table in {file.path}, so nothing needs trust. Name its folder.")
        note(f"{file.path} asks for:")
        for name, value in commands.commands_in(file).model_dump(exclude_defaults=True).items():
            note((f"  {name}", "bold"), f" = {json.dumps(value)}")
        if not yes and not sys.stdin.isatty():
            raise InputError("There is no terminal to ask on. If these commands may run, add --yes.")
        if not (yes or typer.confirm("Let Confer run these?", err=True)):
            raise typer.Exit(Exit.REFUSED)
        commands.grant(file, settings.folders)
        outcome = f"is trusted until its {NAME} changes"
    if as_json:
        print_json({"folder": str(folder), "trusted": not revoke})
    else:
        say(f"{folder} {outcome}.")


def register(app: typer.Typer) -> None:
    app.command()(trust)
