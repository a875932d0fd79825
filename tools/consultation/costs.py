"""What model calls are likely to cost: for a dry run, and to hold against the daily budget."""

from collections.abc import Mapping
from typing import Any

from conf.errors import ConferError
from conversation.history import IMAGE_TOKENS
from providers.types import Model, Prompt
from tools.base import Reply
from tools.call import Call
from tools.consultation.cache import recall

# What an answer is assumed to take, thinking included, until it is known.
_OUTPUT_TOKENS = {"minimal": 1500, "low": 2500, None: 4000, "medium": 4000, "high": 8000, "max": 24000}

Planned = Mapping[str, tuple[Model, Prompt]]  # by label


def prompt_tokens(prompt: Prompt) -> int:
    return prompt.tokens + IMAGE_TOKENS * sum(len(message.images) for message in prompt.messages)


def _likely_tokens(model: Model, prompt: Prompt) -> dict[str, int]:
    thinking_mode = model.thinking_mode or prompt.thinking_mode  # a model's own overrides the call's
    return {"input_tokens": prompt_tokens(prompt), "output_tokens": _OUTPUT_TOKENS[thinking_mode]}


def estimate(call: Call, planned: Planned) -> Reply:
    members: list[dict[str, Any]] = []
    for label, (model, prompt) in planned.items():
        tokens = _likely_tokens(model, prompt)
        price = {} if (usd := model.cost(**tokens)) is None else {"cost_usd": round(usd, 6)}
        members.append({"model": label, "provider": model.provider} | tokens | price)
    known = [key for key in ("input_tokens", "output_tokens", "cost_usd") if all(key in member for member in members)]
    return {
        "dry_run": True,
        "content": "No model was called. Tokens are estimated from the text, with an allowance for the answer.",
        "estimate": {key: round(sum(member[key] for member in members), 6) for key in known} | {"models": members},
        "would_send": call.run.sent,
    }


async def hold(call: Call, planned: Planned) -> None:
    """Hold the likely cost of all these calls, or refuse them all. The run's hold also covers what it has spent."""
    if not call.services.budget.applies(call.caller):
        return
    wanted = {}
    for label, (model, prompt) in planned.items():
        usd = model.cost(**_likely_tokens(model, prompt))
        if usd is None:
            call.warn(f"The price of {model.name} is unknown, so the daily budget cannot count it beforehand.")
        # An unknown price holds nothing, but is still refused once the budget is spent. A free model never is.
        covered = usd == 0 or (usd is not None and usd <= call.held_usd.get(label, 0))
        if not covered and not await recall(call, model, prompt):
            wanted[label] = usd or 0
    if wanted:
        call.held_usd |= wanted
        try:
            await call.services.budget.hold(call.run.id, call.caller, call.run.spent_usd + sum(call.held_usd.values()))
        except ConferError:
            call.held_usd |= dict.fromkeys(wanted, 0)
            raise
