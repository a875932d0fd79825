"""How each CLI is run: the bundled profiles, with the user's files laid over them."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from conf.files import read_config_json
from conf.folders import INSTALL_FOLDER
from conf.settings import Settings, ThinkingMode
from foundation.errors import ConfigError, InputError, describe_invalid
from providers.cli.agents import AGENTS, AgentName
from providers.cli.options import Option, joined, last_of_each, split_options
from providers.cli.programs import find_program
from providers.cli.roles import BUNDLED_PROMPTS, find_prompt

BUNDLED = INSTALL_FOLDER / "conf" / "cli_clients"

_PROGRAMS: dict[str, AgentName] = {
    "claude": "claude",
    "claude-code": "claude",
    "codex": "codex",
    "gemini": "gemini",
    "gemini-cli": "gemini",
}
_RUNNERS = ("npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "bun", "node", "env", "nice", "mise", "volta")
_NPM_PACKAGE = re.compile(r"@(?:anthropic-ai|openai|google)/([a-z-]+)")
# How agents commonly spell "change things without asking", for a profile that lists none of its own.
_WRITE_WORDS = [
    *("--yolo", "yolo", "--dangerously-*", "--full-auto", "--yes-always", "--allow-all*", "--trust-all-tools"),
    *("--auto-approve", "acceptEdits", "bypassPermissions", "auto_edit", "auto-edit", "workspace-write"),
    "danger-full-access",
]


def _split(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    return shlex.split(text.replace("\\", "\\\\") if sys.platform == "win32" else text)


CommandWords = Annotated[list[str], BeforeValidator(_split)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True)


class CliRole(_Section):
    """A way of using a CLI through clink, with its own prompt and arguments."""

    prompt_path: Path | None = None
    role_args: CommandWords = []
    description: str | None = None


class OutputFile(_Section):
    """How to make a CLI write its answer to a file instead of printing it."""

    flag_template: CommandWords
    cleanup: bool = True


class CliProfile(_Section):
    """How to run one CLI. docs/subscriptions.md describes the fields."""

    name: str = Field(pattern=r"^[a-z0-9][a-z0-9_.-]*$")
    command: CommandWords = Field(min_length=1)
    args: CommandWords = []
    read_only_args: CommandWords = []
    write_words: CommandWords = _WRITE_WORDS  # any of these among the arguments asks that clink may write
    writes: bool = False  # asks for that outright
    additional_args: CommandWords = []
    model_args: CommandWords = []
    image_args: CommandWords = []
    thinking_args: dict[ThinkingMode, CommandWords] = {}
    roles: dict[str, CliRole] = {}
    env: dict[str, str] = {}
    pass_env: CommandWords = []
    api_keys: CommandWords = []  # they charge an account, not the subscription, so `pass_env` must name them in full
    input_price: float | None = Field(default=None, ge=0)  # USD per million tokens, when an account is charged
    output_price: float | None = Field(default=None, ge=0)
    working_dir: Path | None = None
    timeout_seconds: float = Field(default=1800, gt=0)
    context_window: int = Field(default=128_000, ge=1000)
    parser: Literal["claude", "codex", "gemini", "text"] = "text"
    expands_at: bool = False  # it replaces `@name` in a prompt by that file
    output_to_file: OutputFile | None = None
    _ignored_keys: tuple[str, ...] = ()

    @property
    def ignored_keys(self) -> tuple[str, ...]:
        """The keys in its file that Confer does not know."""
        return self._ignored_keys

    @property
    def agent(self) -> AgentName | None:
        """Which of the known CLIs it runs, under whatever name."""
        named = self._known_program()
        if named is not None:
            return _agent_in(self.command[named])
        return _PROGRAMS[self.name] if self.name in get_args(AgentName) else None

    def _known_program(self) -> int | None:
        """Where `command` names a known CLI. After another program, as in `llm -m claude`, it is only a value."""
        runs_another = Path(self.command[0]).stem.lower() in _RUNNERS
        words = self.command if runs_another else self.command[:1]
        return next((position for position, word in enumerate(words) if _agent_in(word)), None)

    @property
    def launcher(self) -> list[str]:
        """The words of `command` that start the program, such as `npx -y @openai/codex`. The rest are arguments."""
        named = self._known_program()
        if named is not None:
            return self.command[: named + 1]
        flags = [position for position, word in enumerate(self.command) if word.startswith("-")]
        if flags and self.asks_to_write(self.command):
            return self.command[: flags[0]]
        return self.command

    def asks_to_write(self, words: list[str]) -> bool:
        """Whether any of the words is one of `write_words`, alone or as the value in `flag=value`."""
        parts = [part.strip("\"' ") for word in words for part in word.split("=")]
        return any(fnmatchcase(part, pattern) for part in parts for pattern in self.write_words)

    def may_write(self, role: CliRole) -> bool:
        """Whether clink may change the project in this role."""
        return self.writes or self.asks_to_write(joined(self.options(role)))

    def options(self, role: CliRole) -> list[Option]:
        """The options that the CLI is given in a role, apart from `read_only_args`."""
        groups = [self.command[len(self.launcher) :], self.args, self.additional_args, role.role_args]
        if self.agent == "codex":  # Confer gives it its subcommand, which would pass for the value of a flag
            groups = [[word for word in words if word != "exec"] for words in groups]
        options = [option for words in groups for option in split_options(words)]
        return last_of_each(options, AGENTS[self.agent].choices) if self.agent else options

    def role(self, name: str | None) -> CliRole:
        """The role of that name. Raises InputError."""
        if (name or "default") not in self.roles:
            raise InputError(f"cli/{self.name} has no such role. Choose from {', '.join(self.roles)}.")
        return self.roles[name or "default"]

    def program(self, settings: Settings) -> str | None:
        """The path of the program, or None if it is not installed. Blocks."""
        name = os.path.expanduser(self.command[0])  # noqa: PTH111 - never raises
        return find_program(name, self.env.get("PATH") or settings.environment.get("PATH", ""), settings)


def _agent_in(word: str) -> AgentName | None:
    """The known CLI that a word of a command names, as a program or as an npm package."""
    package = _NPM_PACKAGE.search(word.replace("\\", "/"))
    if package:
        return _PROGRAMS.get(package[1])
    return _PROGRAMS.get(Path(word).stem.lower())


def load_profiles(settings: Settings) -> tuple[dict[str, CliProfile], list[str]]:
    """The profiles by name, and why any file was skipped. Blocks."""
    profiles: dict[str, CliProfile] = {}
    problems = []
    for file in _files(settings):
        try:
            # Zen ignores the keys that it does not know, and its forks and their users have added many.
            profile = _read(file, profiles, is_strict=file.is_relative_to(settings.folders.config))
            profiles[profile.name] = profile
        except (ValidationError, ConfigError) as error:
            cause = describe_invalid(error) if isinstance(error, ValidationError) else error
            problems.append(f"The CLI profile {file} was skipped: {cause}")
    return profiles, problems


def _files(settings: Settings) -> Iterator[Path]:
    yield from sorted(BUNDLED.glob("*.json"))
    if settings.cli_clients_path:
        given = INSTALL_FOLDER / settings.cli_clients_path.expanduser()
        yield from sorted(given.glob("*.json")) if given.is_dir() else [given]
    home = Path(settings.environment.get("HOME") or Path.home())
    for folder in (home / ".zen", home / ".pal", settings.folders.config):
        yield from sorted((folder / "cli_clients").glob("*.json"))


def _read(file: Path, earlier: dict[str, CliProfile], *, is_strict: bool = True) -> CliProfile:
    """Read a profile's file, and lay it over any earlier profile of the same name."""
    given = read_config_json(file)
    name = str(given.get("name") or "").strip().lower() if isinstance(given, dict) else ""
    if not isinstance(given, dict) or not name:
        raise ConfigError("it must hold an object with a `name`")
    given, ignored = _known_keys(given, CliProfile, is_strict=is_strict)
    if isinstance(given.get("roles"), dict):
        for key, section in given["roles"].items():
            if isinstance(section, dict):
                given["roles"][key], more = _known_keys(section, CliRole, is_strict=is_strict)
                ignored += more
    roles = {role: CliRole(prompt_path=path) for role, path in BUNDLED_PROMPTS.items()}
    base = earlier.get(name) or CliProfile(name=name, command=[name], roles={"default": CliRole()} | roles)
    own = CliProfile.model_validate(base.model_dump() | given | {"name": name})
    if own.agent and own.agent != base.agent:  # a known CLI under another name starts from its bundled profile
        base = _read(BUNDLED / f"{own.agent}.json", {})
        own = CliProfile.model_validate(base.model_dump() | {"command": own.command} | given | {"name": name})
    own.parser = own.agent or own.parser
    for key, role in own.roles.items():
        path = role.prompt_path and find_prompt(role.prompt_path, file)
        role.prompt_path = path or base.roles.get(key, CliRole()).prompt_path
    own.roles = base.roles | own.roles
    own.env = base.env | own.env
    own.pass_env = base.pass_env + own.pass_env
    own.working_dir = own.working_dir and file.parent / own.working_dir.expanduser()
    own._ignored_keys = tuple(dict.fromkeys(ignored))
    return own


def _known_keys(given: dict[str, Any], model: type[_Section], *, is_strict: bool) -> tuple[dict[str, Any], list[str]]:
    """A section without its comments and empty keys; and, unless they are to be refused, its unknown ones apart."""
    kept: dict[str, Any] = {}
    unknown = []
    for key, value in given.items():
        field = model.model_fields.get(key)
        if key.startswith(("_", "$", "//")):
            continue
        if field is None and not is_strict:
            unknown.append(key)
        elif field and field.default is None and value in (None, ""):
            kept[key] = None
        elif value is not None:
            kept[key] = value
    return kept, unknown
