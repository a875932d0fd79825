"""listmodels: what can be consulted, in few enough lines for an agent's context."""

from pydantic import ConfigDict, Field

from providers.types import Model, ProviderModels
from providers.vendors import VENDORS
from tools.arguments import Arguments
from tools.base import Reply, SimpleTool
from tools.call import Call

_SHOWN = 15
_SHOWN_WHEN_FILTERED = 50


class ListModelsRequest(Arguments):
    """Which models to list."""

    model_config = ConfigDict(extra="ignore")  # some clients send a dummy argument to a tool that needs none

    filter: str = Field("", description="Words in the model's name.")


async def list_models(request: ListModelsRequest, call: Call) -> Reply:
    """List each provider's best models, or those that match the filter, as Markdown."""
    offers = await call.services.models.list_models(request.filter)
    lines = [f"Default model: {call.settings.default_model}. Use a name, an alias or provider/name."]
    may_run_programs = call.services.may_run_programs(call.caller)
    for offer in offers:
        models = [model for model in offer.models if may_run_programs or not model.runs_program]
        lines += _section(ProviderModels(offer.provider, models, offer.problem), request.filter)
    configured = {offer.provider for offer in offers}
    if not request.filter:
        absent = [f"{vendor.name} ({vendor.needs})" for vendor in VENDORS if vendor.name not in configured]
        lines += ["", f"Not configured: {', '.join(absent) or 'none'}."]
    metadata = {"tool_name": "listmodels", "configured_providers": len(offers)}
    return {"status": "success", "content": "\n".join(lines), "metadata": metadata}


def _section(offer: ProviderModels, search: str) -> list[str]:
    ranked = [model for model in offer.models if model.score or search] or offer.models
    shown = ranked[: _SHOWN_WHEN_FILTERED if search else _SHOWN]
    lines = ["", f"## {offer.provider}", *map(_line, shown)]
    if hidden := len(offer.models) - len(shown):
        lines.append(f"{hidden} more; narrow the list with `filter`.")
    if not shown:
        lines.append("No model matches." if search else "No models.")
    if offer.problem:
        lines.append(f"The list could not be checked: {offer.problem}")
    return lines


def _line(model: Model) -> str:
    facts = [f"{_size(model.context_window)} window"] if model.context_window else []
    if model.input_price is not None and model.output_price is not None:
        facts.append(f"${model.input_price:g} in, ${model.output_price:g} out per M")
    if model.successor:
        facts.append(f"retired, use {model.successor}")
    if model.aliases:
        facts.append(f"also {', '.join(model.aliases)}")
    name = model.id if model.runs_program else model.name
    return f"- {name}: {'; '.join(facts)}" if facts else f"- {name}"


def _size(tokens: int) -> str:
    if tokens < 10_000:
        return str(tokens)
    return f"{tokens // 1000}K" if tokens < 1_000_000 else f"{tokens / 1e6:.2g}M"


TOOL = SimpleTool(
    name="listmodels",
    description="List the models you can consult, with aliases, windows and prices.",
    request=ListModelsRequest,
    permission="read",
    answer=list_models,
)
