"""confer audit: who wrote what, and who was refused."""

import json
from typing import Annotated, Any

import typer

from cli.dispatching import with_dispatcher
from cli.options import JsonFlag
from cli.terminal import note, print_json, show_table
from sessions.messages import iso


def audit(
    agent: Annotated[str | None, typer.Option(help="Only this agent.")] = None,
    event: Annotated[str | None, typer.Option(help="Only this event, such as refused or message_added.")] = None,
    session: Annotated[str | None, typer.Option(help="Only this session or thread.")] = None,
    days: Annotated[int, typer.Option(min=1, max=400, help="How many UTC days, today included.")] = 7,
    limit: Annotated[int, typer.Option(min=0, help="How many of the latest entries; 0 for all.")] = 100,
    as_json: JsonFlag = False,
) -> None:
    """Show writes and refusals, oldest first."""
    entries = with_dispatcher(
        lambda dispatcher, _: dispatcher.services.audit.read(
            days, agent=agent, event=event, session_id=session, limit=limit or None
        )
    )
    if as_json:
        print_json({"entries": [entry | {"timestamp": iso(entry["timestamp"])} for entry in entries]})
    elif not entries:
        note(f"Nothing matches within --days {days}.")
    else:
        show_table(("Time (UTC)", "Event", "Agent", "Session", "Details"), map(_row, entries))
        if len(entries) == limit:
            note(f"These are the latest {limit}; --limit 0 shows all.")


def _row(entry: dict[str, Any]) -> list[str]:
    details = " ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in entry["metadata"].items())
    cells = str(iso(entry["timestamp"]))[:19], entry["event_type"], entry["agent_id"], entry["session_id"], details
    return [(cell or "").replace("\n", "\\n") for cell in cells]  # a name must not pass for another entry


def register(app: typer.Typer) -> None:
    app.command()(audit)
