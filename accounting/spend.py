"""Sums over the ledger's model calls."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from accounting.ledger import utc_day

Figures = dict[str, Any]


def calls_of(runs: Iterable[Figures]) -> list[Figures]:
    """Each model call, with its run's `day`, `tool` and `caller`."""
    calls = []
    for run in runs:
        shared = {"day": utc_day(run["created_at"] + run["seconds"]), "tool": run["tool"], "caller": run["caller"]}
        calls += [call | shared for call in run["calls"]]
    return calls


def grouped(calls: Iterable[Figures], key: str) -> defaultdict[str, list[Figures]]:
    """Group calls by their value for a key, such as `day` or `model`."""
    groups = defaultdict(list)
    for call in calls:
        groups[call[key]].append(call)
    return groups


def summed(calls: Sequence[Figures]) -> Figures:
    """Add up the calls' counts, tokens and cost."""
    return {
        "calls": len(calls),
        "failed": sum(call["outcome"] == "error" for call in calls),
        **{name: sum(call[name] for call in calls) for name in ("input_tokens", "output_tokens", "cached_tokens")},
        "cost_usd": round(sum(call["cost_usd"] or call.get("priced_usd", 0) for call in calls), 8),
        "unpriced": sum(call["cost_usd"] is None for call in calls),
    }


def cost_of(figures: Figures) -> str:
    """Format the cost in a result of `summed`. A plus sign stands for calls whose price is unknown."""
    if figures["unpriced"] and not figures["cost_usd"]:
        return dollars(None)
    return dollars(figures["cost_usd"]) + ("+" if figures["unpriced"] else "")


def dollars(usd: float | None) -> str:
    """Format an amount, with four decimals if it is small."""
    if usd is None:
        return "unknown"
    decimals = 2 if usd >= 0.1 or usd == 0 else 4
    return f"${usd:,.{decimals}f}"
