"""Spend and latency by day and model, as figures for the page's tables and charts."""

import math
import time
from collections.abc import Sequence

from starlette.responses import Response

from accounting.ledger import utc_day
from accounting.spend import Figures, calls_of, grouped, summed
from console.request import Action, ConsoleRequest

_COLOURS = 6  # more cannot be told apart, so the cheapest models share the last


def _figures(calls: Sequence[Figures]) -> Figures:
    """The calls' sums, with the median and 95th percentile of their times."""
    seconds = sorted(call["seconds"] for call in calls if call["outcome"] == "ok")
    ranks = {f"p{rank}": seconds[math.ceil(len(seconds) * rank / 100) - 1] if seconds else None for rank in (50, 95)}
    return summed(calls) | ranks


def _axis_top(highest: float) -> float:
    """A round number at or above `highest`, whose half is round too."""
    unit = 10.0 ** math.floor(math.log10(highest or 1))
    return next(step * unit for step in (1, 2, 3, 4, 6, 8, 10) if step * unit >= highest * (1 - 1e-9))


def _chart_data(runs: Sequence[Figures], count: int) -> Figures:
    """The figures of the last `count` days, by day and by model."""
    calls = calls_of(runs)
    models = [{"name": name} | _figures(own) for name, own in grouped(calls, "model").items()]
    models.sort(key=lambda model: (model["cost_usd"], model["calls"]), reverse=True)
    named = [model["name"] for model in models]
    series = named
    if len(models) > _COLOURS:
        named = named[: _COLOURS - 1]
        series = [*named, "other models"]
    for call in calls:
        call["series"] = call["model"] if call["model"] in named else series[-1]
    by_day = grouped(calls, "day")
    days: list[Figures] = []
    for day in (utc_day(time.time() - ago * 86400) for ago in reversed(range(count))):
        parts = grouped(by_day[day], "series")
        days.append({"name": day, "parts": [_figures(parts[name]) for name in series]} | _figures(by_day[day]))
    return {
        "total": _figures(calls),
        "models": models,
        "series": series,
        "days": days,
        "most_usd": _axis_top(max(day["cost_usd"] for day in days)),
        "most_seconds": _axis_top(max((part["p50"] or 0 for day in days for part in day["parts"]), default=0)),
    }


async def _usage(request: ConsoleRequest) -> Response:
    days = request.query_number("days", 14, 400)
    runs = await request.services.ledger.summaries(request.caller, days)
    return await request.page("usage", **await request.services.off_loop(_chart_data, runs, days))


ACTIONS = [Action("GET", "/ui/usage", _usage)]
