"""confer setup: keys and settings in the per-user file."""

import os
import re
import sys
from getpass import getpass
from typing import Annotated

import typer

from cli.env_file import store_variables
from cli.install.clients import Machine
from cli.install.status import install_statuses
from cli.options import JsonFlag
from cli.piped import read_piped
from cli.terminal import note, print_json, say, warn
from cli.variables import intended_variable, invalid_values, sets_up_a_provider
from conf.files import parse_env
from conf.network import CERTIFICATE_VARIABLES, NETWORK_VARIABLES
from conf.settings import RawSettings, read_sources, without_placeholders
from foundation.errors import InputError
from providers.vendors import VENDORS

_NAME = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|LOCALE")
_OFFERED = tuple(vendor for vendor in VENDORS if not vendor.project_variable)  # Vertex signs in through gcloud


def setup(
    assignments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=VALUE",
            help="NAME alone is asked for, or read from stdin; - reads NAME=value lines. Leave out for a menu.",
        ),
    ] = None,
    from_env: Annotated[bool, typer.Option("--from-env", help="Store the providers' variables of this shell.")] = False,
    unset: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Remove a variable. Repeatable.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Store keys and settings in a file that only you can read."""
    sources = read_sources()
    interactive = bool(sys.stdin and sys.stdin.isatty())
    exported = without_placeholders(sources.environment)
    values = {name: value for name, value in exported.items() if from_env and sets_up_a_provider(name)}
    if not (assignments or from_env or unset):
        values = _menu(sources) if interactive else _piped_lines()
    for assignment in assignments or []:
        values |= _piped_lines() if assignment == "-" else _assigned(assignment, interactive=interactive)
    values |= {name: _absolute(values[name]) for name in CERTIFICATE_VARIABLES if values.get(name)}
    _check(sources, values)
    removed = [_name(name) for name in unset or []]
    if not (values or removed):
        raise InputError("There is nothing to store. Choose a provider in the menu on a terminal, or give NAME=value.")
    file = sources.folders.env_file
    store_variables(file, dict.fromkeys(removed) | values)
    in_force = read_sources().variables
    warnings = [
        f"{name} is also set in the environment or the .env beside server.py, and that value wins."
        for name in (*values, *removed)
        if in_force.get(name) != values.get(name)
    ] + [
        f"Confer does not read {name}. Did you mean {intended_variable(name)}?"
        for name in values
        if intended_variable(name)
    ]
    if as_json:
        print_json({"file": file, "stored": list(values), "removed": removed, "warnings": warnings})
        return
    for verb, names in (("Stored", values), ("Removed", removed)):
        if names:
            say(("✓ ", "green"), f"{verb} {', '.join(names)} ({file})")
    if values or removed:
        say(("Clients that are running read this when they next start Confer.", "dim"))
    for warning in warnings:
        warn(warning)
    if interactive and not (assignments or unset):
        waiting = [s.client.name for s in install_statuses(Machine(sources.environment)) if s.state == "not installed"]
        say("\nNext:", *((f"\n  confer {step}", "cyan") for step in ("doctor", *(f"install {c}" for c in waiting))))


def _menu(sources: RawSettings) -> dict[str, str]:
    """Ask for providers and their keys until the user is done."""
    values: dict[str, str] = {}
    note(("Which provider do you have? One is enough; several make a panel.\n", "bold"))
    for number, vendor in enumerate(_OFFERED, 1):
        has_it = vendor.required_variables[0] in sources.variables
        note((f"  {number}  ", "cyan"), vendor.title, ("  ✓ set" if has_it else "", "green"))
    choices = {key: v for number, v in enumerate(_OFFERED, 1) for key in (str(number), v.name, v.catalogue or v.name)}
    while choice := _ask(f"\n{'Another number' if values else 'Number'}, or Enter to finish").lower():
        if choice not in choices:
            note(f"Choose from 1 to {len(_OFFERED)}.")
            continue
        vendor = choices[choice]
        example = " (Ollama's is http://localhost:11434/v1)" if vendor.custom else ""
        asked = {} if vendor.url else {vendor.url_variables[0]: _ask(f"{vendor.url_variables[0]}{example}")}
        asked[vendor.key_variable] = _ask(f"{vendor.key_variable} (not shown; Enter skips)", hidden=True)
        given = {name: value for name, value in asked.items() if value}
        try:
            _check(sources, given)
            values |= given
        except InputError as error:
            warn(str(error))
    return values


def _ask(question: str, *, hidden: bool = False) -> str:
    if hidden:  # typer would show the question first, and echo a key that is pasted at once
        return _unquoted(getpass(f"{question}: "))
    return _unquoted(typer.prompt(question, default="", show_default=False, err=True))


def _assigned(assignment: str, *, interactive: bool) -> dict[str, str]:
    """The variable of a NAME=value argument. For NAME alone, the value is asked for or read from stdin."""
    spelled, equals, value = assignment.partition("=")
    name = _name(spelled)
    if equals:
        return {name: _unquoted(value)}
    return {name: _ask(f"{name} (not shown)", hidden=True) if interactive else _unquoted(read_piped(wait=True))}


def _piped_lines() -> dict[str, str]:
    return without_placeholders(parse_env(read_piped(wait=True), "Standard input"))


def _name(spelled: str) -> str:
    if not (_NAME.fullmatch(spelled.strip()) or spelled.strip() in NETWORK_VARIABLES):
        # It is not repeated, since it may be a key that was pasted in the wrong place.
        raise InputError("That is not a variable's name, such as OPENAI_API_KEY. Write NAME or NAME=value.")
    return spelled.strip()


def _unquoted(value: str) -> str:
    """A pasted value without the spaces, invisible marks and quotes around it."""
    value = value.strip().strip("\u200b\ufeff")
    return value[1:-1].strip() if value[:1] in "\"'\u201c\u2018" and value[-1:] in "\"'\u201d\u2019" else value


def _absolute(path: str) -> str:
    """A path that holds in whichever folder a client starts the server."""
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111 - never raises


def _check(sources: RawSettings, values: dict[str, str]) -> None:
    """Raise InputError if any of the values cannot be right."""
    faults = list(invalid_values(sources, values).values())
    for name, value in values.items():
        if not without_placeholders({name: value}):
            faults.append(f"{name} is empty or a placeholder. To remove it, use --unset {name}.")
        elif name in ("CONFER_HOME", "CONFER_ENV_FILE"):
            faults.append(f"{name} says where settings are, so it must be set in the environment.")
        elif name.endswith("_KEY") and not re.fullmatch(r"[!-~]+", value):
            faults.append(f"{name} has a space or a character that no key has. Copy it again.")
        elif name.endswith(("_URL", "_ENDPOINT")) and not re.match(r"(?i)https?://\S+$", value):
            faults.append(f"{name} must be an address that starts with http:// or https://.")
        elif name in CERTIFICATE_VARIABLES and not os.path.exists(value):  # noqa: PTH110 - never raises
            faults.append(f"{name} names a file or folder that does not exist. Correct the path.")
    if faults:
        raise InputError(f"Nothing was stored. {' '.join(faults)}")


def register(app: typer.Typer) -> None:
    app.command()(setup)
