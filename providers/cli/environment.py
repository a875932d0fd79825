"""The variables that a CLI is given, and so who pays for its work."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from conf.settings import Settings
from providers.cli.agents import AGENTS
from providers.cli.agents.base import CliLogin
from providers.cli.options import Option, split_options
from providers.cli.profiles import CliProfile, CliRole

# What any program needs to start, find its login in the keychain and get through a proxy.
_ORDINARY = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_*", "TZ", "XDG_*", "DBUS_SESSION_BUS_ADDRESS"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("SYSTEMROOT", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
)


def variables(profile: CliProfile, settings: Settings) -> dict[str, str]:
    """The ordinary variables and the profile's own. An empty value in its `env` removes one."""
    wanted = [*_ORDINARY, *profile.pass_env]
    withheld = withheld_keys(profile, settings)
    passed = {k: v for k, v in settings.environment.items() if _is_among(k, wanted) and k not in withheld}
    return {name: value for name, value in (passed | profile.env).items() if value}


def withheld_keys(profile: CliProfile, settings: Settings) -> list[str]:
    """The server's API keys that the CLI would charge, and that its profile does not ask for by their full name."""
    asked_for = {name.upper() for name in (*profile.pass_env, *profile.env)}
    keys = [name for name, value in settings.environment.items() if value and _is_among(name, profile.api_keys)]
    return [name for name in keys if name.upper() not in asked_for]


def paid_account(profile: CliProfile, settings: Settings, role: CliRole | None = None) -> str | None:
    """What the CLI would charge instead of a subscription, if anything. Blocks."""
    environment = variables(profile, settings)
    names = list(environment)
    own = None
    if profile.agent:
        agent = AGENTS[profile.agent]
        login = CliLogin(environment, configured_options(profile, role or CliRole()))
        names += agent.own_variables(login)
        own = agent.own_account(login)
    return next((name for name in names if _is_among(name, profile.api_keys)), own)


def configured_options(profile: CliProfile, role: CliRole) -> list[Option]:
    """The options that the profile gives the CLI in a role, apart from `read_only_args`."""
    groups = (profile.command[len(profile.launcher) :], profile.args, profile.additional_args, role.role_args)
    return [option for words in groups for option in split_options(words)]


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)
