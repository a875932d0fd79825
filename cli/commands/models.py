"""confer models: what the configured providers offer."""

from typing import Annotated

import typer

from cli.dispatching import with_dispatcher
from cli.options import JsonFlag
from cli.terminal import TextPiece, print_json, say, show_table, warn
from foundation.errors import ConfigError
from foundation.text import counted
from providers.types import Model

_EACH = 15
_KEYS = ("provider", "name", "aliases", "context_window", "input_price", "output_price", "supports_images", "score")


def models(
    search: Annotated[str, typer.Argument(help="Part of a name.", show_default=False)] = "",
    everything: Annotated[bool, typer.Option("--all", help=f"Show more than {_EACH} for each provider.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the models that you can ask, each provider's strongest first."""
    offers = with_dispatcher(lambda dispatcher, _: dispatcher.services.models.list_models(search))
    if not offers:
        raise ConfigError("No provider is configured. Run `confer setup`.")
    problems = [f"{offer.provider}: {offer.problem}" for offer in offers if offer.problem]
    listed = [model for offer in offers for model in offer.models[: None if everything or as_json else _EACH]]
    if as_json:
        rows = [{"id": model.id} | {key: getattr(model, key) for key in _KEYS} for model in listed]
        print_json({"models": rows} | ({"warnings": problems} if problems else {}))
        return
    if listed:
        headings = ("Model", "Provider", "Window", "$ in", "$ out", "Images", "Also called")
        show_table(headings, map(_row, listed), right=headings[2:5])
        hidden = sum(len(offer.models) for offer in offers) - len(listed)
        more = f" {counted(hidden, 'more model')}: add --all, or part of a name." if hidden else ""
        say("\n", (f"Prices are for a million tokens.{more}", "dim"))
    else:
        say(f"No model matches {search}." if search else "No provider lists a model.")
    for problem in problems:
        warn(problem)


def _row(model: Model) -> list[TextPiece]:
    prices = ["?" if price is None else f"{price:.2f}" for price in (model.input_price, model.output_price)]
    window = f"{model.context_window:,}" if model.context_window else "?"
    images = "yes" if model.supports_images else ""
    return [(model.name, "cyan"), model.provider, window, *prices, images, (", ".join(model.aliases[:3]), "dim")]


def register(app: typer.Typer) -> None:
    app.command()(models)
