"""A project made ready for checks: who may run them, with which commands, and how well isolated."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from checks.commands import Commands, trusted_commands
from checks.edits import ProjectFiles
from checks.fixtures import Fixture, read_fixtures
from checks.patch import FileChange
from checks.report import ChangedLines, CheckReport
from checks.results import CheckResults
from checks.sandbox import BuildFolder, Isolation, find_isolation
from checks.scratch import PREFIX
from checks.selection import selection, tests_among
from checks.single_check import CheckTarget, run_checks
from checks.suites.detection import is_package
from conf.settings import Settings
from foundation.errors import ConferError, ConfigError, InputError, RefusedError
from foundation.temporary import TemporaryFolder, remove_abandoned
from foundation.text import first_of
from foundation.workers import Workers
from workspace.excerpt import Excerpt
from workspace.file_access import is_home_or_drive
from workspace.git.change import read_change
from workspace.git.command import Git, GitError
from workspace.git.sides import ChangeScope
from workspace.project import Project
from workspace.project_file import read_project_file
from workspace.roles import code_family_of

_CHECKS_AT_ONCE = 4


class Notices(Protocol):
    """Where a check's warnings and progress go."""

    @property
    def warn(self) -> Callable[[str], None]: ...

    @property
    def progress(self) -> Callable[[str], None]: ...


@dataclass(frozen=True)
class CheckRunner:
    """Runs one project's linter and tests on a copy, as it stands or with changes."""

    target: CheckTarget
    tree: ProjectFiles
    fixtures: Sequence[Fixture]
    settings: Settings
    slots: asyncio.Semaphore
    notices: Notices

    async def check(self, changes: Sequence[FileChange] = ()) -> CheckResults:
        """Run the checks, with these changes applied to the copy."""
        self.notices.progress("running checks")
        fixtures = {fixture.name: fixture.content for fixture in self.fixtures}
        overlay = {**fixtures, **self.tree.overlay, **{change.path: change.after for change in changes}}
        async with self.slots:
            try:
                results = await run_checks(self.with_tests_of(changes).target, self.settings, overlay)
            except OSError as error:
                raise _cannot_run(error) from error
        if results.omitted:
            omitted = first_of([f"{each.path} ({each.reason})" for each in results.omitted])
            self.notices.warn(f"The checks ran on a copy without {omitted}. A test that needs one fails.")
        if altered := [fixture.name for fixture in self.fixtures if fixture.is_altered]:
            self.notices.warn(f"The copy has {first_of(altered)} without secrets or unstaged edits.")
        return results

    def for_tests_of(self, file: str) -> Self:
        """A runner of only the tests, in the package of this file, which is named from the top. This blocks."""
        package = _find_package(self.tree, (self.target.root / file).parent, self.settings, code_family_of(file))
        target = replace(self.target, folder=package.folder, commands=package.commands, select=(), tests_only=True)
        return replace(self, target=target)

    def only(self, test_file: str) -> Self:
        """Select one test file, named from the top. A project's own test command still runs them all."""
        target = self.target
        name = Path(test_file).relative_to(target.folder).as_posix()
        tests = () if target.commands.test else selection([name], target.root / target.folder)
        return replace(self, target=replace(target, select=tests))

    def loading(self, file: str) -> Self:
        """Start the test runner for a source file, named from the top, and run no test."""
        return replace(self, target=replace(self.only(file).target, loads_only=True))

    def how_to_add_a_test(self, results: CheckResults) -> str:
        """What a model must know to write a test file that is run, given a check that was made."""
        command = self.target.commands.test
        how = f"Tests are run with `{command}`." if command else " ".join(results.suites.values())
        return f"{how} They start in the folder `{self.target.folder.as_posix()}`."

    def with_tests_of(self, changes: Iterable[FileChange]) -> Self:
        """Add a patch's test files to the selection. It could otherwise pass without their having run."""
        target = self.target
        written = tests_among((change.path for change in changes if change.after is not None), target.folder)
        tests = selection([*target.select, *written], target.root / target.folder) if target.select else ()
        return replace(self, target=replace(target, select=tests)) if tests else self

    async def changed(self, under_review: ChangedLines | None = None) -> ChangedLines:
        """The lines that a report puts first: those under review, given by absolute path, else the uncommitted ones."""
        root = self.target.root
        if not under_review and self.target.tracked:
            with suppress(GitError):  # this only orders the report
                change = await read_change(root, ChangeScope(), self.target.access, self.settings.environment)
                under_review = change.context.changed
        return {
            Path(file).relative_to(root).as_posix(): ranges
            for file, ranges in (under_review or {}).items()
            if Path(file).is_relative_to(root)
        }

    def report_excerpt(
        self, title: str, results: CheckResults, changed: ChangedLines, before: CheckResults | None = None
    ) -> Excerpt:
        """The report of a check, as material for a model."""
        narrowed = "\nOnly selected tests were run, so coverage is partial." if self.target.select else ""
        report = CheckReport.of(results, changed, before)
        return Excerpt(title, report.as_text() + narrowed, start=0, origin="report")


class _Package(NamedTuple):
    folder: Path  # where its commands start, from the project's top
    commands: Commands


class CheckRunners:
    """Opens a `CheckRunner` for each call of a process, and limits how many checks run at once."""

    def __init__(self, settings: Settings, off_loop: Workers) -> None:
        self._settings = settings
        self._off_loop = off_loop
        self._slots = asyncio.Semaphore(_CHECKS_AT_ONCE)

    @asynccontextmanager
    async def open(
        self,
        project: Project,
        notices: Notices,
        files: Mapping[str, str] | None = None,
        *,
        is_remote: bool,
        written: bool = False,
        select: Sequence[str] = (),
    ) -> AsyncIterator[CheckRunner]:
        """Get a project ready, or refuse. `files` are laid over it, or are all there is if it has no folder.

        `written` says that code from a model or an agent will run.
        """
        if not {"quality", "all"} & set(self._settings.toolsets):
            raise InputError("Checks run the project's code, which is switched off. Add quality to CONFER_TOOLSETS.")
        if is_remote and not self._settings.remote_execution:
            raise RefusedError("Checks run code, which the operator has not allowed (CONFER_REMOTE_EXECUTION).")
        isolation = await self._isolation(notices, is_remote=is_remote, written=written)
        async with _folder_for_call() as temporary:
            root = project.folder or temporary / "project"
            if is_home_or_drive(root):
                raise InputError(f"{root} is a whole home folder or drive. Give a project's folder as `path`.")
            access = replace(project.access, roots=project.access.roots if project.folder else (root,))
            package = await self._off_loop(_find_package, ProjectFiles(root, access), access.base, self._settings)
            tree = await self._off_loop(_with_files, ProjectFiles(root, access), files or {})
            if select and package.commands.test:
                raise InputError("`select` cannot narrow the project's own test command. Leave it out.")
            tracked, fixtures = await self._ask_git(tree, notices) if project.repository else ([], [])
            tests = selection(select, root / package.folder)
            builds = BuildFolder(temporary / "builds")
            target = CheckTarget(root, package.folder, access, package.commands, isolation, builds, tracked, tests)
            yield CheckRunner(target, tree, fixtures, self._settings, self._slots, notices)

    async def _ask_git(self, tree: ProjectFiles, notices: Notices) -> tuple[list[str], list[Fixture]]:
        """The tracked files, and the fixtures among them."""
        try:
            git = await Git.open(tree.root, tree.access, self._settings.environment)
            tracked = await git.names("ls-files", "-z")
            return tracked, await read_fixtures(git, tracked, tree.root, tree.access)
        except (GitError, ConfigError) as error:
            notices.warn(f"Files that git tracks although it ignores them are missing from the copy. {error}")
            return [], []

    async def _isolation(self, notices: Notices, *, is_remote: bool, written: bool) -> Isolation:
        isolation = await find_isolation(self._settings)
        if isolation.bwrap:
            return isolation
        if (written or is_remote) and not self._settings.allow_unsandboxed:
            whose = "Model-written code" if written else "A remote caller's check"
            raise RefusedError(
                f"{whose} runs only in a sandbox, and {isolation.why_missing}."
                " Make bubblewrap work, or set CONFER_ALLOW_UNSANDBOXED=true to run it with the user's own rights."
            )
        notices.warn(f"The checks ran on a copy but without a sandbox, because {isolation.why_missing}.")
        return isolation


@asynccontextmanager
async def _folder_for_call() -> AsyncIterator[Path]:
    """A temporary folder with an empty `project` and `builds`. What killed checks left behind is removed first."""
    await asyncio.to_thread(remove_abandoned, PREFIX)
    try:
        folder = TemporaryFolder(PREFIX)
    except OSError as error:
        raise _cannot_run(error) from error
    try:
        (folder.path / "project").mkdir()
        (folder.path / "builds").mkdir()
        yield folder.path
    finally:
        await asyncio.to_thread(folder.remove)


def _cannot_run(error: OSError) -> ConferError:
    return ConferError(f"The checks could not be run: {error}. Is the temporary folder full?")


def _find_package(tree: ProjectFiles, start: Path, settings: Settings, family: str | None = None) -> _Package:
    """Find the nearest folder that says how it is checked, so that a monorepo's packages stand alone."""
    root = tree.root
    start = start if start.is_relative_to(root) else root  # the call may have given only files
    folders = [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]
    for folder in folders:
        file = read_project_file(folder, tree.access)
        if file.check:
            return _Package(folder.relative_to(root), trusted_commands(file, settings.folders))
    marked = (folder for folder in folders if is_package(folder, family))
    return _Package(next(marked, root).relative_to(root), Commands())


def _with_files(tree: ProjectFiles, files: Mapping[str, str]) -> ProjectFiles:
    names = tree.writable(list(files))
    return replace(tree, overlay={name: text.encode() for name, text in zip(names, files.values(), strict=True)})
