"""The versions of the installed CLIs, for a bug report."""

import asyncio
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from conf.settings import Settings
from foundation.errors import ConfigError
from foundation.processes import run_program
from providers.cli.environment import login_of
from providers.cli.output import plain_text
from providers.cli.profiles import CliProfile, load_profiles
from providers.cli.programs import path_for

_VERSION = re.compile(r"\d+\.\d+\.\d+[\w.+-]*")
_SECONDS = 60


async def cli_versions(settings: Settings) -> dict[str, str]:
    """The version of each known CLI, by its profile's name. Another program might take `--version` for a task."""
    profiles = [profile for profile in load_profiles(settings)[0].values() if profile.agent]
    installed = {profile.name: (profile, program) for profile in profiles if (program := profile.program(settings))}
    versions = await asyncio.gather(*(_version(*each, settings) for each in installed.values()))
    return dict(zip(installed, versions, strict=True))


async def _version(profile: CliProfile, program: str, settings: Settings) -> str:
    command = [program, *profile.launcher[1:], "--version"]
    try:
        variables = login_of(profile, settings).environment
        environment = {**variables, "PATH": path_for(program, variables.get("PATH", ""), settings)}
        with TemporaryDirectory(ignore_cleanup_errors=True) as empty:  # not a project, whose settings it would load
            finished = await run_program(command, environment=environment, folder=Path(empty), seconds=_SECONDS)
    except (ConfigError, OSError):  # asking it will report the fault
        return "unknown"
    found = _VERSION.search(plain_text(finished.stdout))
    return found[0] if found else "unknown"
