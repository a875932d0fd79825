"""A project made ready for checks: who may run them, with which commands, and how well isolated."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from checks.commands import Commands, trusted_commands
from checks.edits import Tree
from checks.patch import FileChange
from checks.report import Changed
from checks.results import Results
from checks.runner import PYTHON_MARKS, Target, run_checks
from checks.sandbox import Isolation, find_isolation
from checks.selection import selection, tests_among
from consultation.project import Project
from foundation.errors import ConferError, ConfigError, InputError, RefusedError
from foundation.text import first_of
from tools.arguments import InlineFile
from tools.call import Call
from tools.services import Services
from workspace.file_access import is_home_or_drive
from workspace.git.change import read_change
from workspace.git.command import Git, GitError
from workspace.git.sides import ChangeScope
from workspace.project_file import read_project_file

_CHECKS_AT_ONCE = 4


def _slots(_: Services) -> asyncio.Semaphore:
    return asyncio.Semaphore(_CHECKS_AT_ONCE)


@dataclass(frozen=True)
class CheckRunner:
    call: Call
    target: Target
    tree: Tree

    async def check(self, changes: Sequence[FileChange] = ()) -> Results:
        self.call.progress.stage = "running checks"
        overlay = {**self.tree.overlay, **{change.path: change.after for change in changes}}
        target = self.with_tests_of(changes).target
        async with self.call.services.shared(_slots):
            try:
                results = await run_checks(target, self.call.settings, overlay)
            except OSError as error:
                raise ConferError(f"The checks could not be run: {error}. Is the temporary folder full?") from error
        if omitted := [f"{each.path} ({each.reason})" for each in results.omitted]:
            self.call.warn(f"The checks ran on a copy without {first_of(omitted)}. A test that needs one fails.")
        return results

    def with_tests_of(self, changes: Iterable[FileChange]) -> "CheckRunner":
        """A selection grows by the test files of a patch, which could otherwise pass without their having run."""
        target = self.target
        written = tests_among((change.path for change in changes if change.after is not None), target.folder)
        tests = selection([*target.select, *written], target.root / target.folder) if target.select else ()
        return replace(self, target=replace(target, select=tests)) if tests else self

    async def changed(self, under_review: Changed | None = None) -> Changed:
        """The lines under review, which come by absolute path, or else the uncommitted ones."""
        root, access = self.target.root, self.target.access
        if not under_review and self.target.tracked:
            with suppress(GitError):  # this only orders the report
                under_review = (await read_change(root, ChangeScope(), access, self.call.settings.environment)).changed
        inside = {
            Path(file): ranges for file, ranges in (under_review or {}).items() if Path(file).is_relative_to(root)
        }
        return {file.relative_to(root).as_posix(): ranges for file, ranges in inside.items()}


@asynccontextmanager
async def open_check_runner(
    call: Call, project: Project, files: Sequence[InlineFile] = (), *, written: bool, select: Sequence[str] = ()
) -> AsyncIterator[CheckRunner]:
    """`written` says that code from a model or an agent will run. Without a project, `files` are all there is."""
    if not {"quality", "all"} & set(call.settings.toolsets):
        raise InputError("Checks run the project's code, which is switched off. Add quality to CONFER_TOOLSETS.")
    if call.caller.remote and not call.settings.remote_execution:
        raise RefusedError("Checks run code, which the operator has not allowed (CONFER_REMOTE_EXECUTION).")
    isolation = await _isolation(call, written=written)
    with ExitStack() as stack:
        root = project.folder or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="confer-"))).resolve()
        if is_home_or_drive(root):
            raise InputError(f"{root} is a whole home folder or drive. Give a project's folder as `path`.")
        access = replace(project.access, roots=project.access.roots if project.folder else (root,))
        folder, commands, tree = await call.services.off_loop(_survey, call, Tree(root, access), files)
        if select and commands.test:
            raise InputError("`select` is for pytest, and this project has its own test command. Leave it out.")
        tracked = await _tracked(call, tree) if project.repository else ()
        tests = selection(select, root / folder)
        yield CheckRunner(call, Target(root, folder, access, commands, isolation, tracked, tests), tree)


async def _tracked(call: Call, tree: Tree) -> list[str]:
    try:
        return await (await Git.open(tree.root, tree.access, call.settings.environment)).names("ls-files", "-z")
    except (GitError, ConfigError) as error:
        call.warn(f"Files that git tracks although it ignores them are missing from the copy. {error}")
        return []


async def _isolation(call: Call, *, written: bool) -> Isolation:
    isolation = await find_isolation(call.settings)
    if isolation.bwrap:
        return isolation
    if (written or call.caller.remote) and not call.settings.allow_unsandboxed:
        whose = "Model-written code" if written else "A remote caller's check"
        raise RefusedError(
            f"{whose} runs only in a sandbox, and {isolation.lack}."
            " Make bubblewrap work, or set CONFER_ALLOW_UNSANDBOXED=true to run it with the user's own rights."
        )
    call.warn(f"The checks ran on a copy but without a sandbox, because {isolation.lack}.")
    return isolation


def _survey(call: Call, tree: Tree, files: Sequence[InlineFile]) -> tuple[Path, Commands, Tree]:
    """Commands start in the nearest folder that says how it is checked, so a monorepo's packages stand alone."""
    root = tree.root
    start = tree.access.base if tree.access.base.is_relative_to(root) else root  # the call may have given only files
    commands, chosen = Commands(), None
    for folder in (start, *start.parents):
        if not folder.is_relative_to(root):
            break
        if (file := read_project_file(folder, tree.access)).check:
            commands, chosen = trusted_commands(file, call.settings.folders), folder
            break
        if chosen is None and any((folder / mark).is_file() for mark in PYTHON_MARKS):
            chosen = folder
    names = tree.writable([file.path for file in files])
    overlay = {name: file.content.encode() for name, file in zip(names, files, strict=True)}
    return (chosen or root).relative_to(root), commands, replace(tree, overlay=overlay)
