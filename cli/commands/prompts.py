"""confer prompts: see and override the system prompts."""

from pathlib import Path
from typing import Annotated

import typer

from cli.dispatching import with_dispatcher
from cli.options import JsonFlag
from cli.terminal import note, plain, print_json, say, show_table, warn
from conf.files import read_config_text
from conf.settings import load_settings
from consultation.system_prompts import prompts_folder
from foundation.errors import NotFoundError
from systemprompts.overrides import BUNDLED, prompt_name
from tools.base import Reply


def _listed() -> Reply:
    return with_dispatcher(lambda dispatcher, _: dispatcher.services.prompts.listing())


def listing(as_json: JsonFlag = False) -> None:
    """List every version of every prompt."""
    reply = _listed()
    if as_json:
        print_json(reply)
        return
    rows = [(p["name"], p["version"], p["source"], "active" * p["active"], p["description"]) for p in reply["prompts"]]
    show_table(["Prompt", "Version", "Source", "State", "Description"], rows)
    note(f"To override one, save NAME.VERSION.md in {prompts_folder(load_settings())}.")
    for warning in reply.get("warnings", []):
        warn(warning)


def show(name: str, version: Annotated[str | None, typer.Argument(help="Else the active one.")] = None) -> None:
    """Print a prompt's text, as a start for your own."""
    name = prompt_name(name)
    for each in _listed()["prompts"]:
        is_named = version == each["version"] or version == BUNDLED == each["source"]
        is_wanted = is_named if version else each["active"]
        if each["name"] == name and is_wanted:
            print(plain(each["template"]).rstrip("\n"))
            return
    raise NotFoundError(f"The prompt {name} has no version {version!r}. See `confer prompts list`.")


def add(name: str, version: str, file: Path, description: str = "", as_json: JsonFlag = False) -> None:
    """Keep a version in the store, for every server that shares it."""
    fields = {"type": name, "version": version, "template": read_config_text(file), "description": description}
    added = with_dispatcher(lambda dispatcher, caller: dispatcher.services.prompts.add(caller, fields))
    state = "now active" if added["active"] else f"not active; see `confer prompts use {added['name']} {version}`"
    if as_json:
        print_json(added)
    else:
        say(f"Added {added['name']} {version}, which is {state}.")


def use(
    name: str, version: Annotated[str | None, typer.Argument(help="Or `bundled`; else the newest.")] = None
) -> None:
    """Hold a prompt at one version, or let it follow the newest again."""
    chosen = with_dispatcher(lambda dispatcher, caller: dispatcher.services.prompts.pin(caller, name, version))
    say(f"{chosen['name']} now uses {chosen['version']}.")


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="See and override the system prompts.", no_args_is_help=True)
    group.command("list")(listing)
    for command in (show, add, use):
        group.command()(command)
    app.add_typer(group, name="prompts")
