"""The variables that a CLI is given, and so who pays for its work."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from conf.network import CERTIFICATE_VARIABLES, NETWORK_VARIABLES
from conf.settings import Settings
from providers.cli.agents import AGENTS
from providers.cli.agents.base import CliLogin
from providers.cli.options import split_options
from providers.cli.profiles import CliProfile, CliRole

# What any program needs to start, find its login in the keychain and get through a proxy.
_ORDINARY = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_*", "TZ", "XDG_*", "DBUS_SESSION_BUS_ADDRESS"),
    *NETWORK_VARIABLES,
    *("SYSTEMROOT", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
)


def login_of(profile: CliProfile, settings: Settings, role: CliRole | None = None, model: str = "") -> CliLogin:
    """The variables and options that a CLI is given. An empty value in the profile's `env` removes one. Blocks."""
    wanted = [*_ORDINARY, *profile.pass_env]
    withheld = withheld_keys(profile, settings)
    passed = {k: v for k, v in settings.environment.items() if _is_among(k, wanted) and k not in withheld}
    stored = {name: value for name, value in settings.variables.items() if name in NETWORK_VARIABLES}
    # A stored path must not start from the CLI's folder, which a cloned repository controls.
    files = stored.keys() & CERTIFICATE_VARIABLES
    stored |= {name: str(settings.folders.config / Path(stored[name]).expanduser()) for name in files}
    chosen = split_options([word.replace("{model}", model) for word in profile.model_args]) if model else []
    options = profile.options(role or CliRole()) + chosen

    def login(variables: dict[str, str]) -> CliLogin:
        return CliLogin({name: value for name, value in (stored | variables | profile.env).items() if value}, options)

    needed = AGENTS[profile.agent].needed_variables(login(passed)) if profile.agent else []
    return login(passed | {name: value for name, value in settings.environment.items() if _is_among(name, needed)})


def withheld_keys(profile: CliProfile, settings: Settings) -> list[str]:
    """The server's API keys that the CLI would charge, and that its profile does not ask for by their full name."""
    asked_for = {name.upper() for name in (*profile.pass_env, *profile.env)}
    keys = [name for name, value in settings.environment.items() if value and _is_among(name, profile.api_keys)]
    return [name for name in keys if name.upper() not in asked_for]


def paid_account(profile: CliProfile, login: CliLogin) -> str | None:
    """What the CLI would charge instead of a subscription, if anything. Blocks."""
    names = list(login.environment)
    own = None
    if profile.agent:
        agent = AGENTS[profile.agent]
        names += agent.own_variables(login)
        own = agent.own_account(login)
    return next((name for name in names if _is_among(name, profile.api_keys)), own)


def _is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)
