"""confer memory: the design passages and knowledge that a project's calls have used."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

import typer

from cli.dispatching import with_dispatcher
from cli.options import JsonFlag
from cli.terminal import local_time, note, print_json, say, short_path, show_table
from conversation.caller import Caller
from knowledge.project_memory import ProjectMemory
from tools.base import Reply
from workspace.file_access import repository_of

FolderArgument = Annotated[Path, typer.Argument(help="Anywhere in the project.", show_default="here")]


def _run(
    action: Callable[[ProjectMemory, Caller, Path], Awaitable[Reply]],
    folder: Path,
    printer: Callable[[Reply], None],
    as_json: bool,
) -> None:
    place = folder.expanduser().resolve()
    reply = with_dispatcher(
        lambda dispatcher, caller: action(dispatcher.services.project_memory, caller, repository_of(place) or place)
    )
    if as_json:
        print_json(reply)
    else:
        printer(reply)


def _snapshot(reply: Reply) -> None:
    rows = [
        (
            f"{each['importance']:.2f}",
            str(each["frequency"]),
            local_time(each["last_seen"]),
            short_path(each["source"]),
            each["content"],
        )
        for each in reply["top_contexts"]
    ]
    if rows:
        show_table(["Importance", "Uses", "Last used", "Source", "Content"], rows, right=["Importance", "Uses"])
    else:
        note(f"No call has used a design passage or knowledge entry for {reply['project_id']} lately.")


def show(folder: FolderArgument = Path(), as_json: JsonFlag = False) -> None:
    """Show what was used most, by frequency and recency."""
    _run(ProjectMemory.show, folder, _snapshot, as_json)


def refresh(folder: FolderArgument = Path(), as_json: JsonFlag = False) -> None:
    """Read the documents again, and drop what is gone."""
    _run(ProjectMemory.refresh, folder, _snapshot, as_json)


def forget(folder: FolderArgument = Path(), as_json: JsonFlag = False) -> None:
    """Erase the snapshot and its history. Documents and knowledge stay."""

    def printer(reply: Reply) -> None:
        say("Forgot " if reply["deleted"] else "There was no memory of ", reply["project_id"], ".")

    _run(ProjectMemory.forget, folder, printer, as_json)


def history(folder: FolderArgument = Path(), as_json: JsonFlag = False) -> None:
    """List what the last 50 calls used."""

    def printer(reply: Reply) -> None:
        rows = [(local_time(each["ts"]), ", ".join(map(short_path, each["contexts"]))) for each in reply["history"]]
        show_table(["When", "Used"], rows)

    _run(ProjectMemory.history, folder, printer, as_json)


def stats(as_json: JsonFlag = False) -> None:
    """Count the memories of all projects."""
    reply = with_dispatcher(lambda dispatcher, caller: dispatcher.services.project_memory.stats(caller))
    line = "Projects: {project_count}; passages: {total_entries}; retrievals: {total_history_items}; last update: "
    if as_json:
        print_json(reply)
    else:
        say(line.format(**reply), local_time(reply["latest_update"]), ".")


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="See which rules a project's calls have used.", no_args_is_help=True)
    for command in (show, refresh, forget, history, stats):
        group.command()(command)
    app.add_typer(group, name="memory")
