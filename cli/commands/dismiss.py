"""confer dismiss: stop a finding from coming back, list what was dismissed, or undo it."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from cli.dispatching import with_dispatcher
from cli.options import JsonFlag
from cli.terminal import TextPiece, print_json, say, show_table, warn
from conversation.caller import Caller
from foundation.errors import InputError
from review.memory.dismissing import Dismissals, Listed
from review.memory.shared import shared_name
from runtime.dispatcher import Dispatcher

T = TypeVar("T")


def dismiss(
    finding_id: Annotated[str | None, typer.Argument(metavar="ID", help="The finding's id in a review.")] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it is wrong. Reviewers are told.")] = "",
    share: Annotated[bool, typer.Option("--share", help="Also write a file for the team to commit.")] = False,
    show_list: Annotated[bool, typer.Option("--list", help="Show this repository's dismissals.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take the dismissal back.")] = False,
    path: Annotated[Path, typer.Option(metavar="FOLDER", help="The repository.")] = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Dismiss a finding for this repository, until its code changes."""
    if show_list and (finding_id or undo or reason or share):
        raise InputError("--list shows all dismissals and changes none. Give it alone.")
    if undo and (reason or share):
        raise InputError("--undo takes only the id. It deletes the shared file too.")
    if show_list:
        _list(path, as_json=as_json)
    elif not finding_id:
        raise InputError("Give the id of a finding, as `confer review` shows it, or --list.")
    elif undo:
        _undo(finding_id, path, as_json=as_json)
    else:
        _add(finding_id, reason, path, share=share, as_json=as_json)


def _add(finding_id: str, reason: str, path: Path, *, share: bool, as_json: bool) -> None:
    made = _with_dismissals(path, lambda dismissals: dismissals.add(finding_id, reason, share=share))
    finding = made.dismissal.finding
    if as_json:
        print_json({"dismissal": made.to_json()} | ({"shared_file": shared_name(finding.id)} if share else {}))
        return
    say("Dismissed until its code changes: ", (finding.title, "bold"), "  ", (_place(made), "cyan"))
    if share:
        say(f"Commit {shared_name(finding.id)} to share it.")


def _undo(finding_id: str, path: Path, *, as_json: bool) -> None:
    deleted = _with_dismissals(path, lambda dismissals: dismissals.undo(finding_id))
    if as_json:
        print_json({"undone": finding_id} | ({"shared_file": str(deleted)} if deleted else {}))
        return
    say(f"{finding_id} is no longer dismissed.")
    if deleted:
        say(f"Deleted {deleted}. Commit that to undo it for the team.")


def _list(path: Path, *, as_json: bool) -> None:
    listed = _with_dismissals(path, Dismissals.listing)
    if as_json:
        print_json({"dismissals": [each.to_json() for each in listed]})
    elif listed:
        show_table(("Id", "Place", "Finding", "Reason", "By", "On", "Shared"), map(_row, listed))
    else:
        say("Nothing is dismissed in this repository.")


def _row(listed: Listed) -> list[TextPiece]:
    dismissal = listed.dismissal
    finding = dismissal.finding
    is_shared = "yes" if listed.is_shared else "no"
    return [
        (finding.id, "cyan"),
        _place(listed),
        finding.title,
        dismissal.reason,
        dismissal.by,
        dismissal.on,
        is_shared,
    ]


def _place(listed: Listed) -> str:
    finding = listed.dismissal.finding
    return finding.file + (f":{finding.line}" if finding.line else "")


def _with_dismissals(path: Path, work: Callable[[Dismissals], Awaitable[T]]) -> T:
    async def run(dispatcher: Dispatcher, caller: Caller) -> T:
        return await work(await Dismissals.open(str(path.expanduser().absolute()), caller, dispatcher.services, warn))

    return with_dispatcher(run)


def register(app: typer.Typer) -> None:
    app.command()(dismiss)
