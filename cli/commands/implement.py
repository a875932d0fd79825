"""confer implement: a checked patch on stdout, or with --apply in the working tree."""

import asyncio
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from checks.report import CheckReport
from cli import options
from cli.calls import finish, run_tool
from cli.commands.check import SelectOption
from cli.options import JsonFlag
from cli.piped import PipedInput, prompt_from
from cli.replies import show_answer
from cli.saving import save_patch
from cli.terminal import note, plain, say, warn
from conf.settings import load_settings
from foundation.errors import ConferError, InputError
from patching.task import MOST_USD, ROUNDS
from tools.base import Reply
from tools.quality.implement import TaskType
from workspace.file_access import FileAccess
from workspace.git.command import Git


def implement(
    words: options.PromptWords = None,
    files: options.FilesOption = None,
    model: Annotated[str | None, typer.Option("--model", "-m", metavar="NAME", help="The model.")] = None,
    task_type: Annotated[TaskType, typer.Option("--type", help="The kind of task.")] = "code_generation",
    select: SelectOption = None,
    rounds: Annotated[int, typer.Option(help="The most attempts.")] = ROUNDS,
    max_cost: Annotated[float, typer.Option(metavar="USD", help="The most to spend on them.")] = MOST_USD,
    apply: Annotated[bool, typer.Option("--apply", help="Apply it if it adds no fault and has no flags.")] = False,
    force: Annotated[bool, typer.Option("--force", help="With --apply, apply it whatever the checks say.")] = False,
    thinking: options.ThinkingOption = None,
    context: options.ContextFlag = None,
    thread: options.ContinueOption = None,
    dry_run: options.DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Have a model make a change, checked by the project's linter and tests. Prints the patch."""
    if force and not apply:
        raise InputError("--force changes only what --apply does. Give both, or neither.")
    stdin = PipedInput()
    arguments = {
        "prompt": prompt_from(words, stdin, 'confer implement "Let orders be cancelled" -f orders.py'),
        **options.consult_arguments(files, thinking, context, thread, dry_run),
        "model": model,
        "task_type": task_type,
        "select": select,
        "rounds": rounds,
        "max_cost_usd": max_cost,
    }
    git = _open_git() if apply else None  # before anything is paid for
    reply = stdin.with_warnings(run_tool("implement", arguments, toolset="quality"))
    if git and "patch" in reply:
        obstacle = _apply(git, reply["patch"]) if force or _is_sound(reply) else _why_unsound(reply)
        reply["applied"] = obstacle is None
        if obstacle:
            reply.setdefault("warnings", []).append(f"The patch was not applied. {obstacle}{_save_patch(reply)}")
    finish(reply, as_json=as_json, body=_show, bad_news=_is_bad_news)


def _is_sound(reply: Reply) -> bool:
    """Whether the patch may be applied unread. What failed before it does not count against it."""
    return "adds_no_fault" in reply and "flags" not in reply


def _is_bad_news(reply: Reply) -> bool:
    if "applied" in reply:
        return not (reply["applied"] and _is_sound(reply))
    return "dry_run" not in reply and (reply["verdict"] != "passed" or "flags" in reply)


def _why_unsound(reply: Reply) -> str:
    return "It has flags." if "adds_no_fault" in reply else f"Its verdict is {reply['verdict']}."


def _open_git() -> Git:
    here = Path.cwd().resolve()
    environment = load_settings().environment
    git = asyncio.run(Git.open(here, FileAccess(here), environment))
    return replace(git, folder=git.top)  # in a subfolder, git apply skips the rest of a patch without a word


def _apply(git: Git, patch: str) -> str | None:
    """Apply the patch. Returns why that failed, if it did; git then leaves every file alone."""
    try:
        asyncio.run(git.run("apply", "--whitespace=nowarn", stdin=patch.encode()))
    except ConferError as error:
        return str(error)
    return None


def _save_patch(reply: Reply) -> str:
    """Save a patch that was not applied, and say how to apply it. Running the command again would pay for another."""
    command = save_patch(reply["patch"], load_settings().folders.cache)
    return command and f" To apply it all the same, run this in the repository's top folder: {command}"


def _show(reply: Reply) -> None:
    if reply["task_type"] == "code_review":
        show_answer(reply)
        say(CheckReport.from_json(reply["quality_report"]).as_text())
        return
    if sys.stdout.isatty():
        print(plain(reply.get("patch", "")))
    else:  # every byte counts for git apply
        sys.stdout.buffer.write(reply.get("patch", "").encode())
        sys.stdout.flush()
    note(
        reply["content"],
        "\n\n",
        CheckReport.from_json(reply["quality_report"]).as_text() if "quality_report" in reply else reply["llm_output"],
    )
    for flag in reply.get("flags", ()):
        warn(flag)
    if reply.get("applied"):
        note(("The patch was applied.", "bold"))


def register(app: typer.Typer) -> None:
    app.command(cls=options.ContinuableCommand)(implement)
