"""What model calls are likely to cost."""

from collections.abc import Mapping
from typing import Any

from providers.types import Model, Prompt
from tools.base import Reply
from tools.call import Call

# What an answer is assumed to take, thinking included, until it is known.
_OUTPUT_TOKENS = {"minimal": 1500, "low": 2500, None: 4000, "medium": 4000, "high": 8000, "max": 24000}

Planned = Mapping[str, tuple[Model, Prompt]]  # by label


def prompt_tokens(prompt: Prompt) -> int:
    return prompt.tokens_with_images


def usual_output_tokens(model: Model, prompt: Prompt) -> int:
    return _OUTPUT_TOKENS[model.thinking_mode or prompt.thinking_mode]  # a model's own mode overrides the call's


def _likely_tokens(model: Model, prompt: Prompt) -> dict[str, int]:
    return {"input_tokens": prompt_tokens(prompt), "output_tokens": usual_output_tokens(model, prompt)}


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
