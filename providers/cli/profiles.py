"""How each CLI is run: the bundled profiles, with the user's files laid over them."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from conf.errors import ConfigError, describe_invalid
from conf.files import read_config_json
from conf.folders import INSTALL_FOLDER
from conf.settings import Settings, ThinkingMode

BUNDLED = INSTALL_FOLDER / "conf" / "cli_clients"
_PROMPTS = Path("systemprompts/clink")


def _split(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    return shlex.split(text.replace("\\", "\\\\") if sys.platform == "win32" else text)


Words = Annotated[list[str], BeforeValidator(_split)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, coerce_numbers_to_str=True)


class Role(_Section):
    prompt_path: Path | None = None
    role_args: Words = []
    description: str | None = None


class OutputFile(_Section):
    flag_template: Words
    cleanup: bool = True


class Profile(_Section):
    name: str = Field(pattern=r"^[a-z0-9][a-z0-9_.-]*$")
    command: Words = Field(min_length=1)
    args: Words = []
    read_only_args: Words = []
    write_words: Words = []  # any of these among the user's arguments lifts `read_only_args`
    additional_args: Words = []
    model_args: Words = []
    image_args: Words = []
    thinking_args: dict[ThinkingMode, Words] = {}
    roles: dict[str, Role] = {}
    env: dict[str, str] = {}
    pass_env: Words = []
    api_keys: Words = []  # with one of these it may charge an account instead of the subscription
    working_dir: Path | None = None
    timeout_seconds: float = Field(default=1800, gt=0)
    context_window: int = Field(default=128_000, ge=1000)
    parser: Literal["claude", "codex", "gemini", "text"] = "text"
    expands_at: bool = False  # it replaces `@name` in a prompt by that file
    output_to_file: OutputFile | None = None

    def program(self, settings: Settings) -> str | None:
        """Blocks. A relative match does not count: the working directory may be somebody else's repository."""
        name = os.path.expanduser(self.command[0])  # noqa: PTH111 - never raises
        found = shutil.which(name, path=self.env.get("PATH") or settings.environment.get("PATH", ""))
        return found if found and Path(found).is_absolute() else None


def load_profiles(settings: Settings) -> tuple[dict[str, Profile], list[str]]:
    """The profiles by name, and why any file was skipped. Blocks."""
    profiles: dict[str, Profile] = {}
    problems = []
    for file in _files(settings):
        try:
            profile = _read(file, profiles)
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


def _read(file: Path, earlier: dict[str, Profile]) -> Profile:
    given = read_config_json(file)
    if not isinstance(given, dict) or not (name := str(given.get("name", "")).lower()):
        raise ConfigError("it must hold an object with a `name`")
    roles = {role: Role(prompt_path=INSTALL_FOLDER / _PROMPTS / f"{role}.md") for role in ("planner", "codereviewer")}
    base = earlier.get(name) or Profile(name=name, command=[name], roles={"default": Role()} | roles)
    own = Profile.model_validate(base.model_dump() | given | {"name": name})
    for key, role in own.roles.items():
        path = role.prompt_path and file.parent / role.prompt_path.expanduser()
        # A copy of one of Zen's profiles names Zen's own prompt files, for which ours stand in.
        inherits = not path or (path.parent == file.parent / _PROMPTS and not path.exists())
        role.prompt_path = base.roles.get(key, Role()).prompt_path if inherits else path
    own.roles, own.env, own.pass_env = base.roles | own.roles, base.env | own.env, base.pass_env + own.pass_env
    own.working_dir = own.working_dir and file.parent / own.working_dir.expanduser()
    return own
