"""What Confer must know of a CLI in order to confine it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any

from conf.files import read_config_json
from providers.cli.options import Option
from providers.types import Image


class CliAccess(Enum):
    """What a CLI may do with files."""

    NONE = auto()  # it has no tools
    READ = auto()  # it explores a copy that holds only what Confer would send
    WRITE = auto()  # it changes the project itself


@dataclass(frozen=True)
class CliLogin:
    """What leads to a CLI's own configuration."""

    environment: Mapping[str, str]
    options: list[Option]  # all of the profile's, and the call's choice of model

    def folder(self, variable: str, default: str = "") -> Path:
        """The folder that a variable names, or else `default` in the home folder."""
        if variable in self.environment:
            return Path(self.environment[variable])
        return Path(self.environment.get("HOME") or Path.home()) / default


@dataclass(frozen=True)
class CliRun:
    """One use of a CLI."""

    launcher: list[str]  # the words that start the CLI
    access: CliAccess
    folder: Path  # an empty one, the copy or the project, according to `access`
    scratch: Path  # private to this run, and removed after it
    login: CliLogin
    options: list[Option]  # those of the profile's that apply with this access
    text: str
    images: Mapping[Path, Image]
    credential_globs: Sequence[str] = ()
    private: Sequence[Path] = ()


@dataclass(frozen=True)
class AgentCommand:
    """How to start a CLI for a run."""

    arguments: list[str]
    folder: Path
    stdin: str
    environment: Mapping[str, str] = field(default_factory=dict)


class CliAgent(ABC):
    """A CLI whose tools Confer can take away or fence in."""

    # The only options of a profile that reach the CLI unless it may write. None of them widens what it can do.
    harmless_options: tuple[str, ...]
    # Options that `invoke` sets or reads itself, so that they are never passed on.
    managed_options: tuple[str, ...]
    # Options that older versions took, and that would now stop the run.
    retired_options: tuple[str, ...] = ()
    # Options that ask for no more than Confer does unless the CLI may write, so that nobody misses them.
    restricting_options: tuple[str, ...]
    # Groups of flags that make one choice. Only the last of each is passed on, since a CLI may refuse a second.
    choices: tuple[tuple[str, ...], ...]

    @abstractmethod
    def invoke(self, run: CliRun) -> AgentCommand:
        """Write the files that confine the CLI, and return the way to start it. Blocks."""

    def own_variables(self, login: CliLogin) -> list[str]:
        """The names of the variables that the CLI's own configuration sets. Blocks."""
        return []

    def needed_variables(self, login: CliLogin) -> list[str]:
        """Patterns of the variables that the provider which the CLI is set up for needs, such as AWS's. Blocks."""
        return []

    def advice(self, complaint: str) -> str | None:
        """The remedy for a failure that logging in again would not cure."""
        return None

    @abstractmethod
    def own_account(self, login: CliLogin) -> str | None:
        """The account, other than a subscription, that the CLI's own configuration charges. Blocks."""


def read_settings(file: Path) -> dict[str, Any]:
    """A CLI's JSON settings; empty if there is no such file. Blocks.

    A damaged file raises ConfigError, since going on without it could mean asking another vendor.
    """
    return as_settings(read_config_json(file)) if file.is_file() else {}


def as_settings(value: object) -> dict[str, Any]:
    """The value if it is a group of settings, and else an empty one."""
    return value if isinstance(value, dict) else {}


def section(settings: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The group of settings of that name, which may be empty."""
    return as_settings(settings.get(name))
