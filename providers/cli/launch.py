"""All that a CLI is given: its command line, variables, folder and standard input."""

import base64
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from conf.files import read_config_text
from conf.settings import Settings
from foundation.errors import ConfigError, RefusedError
from providers.cli.agents import AGENTS
from providers.cli.agents.base import AgentCommand, CliAccess, CliRun
from providers.cli.environment import login_of, paid_account
from providers.cli.options import Option, flag_of, joined, last_of_each, matches, split_options
from providers.cli.profiles import BUNDLED, CliProfile, CliRole
from providers.cli.programs import path_for
from providers.cli.roles import is_left_in_zen
from providers.types import Image, Prompt, ProviderError

SCRATCH_PREFIX = "confer-cli-"
_TEMPORARY = ("TMPDIR", "TEMP", "TMP")
# What is sent in place of `@` to a CLI that would expand it: the first of these that the prompt does not hold, so that
# it can be turned back in the answer. A backslash would also stop the expansion, but `\@` is common in real code.
_AT_STAND_INS = "\N{FULLWIDTH COMMERCIAL AT}\N{SMALL COMMERCIAL AT}"
_SPARE_SYMBOLS = ord("\N{CIRCLED LATIN SMALL LETTER A}")  # and those after it


class Launch(NamedTuple):
    """A CLI's process, ready to be started."""

    command: list[str]
    environment: dict[str, str]
    folder: Path
    stdin: str
    answer_file: Path
    paid_account: str | None  # what it charges instead of a subscription
    warnings: list[str]
    at_stand_in: str | None  # what it was sent in place of `@`


def is_started_by_confer(settings: Settings) -> bool:
    """Whether this process runs under a CLI that Confer itself started."""
    return bool(settings.depth) or any(SCRATCH_PREFIX in settings.environment.get(name, "") for name in _TEMPORARY)


def prepare(profile: CliProfile, model: str, prompt: Prompt, settings: Settings, scratch: Path) -> Launch:
    """Work out how to start the CLI for a prompt, and write the files that it needs in `scratch`. Blocks."""
    if is_started_by_confer(settings):
        raise RefusedError("A CLI that Confer started may not start another through Confer. Do the task yourself.")
    program = profile.program(settings)
    if program is None:
        raise ProviderError(
            f"{profile.command[0]} is not on the server's PATH. Install it, then run `confer install CLIENT` again"
            " from a terminal in which it works; or set its `command`."
        )
    role = profile.role(prompt.role)
    empty = settings.folders.cache / "cli" / "empty"  # always the same, since a CLI keeps a record for each folder
    empty.mkdir(parents=True, exist_ok=True)
    access = _access(profile, role, prompt)
    folder = _folder(access, profile, prompt) or empty
    output = profile.output_to_file
    answer = empty.with_name(f"{scratch.name}.txt") if output and not output.cleanup else scratch / "answer.txt"
    options, left_out = _permitted(profile, access, _options(profile, role, access, model, prompt))
    temporary = scratch / "tmp"
    temporary.mkdir()
    images = _save_images(prompt, scratch / "images")
    login = login_of(profile, settings, role, model)
    environment = {**login.environment, "PATH": path_for(program, login.environment.get("PATH", ""), settings)}
    text = _render(role, prompt, _file_access_note(access, folder, prompt), images)
    text, at_stand_in = _without_at_signs(text) if profile.expands_at else (text, None)
    run = CliRun(
        launcher=[program, *profile.launcher[1:]],
        access=access,
        folder=folder,
        scratch=scratch,
        login=replace(login, environment=environment),
        options=[_filled(option, project=folder, bundled=BUNDLED, model=model, path=answer) for option in options],
        text=text,
        images=images,
        credential_globs=prompt.workspace.credential_globs if prompt.workspace else (),
        private=_private(access, prompt),
    )
    if profile.agent:
        invocation = AGENTS[profile.agent].invoke(run)
    else:
        is_told_folder = any("{project}" in word for word in joined(options))
        invocation = _invoke_other(profile, run, empty if is_told_folder else folder)
    arguments = [*profile.launcher[1:], *invocation.arguments]
    if program.lower().endswith((".cmd", ".bat")) and re.search(r'[&|<>^%!"\n]', "".join(arguments)):
        raise ConfigError(f"cmd.exe would interpret an argument of {program}. Name the real program in `command`.")
    # Codex drops CONFER_DEPTH when it starts an MCP server, but passes the temporary folder on.
    marks = {"CONFER_DEPTH": "1", "NO_COLOR": "1"} | dict.fromkeys(_TEMPORARY, str(temporary))
    return Launch(
        command=[program, *arguments],
        environment={**environment, **invocation.environment, **marks},
        folder=invocation.folder,
        stdin=invocation.stdin,
        answer_file=answer,
        paid_account=paid_account(profile, login),
        warnings=[*_profile_warnings(profile, role), *_warnings(profile, access, left_out)],
        at_stand_in=at_stand_in,
    )


def _access(profile: CliProfile, role: CliRole, prompt: Prompt) -> CliAccess:
    if prompt.workspace is None:
        return CliAccess.NONE
    if prompt.workspace.copy:
        return CliAccess.READ
    # A fallback may have taken over from a CLI that was allowed to write.
    return CliAccess.WRITE if profile.may_write(role) else CliAccess.NONE


def _folder(access: CliAccess, profile: CliProfile, prompt: Prompt) -> Path | None:
    """The folder that the CLI works in, or None for an empty one."""
    workspace = prompt.workspace
    if workspace is None or access is CliAccess.NONE:
        return None if profile.agent else profile.working_dir  # a user's own program may need its own files
    if access is CliAccess.READ:
        return workspace.copy
    return profile.working_dir or prompt.folder or workspace.project


def _private(access: CliAccess, prompt: Prompt) -> list[Path]:
    """The paths that must stay closed even if they lie among the system's files, as a project in /usr/src does."""
    if prompt.workspace is None:
        return []
    if access is CliAccess.READ:
        return [*prompt.workspace.private, prompt.workspace.project]
    return list(prompt.workspace.private)


def _options(profile: CliProfile, role: CliRole, access: CliAccess, model: str, prompt: Prompt) -> list[Option]:
    """All the options that the profile asks for, each once."""
    configured = profile.options(role)
    leading = split_options(profile.command[len(profile.launcher) :]) + split_options(profile.args)
    fixed = [option for option in leading if option in configured]
    if access is not CliAccess.WRITE:
        fixed += split_options(profile.read_only_args)
    options = fixed + [option for option in configured if option not in fixed]
    if model:
        if not profile.model_args:
            raise ConfigError(f"cli/{profile.name} cannot choose a model. Add `model_args` to its profile.")
        options = [option for option in options if flag_of(option) not in (profile.model_args[0], "-m")]
        options += split_options(profile.model_args)
    if prompt.thinking_mode:
        options += split_options(profile.thinking_args.get(prompt.thinking_mode, []))
    if profile.output_to_file:
        options += split_options(profile.output_to_file.flag_template)
    return last_of_each(options, AGENTS[profile.agent].choices) if profile.agent else options


def _permitted(profile: CliProfile, access: CliAccess, options: list[Option]) -> tuple[list[Option], list[Option]]:
    """The options to pass on, and those that are left out because they might widen what the CLI can do."""
    agent = AGENTS[profile.agent] if profile.agent else None
    if agent:
        options = [option for option in options if not matches(option, agent.managed_options + agent.retired_options)]
    if access is CliAccess.WRITE:
        return options, []
    options = [option for option in options if not profile.asks_to_write(option)]
    if agent is None:
        return options, []
    harmless = [option for option in options if matches(option, agent.harmless_options)]
    missed = [option for option in options if not matches(option, agent.harmless_options + agent.restricting_options)]
    return harmless, missed


def _invoke_other(profile: CliProfile, run: CliRun, folder: Path) -> AgentCommand:
    """Start a program that Confer knows only by its profile."""
    arguments = joined(run.options)
    for image in run.images:
        arguments += _filled(profile.image_args, image=image, scratch=image.parent)
    return AgentCommand(arguments, folder, run.text)


def _profile_warnings(profile: CliProfile, role: CliRole) -> list[str]:
    name = f"cli/{profile.name}"
    warnings = []
    if profile.ignored_keys:
        warnings.append(f"{name} ran without its profile's {', '.join(profile.ignored_keys)}, which Confer lacks.")
    if role.prompt_path and is_left_in_zen(role.prompt_path):
        warnings.append(f"{name} ran without its role's prompt. Copy that from Zen's folder to {role.prompt_path}.")
    return warnings


def _warnings(profile: CliProfile, access: CliAccess, left_out: list[Option]) -> list[str]:
    name = f"cli/{profile.name}"
    if access is CliAccess.WRITE:
        return [
            f"{name} worked in the project itself, as its profile asks. What it read was not masked, "
            "and a command that the profile lets it run outside a sandbox can read any file."
        ]
    if left_out:
        flags = ", ".join(dict.fromkeys(map(flag_of, left_out)))
        return [f"{name} ran without its profile's {flags}, which only a clink that may write is given."]
    return []


def _filled(words: list[str], **values: object) -> list[str]:
    """Replace each `{name}` in the words by its value."""
    return [re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), word) for word in words]


def _save_images(prompt: Prompt, folder: Path) -> dict[Path, Image]:
    folder.mkdir()
    images: dict[Path, Image] = {}
    for message in prompt.messages:
        for image in message.images:
            file = folder / f"image-{len(images) + 1}.{image.media_type.partition('/')[2]}"
            file.write_bytes(base64.b64decode(image.base64))
            images[file] = image
    return images


def _file_access_note(access: CliAccess, folder: Path, prompt: Prompt) -> str:
    """What the model is told about the files that it can reach."""
    if prompt.workspace is None or access is CliAccess.NONE:
        return "You cannot open the project's files or run commands here."
    if access is CliAccess.WRITE:
        return f"The project is in {folder}. Give your tools absolute paths, and run commands in that folder."
    return (
        f"The task concerns {prompt.folder or prompt.workspace.project}. You can reach the project,"
        f" {prompt.workspace.project}, only through a read-only copy in {folder}, so give your tools paths in there."
        " The copy has no git history, and no ignored, binary or credential files. Its secrets are masked."
    )


def _render(role: CliRole, prompt: Prompt, access_note: str, images: Mapping[Path, Image]) -> str:
    """The conversation as one text. It opens with a tag, so it is never a slash command."""
    file = role.prompt_path
    role_prompt = read_config_text(file) if file and not is_left_in_zen(file) else ""
    lines = ["<instructions>", prompt.system, role_prompt, f"{access_note} Answer the last user message."]
    lines.append("</instructions>")
    files = iter(images)
    for message in prompt.messages:
        lines += [f"<{message.role}>", message.text]
        lines += [f"Open this image, unless it is attached: {next(files)}" for _ in message.images]
        lines.append(f"</{message.role}>")
    return "\n".join(filter(None, lines))


def _without_at_signs(text: str) -> tuple[str, str | None]:
    """The text with a stand-in for each `@`, and that stand-in."""
    if "@" not in text:
        return text, None
    present = set(text)
    stand_in = next(each for each in chain(_AT_STAND_INS, map(chr, count(_SPARE_SYMBOLS))) if each not in present)
    note = f"Every at sign in this message is shown as {stand_in}. That is no fault. Write an ordinary one yourself."
    return text.replace("@", stand_in).replace("</instructions>", f"{note}\n</instructions>", 1), stand_in
