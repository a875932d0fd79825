"""confer install: one entry in a client's configuration."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from cli.env_file import store_variables
from cli.install.clients import CLIENTS, ENTRY, Machine, entry_for, find_client
from cli.install.config_file import ConfigFile
from cli.install.status import install_statuses
from cli.install.zen import find_zen, zen_variables
from cli.options import JsonFlag
from cli.saving import back_up, save
from cli.terminal import print_json, say, show_table, warn
from conf.files import read_env_file
from conf.settings import RawSettings, read_sources, without_placeholders
from foundation.errors import ConfigError

_STATE_STYLES = {"installed": "green", "broken": "red", "not found": "dim"}


def install(
    name: Annotated[
        str | None,
        typer.Argument(metavar="CLIENT", help=f"{', '.join(c.name for c in CLIENTS)}. Leave it out to see them all."),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="Edit this file instead of the client's per-user one.")] = None,
    carry_over: Annotated[
        bool | None,
        typer.Option(help="Copy a Zen or PAL entry's keys and settings. Default: ask.", show_default=False),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the entry, and write nothing.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Add Confer to an MCP client. Everything else in its configuration stays as it is."""
    sources = read_sources()
    machine = Machine(sources.environment)
    if name is None:
        _list_clients(machine, as_json=as_json)
        return
    client = find_client(name)
    try:
        file = ConfigFile(client, config.expanduser().absolute() if config else client.config(machine))
    except ConfigError as error:
        raise ConfigError(f"{error} The file was left alone.") from error
    if file.entry and "command" not in file.entry and any("url" in key.lower() for key in file.entry):
        raise ConfigError(f"The entry {ENTRY} in {file.path} points at a team server. Rename or remove it first.")
    entry = entry_for(client, machine, file.entry)
    content = file.with_entry(entry)
    changed, warnings = content != file.raw, []
    report: dict[str, Any] = {"client": client.name, "config": str(file.path), "entry": entry}
    report |= {"changed": changed, "dry_run": dry_run}
    if changed and not dry_run:
        if file.raw is not None:
            report["backup"] = str(back_up(file.path, sources.folders.config / "backups"))
        save(file.path, content)
    if not as_json:
        _show(report, client.title)
    if any(part.startswith("archive-v") for part in Path(entry["command"]).parts):
        warnings.append("This copy is in uv's cache, which may be emptied. Use `uv tool install`, and install again.")
    if zen := find_zen({name: server for name, server in file.servers.items() if name != ENTRY}):
        warnings.append(f"The entry {zen} offers tools of the same names. Remove it once Confer works for you.")
        if carry_over is not False:
            can_ask = not (as_json or dry_run) and sys.stdin is not None and sys.stdin.isatty()
            report |= _carry_over(
                zen, file.servers[zen], sources, warnings, carry_over or (None if can_ask else False), dry_run
            )
    if as_json:
        print_json(report | ({"warnings": warnings} if warnings else {}))
        return
    if carried := report.get("carried_over"):
        say(f"{'Would copy' if dry_run else 'Copied'} {', '.join(carried)} to {sources.folders.env_file}.")
    for warning in warnings:
        warn(warning)


def _carry_over(
    zen: str, entry: Mapping[str, Any], sources: RawSettings, warnings: list[str], agreed: bool | None, dry_run: bool
) -> dict[str, Any]:
    """Copy what Confer does not have yet, asking first if `agreed` is None. Only names are ever shown."""
    try:
        found = zen_variables(entry)
        stored = without_placeholders(read_env_file(sources.folders.env_file))
        new = {name: value for name, value in found.items() if name not in stored}
        sources._replace(variables=new).settings()
    except ConfigError as error:
        warnings.append(f"The settings of {zen} were not copied. {error}")
        return {}
    if differing := [name for name, value in found.items() if stored.get(name, value) != value]:
        warnings.append(f"Confer keeps its own {', '.join(differing)}; {zen} has other values.")
    if new and agreed is None:
        say("\n", f"The entry {zen} has {', '.join(new)}.")
        agreed = typer.confirm("Copy them to Confer's settings?", default=True)
    elif new and not agreed:
        warnings.append(f"The entry {zen} has {', '.join(new)}. Add --carry-over to copy them.")
    if new and agreed and not dry_run:
        store_variables(sources.folders.env_file, new)
    return {"carried_over": list(new) if agreed else []}


def _show(report: Mapping[str, Any], title: str) -> None:
    if not report["changed"]:
        say(("✓ ", "green"), f"{title} already has Confer: {report['config']}")
    elif report["dry_run"]:
        say(f"Would set this under {ENTRY} in {report['config']}:\n", json.dumps(report["entry"], indent=2))
    else:
        say(("✓ ", "green"), f"Added Confer to {title}: {report['config']}")
        if "backup" in report:
            say(("  Backup: ", "dim"), (report["backup"], "dim"))
        say(f"  Restart {title}, then ask it to list Confer's models.")


def _list_clients(machine: Machine, *, as_json: bool) -> None:
    statuses = install_statuses(machine)
    if as_json:
        rows = [
            {"client": s.client.name, "state": s.state, "config": str(s.config), "problem": s.problem} for s in statuses
        ]
        print_json({"clients": rows})
        return
    show_table(
        ("Client", "Confer", "Configuration"),
        [(s.client.name, (s.state, _STATE_STYLES.get(s.state, "")), s.problem or str(s.config)) for s in statuses],
    )
    say("\n", ("Add Confer to one with: confer install CLIENT", "dim"))


def register(app: typer.Typer) -> None:
    app.command()(install)
