"""confer install: one entry in a client's configuration."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from cli.hooks.switch import HookSwitch
from cli.install.clients import CLIENTS, ENTRY, Machine, entry_for, find_client
from cli.install.config_file import ConfigFile
from cli.install.plugin import find_plugin
from cli.install.status import install_statuses, network_lacking
from cli.install.zen import migrate_from_zen
from cli.options import JsonFlag
from cli.saving import back_up, save
from cli.terminal import print_json, say, show_table, warn
from conf.settings import read_sources
from foundation.errors import ConfigError, InputError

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
    review_on_stop: Annotated[
        bool | None, typer.Option(help="Switch the review at the end of each turn on or off.", show_default=False)
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the entry, and write nothing.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Add Confer to an MCP client. Everything else in its configuration stays as it is."""
    sources = read_sources()
    machine = Machine(sources.environment)
    if name is None and review_on_stop is None:
        _list_clients(machine, as_json=as_json)
        return
    if name is None:
        raise InputError("Name the client whose hooks to change: claude-code, codex or gemini.")
    client = find_client(name)
    hooks = None if review_on_stop is None else HookSwitch.checked(client, machine, config, on=review_on_stop)
    if hooks and not hooks.needs_server:
        switched = hooks.apply(sources.folders, dry_run=dry_run, quiet=as_json)
        if as_json:
            print_json({"client": client.name, "dry_run": dry_run} | switched)
        return
    try:
        file = ConfigFile(client, config.expanduser().absolute() if config else client.config(machine))
    except ConfigError as error:
        raise ConfigError(f"{error} The file was left alone.") from error
    if file.entry and "command" not in file.entry and any("url" in key.lower() for key in file.entry):
        raise ConfigError(f"The entry {ENTRY} in {file.path} points at a team server. Rename or remove it first.")
    entry = entry_for(client, machine, file.entry)
    content = file.with_entry(entry)
    changed = content != file.raw
    warnings = []
    if find_plugin(client, machine):
        warnings.append(f"{client.title} also has Confer's plugin. Remove the plugin or this entry: one is enough.")
    report: dict[str, Any] = {"client": client.name, "config": str(file.path), "entry": entry}
    report |= {"changed": changed, "dry_run": dry_run}
    if changed and not dry_run:
        if file.raw is not None:
            report["backup"] = str(back_up(file.path, sources.folders.config / "backups"))
        save(file.path, content)
    if not as_json:
        _show(report, client.title)
    if hooks:
        report |= hooks.apply(sources.folders, dry_run=dry_run, quiet=as_json)
        if missed := " ".join(hooks.missed_settings(sources.variables)):
            warnings.append(f"The hooks do not read the server's entry. Give them its values: `confer setup {missed}`.")
    if any(part.startswith("archive-v") for part in Path(entry["command"]).parts):
        warnings.append("This copy is in uv's cache, which may be emptied. Use `uv tool install`, and install again.")
    if lacking := network_lacking(client, machine, sources.folders.env_file, file.entry_after(entry)):
        warnings.append(f"A proxy's password stays out of the entry. Store it with `confer setup {' '.join(lacking)}`.")
    can_ask = not (as_json or dry_run) and sys.stdin is not None and sys.stdin.isatty()
    zen = migrate_from_zen(file.servers, sources, carry_over=carry_over, can_ask=can_ask, dry_run=dry_run)
    warnings += zen.warnings
    if zen.carried_over is not None:
        report["carried_over"] = zen.carried_over
    if as_json:
        print_json(report | ({"warnings": warnings} if warnings else {}))
        return
    if zen.carried_over:
        say(f"{'Would copy' if dry_run else 'Copied'} {', '.join(zen.carried_over)} to {sources.folders.env_file}.")
    for warning in warnings:
        warn(warning)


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
