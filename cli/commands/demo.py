"""confer demo: a tour of Confer with a small local model."""

import asyncio
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from cli.demo import local_model
from cli.exit_codes import Exit
from cli.options import JsonFlag
from cli.terminal import print_json
from conf.settings import load_settings


def register(app: typer.Typer) -> None:
    app.command()(demo)


def demo(
    prepare: Annotated[bool, typer.Option("--prepare", help="Only install llama.cpp and the model.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a chat, a restart, a review and a consensus with a small local model. Needs no key."""
    from cli.demo.tour import Tour

    cache = load_settings().folders.cache
    llama = local_model.install_llama(cache)
    model = local_model.install_model(cache)
    if prepare:
        if as_json:
            print_json({"llama_server": llama, "model": model})
        return
    with local_model.serving(llama, model) as url, tempfile.TemporaryDirectory(prefix="confer-demo-") as scratch:
        tour = Tour(url, Path(scratch), quiet=as_json)
        asyncio.run(tour.run())
    if as_json:
        print_json({"calls": tour.calls})
    if any(call["reply"]["status"] == "error" for call in tour.calls):
        raise typer.Exit(Exit.FAILED)
