"""confer threads: the conversations in the store, whichever agent or command began them."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from cli.dispatching import with_dispatcher
from cli.options import JsonFlag
from cli.replies import short_id
from cli.saving import save
from cli.terminal import (
    TextPiece,
    json_text,
    local_time,
    note,
    plain,
    print_json,
    say,
    short_path,
    show_markdown,
    show_table,
)
from cli.thread_ids import load_threads
from conversation.caller import Caller
from conversation.threads import ListedThread, Thread
from conversation.turns import Turn
from foundation.errors import InputError
from foundation.text import counted
from publish.markdown import to_markdown
from review.review import stored_review
from runtime.dispatcher import Dispatcher
from sessions.messages import clip, iso

threads = typer.Typer(help="List, show, export or delete threads.")

ThreadArgument = Annotated[str, typer.Argument(metavar="ID", help="A thread's id, the start of it, or `last`.")]
LimitOption = Annotated[int, typer.Option("--limit", "-n", min=1, help="How many to list.")]
_SUBJECT_CHARS = 70


@threads.callback(invoke_without_command=True)
def list_by_default(context: typer.Context, limit: LimitOption = 20, as_json: JsonFlag = False) -> None:
    if context.invoked_subcommand is None:
        list_threads(limit, as_json)
    else:  # options before the subcommand count too
        context.default_map = {context.invoked_subcommand: {"limit": limit, "as_json": as_json}}


@threads.command("list")
def list_threads(limit: LimitOption = 20, as_json: JsonFlag = False) -> None:
    """List threads, most recently used first."""
    listing = with_dispatcher(lambda dispatcher, caller: dispatcher.services.threads.listing(caller, limit))
    if as_json:
        rows = [_header(t) | {"turn_count": turns, "updated_at": _iso(updated)} for t, turns, updated in listing]
        print_json({"threads": rows})
    elif listing:
        show_table(("Thread", "Last used", "Turns", "Started by", "Subject"), map(_row, listing), right=("Turns",))
    else:
        say('No threads yet. Start one with: confer ask "..."')


@threads.command()
def show(name: ThreadArgument = "last", as_json: JsonFlag = False) -> None:
    """Show a thread's questions and answers."""
    (thread,) = load_threads([name])
    if as_json:
        print_json(_exported(thread))
        return
    say((thread.purpose or thread.id, "bold"), "\n", (f"{thread.id} · {counted(len(thread.turns), 'turn')}", "dim"))
    for turn in thread.turns:
        colour = "bold cyan" if turn.role == "assistant" else "bold green"
        say("\n", (f"── {turn.sender}", colour), (f" · {turn.tool} · {local_time(turn.at)}", "dim"))
        if files := _files(turn):
            say((", ".join(map(short_path, files)), "dim"))
        say()
        if turn.role == "assistant":
            show_markdown(_turn_text(turn))
        else:
            say(_turn_text(turn))


@threads.command()
def export(
    name: ThreadArgument = "last",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write this file instead of stdout.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a thread as Markdown, or as JSON."""
    (thread,) = load_threads([name])
    text = json_text(_exported(thread)) if as_json else plain(_as_markdown(thread))
    if output:
        save(output, f"{text}\n".encode())
        text = json_text({"file": output}) if as_json else plain(f"Wrote {output}.")
    print(text)


@threads.command()
def delete(
    names: Annotated[list[str], typer.Argument(metavar="ID", help="Threads' ids, their starts, or `last`.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask on a terminal.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Erase threads, with the text of their runs. What they cost stays in `confer usage`."""
    chosen = load_threads(names)
    if not yes and sys.stdin and sys.stdin.isatty():
        for thread in chosen:
            note((short_id(thread.id), "cyan"), f"  {thread.purpose}")
        if not typer.confirm(f"Erase {counted(len(chosen), 'thread')} for good?", err=True):
            raise InputError("Nothing was erased.")

    async def erase(dispatcher: Dispatcher, _: Caller) -> None:
        for thread in chosen:
            await dispatcher.services.ledger.erase_thread(thread)

    with_dispatcher(erase)
    if as_json:
        print_json({"deleted": [thread.id for thread in chosen]})
    else:
        say(f"Erased {counted(len(chosen), 'thread')}.")


def _row(listed: ListedThread) -> list[TextPiece]:
    thread, turns, updated_at = listed
    subject = clip(" ".join(thread.purpose.split()), _SUBJECT_CHARS)
    return [(short_id(thread.id), "cyan"), local_time(updated_at), str(turns), thread.created_by, subject]


def _header(thread: Thread) -> dict[str, Any]:
    created = {"created_by": thread.created_by, "created_at": _iso(thread.created_at)}
    return {"id": thread.id, "purpose": thread.purpose} | created


def _exported(thread: Thread) -> dict[str, Any]:
    return _header(thread) | {"turns": [_exported_turn(turn) for turn in thread.turns]}


def _exported_turn(turn: Turn) -> dict[str, Any]:
    names = ("id", "role", "sender", "tool", "visibility", "text", "claims")
    exported = {name: getattr(turn, name) for name in names} | {"at": _iso(turn.at), "files": _files(turn)}
    review = stored_review(turn)
    return exported | {"review": review.to_json()} if review else exported


def _as_markdown(thread: Thread) -> str:
    blocks = [f"# {thread.purpose or thread.id}", f"Thread `{thread.id}`, started by {thread.created_by}."]
    for turn in thread.turns:
        files = "\n".join(f"- `{file}`" for file in _files(turn))
        blocks += [f"## {turn.sender} ({turn.tool}, {_iso(turn.at)})", files, _turn_text(turn)]
    return "\n\n".join(filter(None, blocks))


def _turn_text(turn: Turn) -> str:
    review = stored_review(turn)
    return to_markdown(review) if review else f"{turn.text}\n\n{turn.claims}".strip()


def _files(turn: Turn) -> list[str]:
    return [*(excerpt.label for excerpt in turn.shown), *(picture.name for picture in turn.pictures)]


def _iso(moment: float) -> str | None:
    return iso(moment, "seconds")


def register(app: typer.Typer) -> None:
    app.add_typer(threads, name="threads")
