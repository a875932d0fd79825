"""confer usage: model calls, tokens and cost, by day, model and tool."""

from collections.abc import Sequence
from typing import Annotated, Literal

import typer

from accounting.ledger import utc_day
from accounting.spend import Figures, calls_of, cost_of, dollars, grouped, summed
from cli.dispatching import with_dispatcher
from cli.options import JsonFlag
from cli.terminal import TextPiece, print_json, say, show_table
from conversation.caller import Caller
from foundation.text import counted
from runtime.dispatcher import Dispatcher

_GROUPS = ("day", "model", "tool")
_COLUMNS = {"Calls": "calls", "Failed": "failed", "Tokens in": "input_tokens", "Tokens out": "output_tokens"}


def usage(
    days: Annotated[int, typer.Option(min=1, help="Today and the days before it, in UTC.")] = 30,
    by: Annotated[Literal["day", "model", "tool", "caller"] | None, typer.Option(help="Show one grouping.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what model calls have cost."""

    async def read(dispatcher: Dispatcher, caller: Caller) -> tuple[list[Figures], float | None]:
        services = dispatcher.services
        return await services.ledger.summaries(caller, days), services.settings.daily_budget_usd

    runs, budget = with_dispatcher(read)
    calls = calls_of(runs)
    total = summed(calls)
    groups = {group: _rows(calls, group) for group in ([by] if by else _GROUPS)}
    today = summed(grouped(calls, "day")[utc_day()])["cost_usd"]
    if as_json:
        limit = {} if budget is None else {"budget": {"daily_usd": budget, "spent_today_usd": today}}
        print_json({"days": days, "total": total} | {f"by_{group}": rows for group, rows in groups.items()} | limit)
        return
    for group, rows in groups.items():
        if not rows:
            continue
        show_table((group.title(), *_COLUMNS, "Cost"), [_row(group, row) for row in rows], right=(*_COLUMNS, "Cost"))
        say()
    say((f"{dollars(total['cost_usd'])} for {counted(total['calls'], 'call')} in {counted(days, 'day')}.", "bold"))
    if total["unpriced"]:
        say(f"That leaves out {counted(total['unpriced'], 'call')} to models whose price is unknown.")
    if budget is not None:
        say(f"Today: {dollars(today)} of the daily budget of {dollars(budget)}.")


def _rows(calls: Sequence[Figures], group: str) -> list[Figures]:
    rows = [{group: name} | summed(members) for name, members in grouped(calls, group).items()]
    return sorted(rows, key=lambda row: row["day"] if group == "day" else (-row["cost_usd"], -row["calls"]))


def _row(group: str, row: Figures) -> list[TextPiece]:
    return [(row[group], "cyan"), *(f"{row[name]:,}" for name in _COLUMNS.values()), cost_of(row)]


def register(app: typer.Typer) -> None:
    app.command()(usage)
