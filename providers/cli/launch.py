"""All that a CLI is given: its command line, variables, folder and standard input."""

import base64
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from conf.errors import ConfigError, InputError, RefusedError
from conf.files import read_config_text
from conf.settings import Settings
from providers.cli.profiles import BUNDLED, Profile, Role
from providers.types import Prompt, ProviderError

SCRATCH_PREFIX = "confer-cli-"
_TEMPORARY = ("TMPDIR", "TEMP", "TMP")
# What any program needs to start, find its login in the keychain and get through a proxy.
_ORDINARY = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_*", "TZ", "XDG_*", "DBUS_SESSION_BUS_ADDRESS"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("SYSTEMROOT", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
)
_AT_NOTE = "Every at sign here has been given a backslash, which is not part of the text."


class Launch(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    folder: Path
    stdin: str
    answer_file: Path


def variables(profile: Profile, settings: Settings) -> dict[str, str]:
    """The ordinary ones and the profile's own. An empty value in its `env` removes one."""
    wanted = [*_ORDINARY, *map(str.upper, profile.pass_env)]
    passed = {k: v for k, v in settings.environment.items() if any(fnmatchcase(k.upper(), each) for each in wanted)}
    return {name: value for name, value in (passed | profile.env).items() if value}


def prepare(profile: Profile, model: str, prompt: Prompt, settings: Settings, scratch: Path) -> Launch:
    """Blocks."""
    # Codex drops CONFER_DEPTH when it starts an MCP server, but passes the temporary folder on.
    marks = {"CONFER_DEPTH": "1", "NO_COLOR": "1"} | dict.fromkeys(_TEMPORARY, str(scratch))
    if settings.depth or any(SCRATCH_PREFIX in settings.environment.get(name, "") for name in _TEMPORARY):
        raise RefusedError("A CLI that Confer started may not start another through Confer. Do the task yourself.")
    if (program := profile.program(settings)) is None:
        raise ProviderError(f"{profile.command[0]} is not on the server's PATH. Install it, or set its `command`.")
    if (role := profile.roles.get(prompt.role or "default")) is None:
        raise InputError(f"cli/{profile.name} has no such role. Choose from {', '.join(profile.roles)}.")
    empty = settings.folders.cache / "cli" / "empty"  # always the same, since a CLI keeps a record for each folder
    empty.mkdir(parents=True, exist_ok=True)
    project, output = profile.working_dir or prompt.folder or empty, profile.output_to_file
    answer = empty.with_name(f"{scratch.name}.txt") if output and not output.cleanup else scratch / "answer.txt"
    words = _arguments(profile, role, model, prompt) + (output.flag_template if output else [])
    arguments = _filled(words, project=project, bundled=BUNDLED, model=model, path=answer)
    text, images = _render(profile, role, prompt, project, scratch)
    for image in images:
        arguments += _filled(profile.image_args, image=image, scratch=scratch)
    if program.lower().endswith((".cmd", ".bat")) and re.search(r'[&|<>^%!"\n]', "".join(arguments)):
        raise ConfigError(f"cmd.exe would interpret an argument of {program}. Name the real program in `command`.")
    folder = empty if any("{project}" in word for word in words) else project
    return Launch([program, *arguments], variables(profile, settings) | marks, folder, text, answer)


def _arguments(profile: Profile, role: Role, model: str, prompt: Prompt) -> list[str]:
    users = profile.additional_args + role.role_args
    may_write = any(word.rpartition("=")[2] in profile.write_words for word in users)
    options = _options(profile.args + ([] if may_write else profile.read_only_args))
    options += [option for option in _options(users) if option not in options]  # Codex refuses a repeated one
    if model:
        if not profile.model_args:
            raise ConfigError(f"cli/{profile.name} cannot choose a model. Add `model_args` to its profile.")
        options = [option for option in options if option[0].partition("=")[0] not in (profile.model_args[0], "-m")]
        options.append(profile.model_args)
    thinking = profile.thinking_args.get(prompt.thinking_mode, []) if prompt.thinking_mode else []
    return [*profile.command[1:], *(word for option in options for word in option), *thinking]


def _options(words: list[str]) -> list[list[str]]:
    """Each flag with the values that follow it."""
    starts = [index for index, word in enumerate(words) if index == 0 or word.startswith("-")]
    return [words[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]


def _filled(words: Iterable[str], **values: object) -> list[str]:
    return [re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), word) for word in words]


def _render(profile: Profile, role: Role, prompt: Prompt, project: Path, scratch: Path) -> tuple[str, list[Path]]:
    """The conversation as one text, and its images as files. It opens with a tag, so it is never a slash command."""
    lines = ["<instructions>", prompt.system, read_config_text(role.prompt_path) if role.prompt_path else ""]
    lines += [f"The project is in {project}. Answer the last user message.", _AT_NOTE if profile.expands_at else ""]
    lines.append("</instructions>")
    images: list[Path] = []
    for message in prompt.messages:
        lines += [f"<{message.role}>", message.text]
        for image in message.images:
            images.append(scratch / f"image-{len(images) + 1}.{image.media_type.partition('/')[2]}")
            images[-1].write_bytes(base64.b64decode(image.base64))
            lines.append(f"Open this image, unless it is attached: {images[-1]}")
        lines.append(f"</{message.role}>")
    text = "\n".join(filter(None, lines))
    return text.replace("@", "\\@") if profile.expands_at else text, images
