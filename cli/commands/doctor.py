"""confer doctor: each part is examined alone, so that one fault hides no other."""

import asyncio
import os
import platform
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import aclosing
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from cli.doctor.diagnosis import Diagnosis, Examination
from cli.doctor.live import check_live
from cli.exit_codes import Exit
from cli.install.clients import Machine
from cli.install.status import install_statuses, network_lacking
from cli.options import JsonFlag
from cli.terminal import print_json, say
from cli.variables import intended_variable, invalid_values
from conf.files import read_env_file
from conf.settings import RawSettings, Settings, read_sources
from conf.version import __version__
from foundation.errors import ConferError, ConfigError
from foundation.logs import start_logging
from foundation.plugins import Plugins
from foundation.redaction import redact
from foundation.text import counted
from providers.cli.versions import cli_versions
from providers.registry import Registry
from providers.types import Category
from providers.vendors import configured_vendors
from runtime.plugins import load_plugins
from storage.backends import open_store
from tools.toolsets import enabled_tools

_MARKS = {"ok": ("✓", "green"), "warning": ("!", "bold yellow"), "fault": ("✗", "bold red")}
_PACKAGES = ("mcp", "openai", "anthropic", "google-genai")


def doctor(
    live: Annotated[
        bool,
        typer.Option("--live", help="Also put a tiny question and review to each provider and CLI. It costs a little."),
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Check settings, the store, providers and clients, and name the fix for each fault. Free without --live."""
    try:
        checks, was_interrupted = _examine(read_sources(), live=live)
    except ConfigError as error:
        checks = [Diagnosis("settings", "fault", str(error), "Nothing else can be checked until the file can be read.")]
        was_interrupted = False
    if live:
        checks = [c._replace(detail=_without_home(c.detail), fix=_without_home(c.fix)) for c in checks]
    faults = sum(check.status == "fault" for check in checks)
    if as_json:
        print_json({"version": __version__, "ok": not faults, "checks": [check._asdict() for check in checks]})
    else:
        _show(checks, faults)
    if was_interrupted:
        raise typer.Exit(Exit.INTERRUPTED)
    raise typer.Exit(Exit.FOUND if faults else Exit.OK)


def _examine(sources: RawSettings, *, live: bool) -> Examination:
    """Run every check. Invalid variables are reported, then left out so that the rest can be checked."""
    invalid = invalid_values(sources, sources.variables)
    settings = sources._replace(variables={n: v for n, v in sources.variables.items() if n not in invalid}).settings()
    start_logging(settings.folders.logs, settings.log_level, settings.secrets)
    checks = [Diagnosis("settings", "fault", problem) for problem in invalid.values()]
    checks += [*_settings(settings, valid=not invalid), *asyncio.run(_services(settings)), *_clients(settings)]
    asked = _live(settings, checks) if live else Examination([])
    masked = [c._replace(detail=redact(c.detail, settings.secrets)[0]) for c in (*checks, *asked.checks)]
    return asked._replace(checks=masked)


def _live(settings: Settings, so_far: list[Diagnosis]) -> Examination:
    """Name the versions that a bug report needs, and ask the providers that have passed so far."""
    versions = {name: version(name) for name in _PACKAGES} | asyncio.run(cli_versions(settings))
    listed = ", ".join(f"{name} {number}" for name, number in versions.items())
    system = Diagnosis("versions", "ok", f"{platform.system()} {platform.release()} {platform.machine()}, {listed}")
    failed = {check.name for check in so_far if check.status == "fault"}
    if "settings" in failed:  # the budget or the model may be among those that were left out
        return Examination([system, Diagnosis("live", "fault", "No model was asked.", "Correct the settings first.")])
    try:
        asked = check_live(settings, skipped=failed)
    except ConferError as error:
        asked = Examination([Diagnosis("live", "fault", str(error))])
    return asked._replace(checks=[system, *asked.checks])


def _without_home(text: str) -> str:
    """The text with `~` for the home folder, which holds the user's name."""
    return text.replace(f"{Path.home()}{os.sep}", f"~{os.sep}")


async def _services(settings: Settings) -> list[Diagnosis]:
    """Check the tools, the store, the providers and the plugins."""
    plugins = load_plugins(settings)  # on the event loop, as in a server
    tools = list(_tools(settings, plugins))
    store, providers = await asyncio.gather(_store(settings, plugins), _providers(settings, plugins))
    return [*tools, store, *providers, *(Diagnosis("plugins", "fault", problem) for problem in plugins.problems)]


def _settings(settings: Settings, *, valid: bool) -> Iterator[Diagnosis]:
    file = settings.folders.env_file
    stored = read_env_file(file)
    if valid:
        yield Diagnosis("settings", "ok", str(file) if stored else f"nothing is stored in {file}")
    yield Diagnosis("folders", "ok", f"logs in {settings.folders.logs}, caches in {settings.folders.cache}")
    if stored and sys.platform != "win32" and file.stat().st_mode & 0o077:
        yield Diagnosis("settings", "warning", f"Other users may read {file}.", f"chmod 600 '{file}'")
    for name in settings.variables:
        if known := intended_variable(name):
            yield Diagnosis("settings", "warning", f"Confer does not read {name}.", f"Rename it to {known}.")
    from_files = read_sources({n: v for n, v in settings.environment.items() if n.startswith("CONFER_")}).variables
    switches = [(v.url_variables[0] if v.custom else v.key_variable) for v in configured_vendors(settings)]
    if shell_only := [name for name in switches if name in settings.variables and name not in from_files]:
        detail = f"Only this shell has {', '.join(shell_only)}, and most clients do not pass that on."
        yield Diagnosis("settings", "warning", detail, "confer setup --from-env")


def _tools(settings: Settings, plugins: Plugins) -> Iterator[Diagnosis]:
    try:
        tools = enabled_tools(settings, plugins)
        yield Diagnosis("tools", "ok", f"{len(tools)} from {', '.join(settings.toolsets)}")
    except ConfigError as error:
        yield Diagnosis("tools", "fault", str(error))
    if not shutil.which("git"):
        yield Diagnosis("git", "warning", "git is not on PATH, so changes cannot be reviewed.", "Install git.")


async def _store(settings: Settings, plugins: Plugins) -> Diagnosis:
    key = f"doctor/{secrets.token_hex(8)}"
    try:
        async with aclosing(open_store(settings.store, plugins.stores)) as store:
            await store.put(key, True, ttl=60)
            await store.delete(key)
    except ConferError as error:
        return Diagnosis("store", "fault", str(error))
    if settings.store.startswith("memory:"):
        return Diagnosis(
            "store", "warning", "It is in memory, so threads end with their process.", "Unset CONFER_STORE."
        )
    return Diagnosis(
        "store", "ok", settings.store if settings.store.startswith("sqlite:") else settings.store.split(":")[0]
    )


async def _providers(settings: Settings, plugins: Plugins) -> list[Diagnosis]:
    try:
        async with aclosing(Registry(settings, plugins)) as registry:
            checks = [Diagnosis(c.name, "ok" if c.ok else "fault", c.detail, c.fix) for c in await registry.check()]
            if not checks:
                return [Diagnosis("providers", "fault", "None is configured.", "confer setup")]
            if any(check.status == "ok" for check in checks):
                checks.append(await _model(registry, "default model", settings.default_model, "DEFAULT_MODEL"))
                for name in settings.fallback_models:
                    checks.append(await _model(registry, "fallback model", name, "CONFER_FALLBACK_MODELS"))
            return checks
    except ConferError as error:
        return [Diagnosis("providers", "fault", str(error))]


async def _model(registry: Registry, role: str, name: str, variable: str) -> Diagnosis:
    try:
        model = await registry.resolve(name, Category.REASONING)
    except ConferError as error:
        return Diagnosis(role, "fault", str(error), f"Correct {variable}; `confer models` lists the names.")
    return Diagnosis(role, "ok", f"auto, which picks {model.id} for reviews" if name == "auto" else model.id)


def _clients(settings: Settings) -> Iterator[Diagnosis]:
    machine = Machine(settings.environment)
    statuses = install_statuses(machine)
    for client, config, state, problem, entry in statuses:
        if state == "broken":
            yield Diagnosis(client.name, "fault", problem)
        elif state == "installed":
            lacking = network_lacking(client, machine, settings.folders.env_file, entry)
            if lacking:
                detail = f"Only this shell has {', '.join(lacking)}, and {client.title} does not pass that on."
                yield Diagnosis(client.name, "warning", detail, f"confer install {client.name}")
            else:
                yield Diagnosis(client.name, "ok", str(config))
    if not any(status.state == "installed" for status in statuses):
        found = next((s.client.name for s in statuses if s.state == "not installed"), "CLIENT")
        yield Diagnosis(
            "clients", "warning", "No client's per-user configuration has Confer.", f"confer install {found}"
        )


def _show(checks: list[Diagnosis], faults: int) -> None:
    width = max(len(check.name) for check in checks)
    say((f"Confer {__version__}", "bold"), (f" on Python {sys.version.split()[0]}\n", "dim"))
    for name, status, detail, fix in checks:
        say(_MARKS[status], f" {name:<{width}}  ", (detail, "dim" if status == "ok" else ""))
        if fix:
            say(" " * (width + 4), ("→ ", "cyan"), (fix, "cyan"))
    say("\n", (f"{counted(faults, 'fault')} to fix.", "bold red") if faults else ("No faults.", "bold green"))


def register(app: typer.Typer) -> None:
    app.command()(doctor)
