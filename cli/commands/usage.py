"""confer usage: model calls, tokens and cost, by day, model and tool; and what became of findings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, NamedTuple

import typer

from accounting.ledger import utc_day
from accounting.outcomes import OUTCOMES, Outcomes
from accounting.spend import Figures, calls_of, cost_of, dollars, grouped, summed
from cli.dispatching import with_dispatcher
from cli.options import JsonFlag
from cli.terminal import TextPiece, print_json, say, show_table
from conversation.caller import Caller
from foundation.text import counted
from runtime.dispatcher import Dispatcher

_GROUPS = ("day", "model", "tool")
_COLUMNS = {"Calls": "calls", "Failed": "failed", "Tokens in": "input_tokens", "Tokens out": "output_tokens"}
_FINDINGS = ("findings", *OUTCOMES)


class _Records(NamedTuple):
    runs: list[Figures]
    findings: Mapping[str, Counter[str]]  # by model
    budget: float | None


def usage(
    days: Annotated[int, typer.Option(min=1, help="Today and the days before it, in UTC.")] = 30,
    by: Annotated[Literal["day", "model", "tool", "caller"] | None, typer.Option(help="Show one grouping.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what model calls have cost, and what became of each model's findings."""

    async def read(dispatcher: Dispatcher, caller: Caller) -> _Records:
        services = dispatcher.services
        runs = await services.ledger.summaries(caller, days)
        return _Records(runs, await Outcomes(services.store).by_model(days), services.settings.daily_budget_usd)

    runs, findings, budget = with_dispatcher(read)
    calls = calls_of(runs)
    total = summed(calls)
    groups = {group: _rows(calls, group) for group in ([by] if by else _GROUPS)}
    for row in groups.get("model", ()):
        row |= {name: findings.get(row["model"], Counter())[name] for name in _FINDINGS}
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
    _show_findings([row for row in groups.get("model", ()) if row["findings"]])
    say((f"{dollars(total['cost_usd'])} for {counted(total['calls'], 'call')} in {counted(days, 'day')}.", "bold"))
    if total["unpriced"]:
        say(f"That leaves out {counted(total['unpriced'], 'call')} to models whose price is unknown.")
    if budget is not None:
        say(f"Today: {dollars(today)} of the daily budget of {dollars(budget)}.")


def _show_findings(rows: Sequence[Figures]) -> None:
    if rows:
        headings = [name.title() for name in _FINDINGS]
        cells: list[list[TextPiece]] = [
            [(row["model"], "cyan"), *(f"{row[name]:,}" for name in _FINDINGS)] for row in rows
        ]
        show_table(("Model", *headings), cells, right=headings)
        say()


def _rows(calls: Sequence[Figures], group: str) -> list[Figures]:
    rows = [{group: name} | summed(members) for name, members in grouped(calls, group).items()]
    return sorted(rows, key=lambda row: row["day"] if group == "day" else (-row["cost_usd"], -row["calls"]))


def _row(group: str, row: Figures) -> list[TextPiece]:
    return [(row[group], "cyan"), *(f"{row[name]:,}" for name in _COLUMNS.values()), cost_of(row)]


def register(app: typer.Typer) -> None:
    app.command()(usage)
