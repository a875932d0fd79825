"""The one way to run git. A repository's config can name programs, and none of them may run."""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from conf import limits
from foundation.errors import ConferError, ConfigError, InputError, RefusedError
from foundation.processes import run_program
from workspace.file_access import FileAccess, repository_of

# Enough to find the user's own ignore rules and safe.directory. No key, and nothing that redirects git.
_INHERITED = re.compile(
    r"PATH|HOME(?:DRIVE|PATH)?|USERPROFILE|SYSTEMROOT|XDG_CONFIG_HOME|GIT_CONFIG_(?:GLOBAL|SYSTEM|NOSYSTEM)", re.I
)
# What GIT_CONFIG_COUNT may pass on, as containers and CI do. Any other setting could name a program.
_INHERITED_CONFIG = ("safe.directory", "core.excludesfile")
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "_",  # no transport has this name, which stops a lazy fetch in older versions too
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "LC_ALL": "C",
}
SNAPSHOTS_VARIABLE = "CONFER_SNAPSHOTS"  # set for a review of snapshots: the folder that holds them
_PROBE = "confer.overrides"
OVERRIDES = {
    _PROBE: "true",
    "core.fsmonitor": "",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "core.bigFileThreshold": str(limits.FILE_BYTES),
    "diff.autoRefreshIndex": "false",
    "diff.suppressBlankEmpty": "false",
    "log.showSignature": "false",
    "submodule.recurse": "false",
}
_FILTER_OFF = {"clean": "", "smudge": "", "process": "", "required": "false"}
# To tell whether a submodule is dirty, git would run again inside it, under a config that was not disarmed.
_DIFF_OPTIONS = ("--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty", "--submodule=short")
_FETCH_MISSING = (
    "This is a partial clone, and Confer never fetches what one lacks."
    " Run `git diff` on the same change once, which does, or clone without --filter."
)


class GitError(ConferError):
    """Git ran and failed."""

    code = "GIT_ERROR"


@dataclass(frozen=True)
class Git:
    """Git in `folder`, which is the work tree `top` or a part of it."""

    program: str
    folder: Path
    top: Path
    environment: Mapping[str, str]
    is_partial_clone: bool = False

    @classmethod
    async def open(cls, folder: Path, access: FileAccess, environment: Mapping[str, str]) -> Self:
        """Prepare git for a resolved folder, with its config disarmed. `environment` is the process's own."""
        if denial := access.denial_reason(folder):
            raise RefusedError(f"The folder {folder} cannot be read: {denial}.")
        variables = safe_environment(environment)
        program, top = await asyncio.to_thread(lambda: (find_git(variables.get("PATH")), repository_of(folder)))
        if top is None:
            raise InputError(f"{folder} is not in a git repository. Give the repository's folder as `path`.")
        git = cls(program, folder, top, variables).with_config(OVERRIDES)
        keys = await git.names("config", "--list", "--name-only", "-z")
        if _PROBE not in keys:
            raise ConfigError("This git cannot be run safely. Install git 2.31 or later.")
        filters = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
        git = git.with_config({f"{f}.{key}": off for f in filters for key, off in _FILTER_OFF.items()})
        git = replace(git, is_partial_clone=any(key.endswith((".promisor", ".partialclone")) for key in keys))
        if access.roots is not None:
            await git._require_data_within(access.roots)
        elif (snapshots := environment.get(SNAPSHOTS_VARIABLE)) and snapshot_folder(Path(snapshots), top).is_dir():
            git = git.with_snapshots(Path(snapshots))
        elif index := environment.get("GIT_INDEX_FILE"):
            git = await git._with_index(top / index)
        return git

    async def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """The output of a command that only reads. Pass a caller's ref through `commit`, and diff through `diff`."""
        command = [self.program, "--no-pager", f"--work-tree={self.top}", *arguments]
        try:
            ran = await run_program(
                command,
                environment=self.environment,
                folder=self.folder,
                stdin=stdin,
                seconds=limits.GIT_SECONDS,
                most_bytes=limits.GIT_OUTPUT_BYTES,
            )
        except OSError as error:
            raise GitError(f"git could not be started in {self.folder}: {error.strerror}.") from error
        if ran.timed_out or ran.overflowed:
            excess = f"took over {limits.GIT_SECONDS} s" if ran.timed_out else "wrote more than one call can hold"
            raise GitError(f"git {arguments[0]} {excess} in {self.folder}. Ask about a smaller change.")
        if ran.code:
            said = " ".join(ran.stderr.decode("utf-8", "replace").split())[:500]
            advice = f"\n{_FETCH_MISSING}" if self.is_partial_clone else ""
            raise GitError(f"git {arguments[0]} failed in {self.folder}. {said}{advice}", exit_code=ran.code)
        return ran.stdout

    async def names(self, *arguments: str) -> list[str]:
        """The entries of a command that was given `-z`."""
        return [name for name in os.fsdecode(await self.run(*arguments)).split("\0") if name]

    async def diff(self, plumbing: str, *arguments: str, names: Iterable[str] = (".",)) -> bytes:
        """A patch of `folder`, or `names`, from diff-index, diff-files or diff-tree, which never refresh the index."""
        return await self.run(plumbing, "-p", "-M", "-U3", *_DIFF_OPTIONS, *arguments, "--", *names)

    async def commit(self, ref: str) -> str | None:
        """The id of the commit that a ref names, if it names one."""
        if ref.startswith(("-", "^")) or not ref.isprintable() or len(ref) > 1000:
            return None
        return await self.lookup("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    async def lookup(self, *arguments: str) -> str | None:
        """The one line of a command whose exit code 1 means that there is no answer."""
        try:
            return os.fsdecode(await self.run(*arguments)).strip()
        except GitError as error:
            if error.details.get("exit_code") == 1:
                return None
            raise

    def with_scratch_index(self, index: Path) -> Self:
        """Git with an index that it may write, kept whole in this one file outside the repository."""
        git = self.with_config({"core.splitIndex": "false", "core.sparseCheckout": "false", "index.sparse": "false"})
        return replace(git, environment={**git.environment, "GIT_INDEX_FILE": str(index)})

    def with_snapshots(self, snapshots: Path) -> Self:
        """Use the index and objects of this repository's snapshots. Only such a git may be told to write."""
        folder = snapshot_folder(snapshots, self.top)
        places = {"GIT_INDEX_FILE": str(folder / "index"), "GIT_OBJECT_DIRECTORY": str(folder / "objects")}
        return replace(self, environment={**self.environment, **places})

    def with_config(self, config: Mapping[str, str]) -> Self:
        return replace(self, environment=_add_config(self.environment, config.items()))

    async def _with_index(self, index: Path) -> Self:
        """Use the temporary index that `git commit -a` gives its hooks, if it belongs to this repository."""
        own = await self.lookup("rev-parse", "--absolute-git-dir")
        if own and os.path.realpath(index.parent) == os.path.realpath(own):
            return replace(self, environment={**self.environment, "GIT_INDEX_FILE": str(index)})
        return self

    async def _require_data_within(self, roots: tuple[Path, ...]) -> None:
        """Refuse git data outside the roots.

        A `.git` file, a link or an alternate can lead to another repository's history.
        """
        places = await self.run("rev-parse", "--path-format=absolute", "--git-dir", "--git-path", "objects")
        alternates = re.findall(rb'(?m)^alternate: "?(.*)', await self.run("count-objects", "-v"))
        for place in [*places.splitlines(), *alternates]:
            real = Path(os.path.realpath(self.folder / os.fsdecode(place)))
            if not any(real.is_relative_to(allowed) for allowed in (*roots, self.top / ".git")):
                raise RefusedError(f"The git data of {self.folder} is outside CONFER_ROOTS. Use inline_files.")


def snapshot_folder(snapshots: Path, top: Path) -> Path:
    """Where, in a folder of snapshots, those of one repository are."""
    return snapshots / hashlib.sha256(os.fsencode(top)).hexdigest()[:16]


def safe_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables to run git with, given the process's own."""
    inherited = {name.upper(): value for name, value in environment.items() if _INHERITED.fullmatch(name)}
    config = [(key, value) for key, value in _config_in(environment) if key.lower() in _INHERITED_CONFIG]
    return _add_config(inherited | _VARIABLES, config)


def _config_in(environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The settings that GIT_CONFIG_COUNT counts."""
    count = environment.get("GIT_CONFIG_COUNT", "").strip()
    for index in range(min(int(count), len(environment)) if count.isdecimal() else 0):
        yield environment.get(f"GIT_CONFIG_KEY_{index}", ""), environment.get(f"GIT_CONFIG_VALUE_{index}", "")


def _add_config(environment: Mapping[str, str], config: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The environment with more settings, which win over those that it has."""
    # Not -c, which would split a filter's name at an equals sign.
    settings = [*_config_in(environment), *config]
    variables = {**environment, "GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables


def find_git(search_path: str | None) -> str:
    """The absolute path of the git program. Raises ConfigError."""
    # A relative entry would be looked up in the repository.
    for folder in (search_path or os.defpath).split(os.pathsep):
        name = Path(folder) / ("git.exe" if os.name == "nt" else "git")
        if name.is_absolute() and shutil.which(name):
            return str(name)
    raise ConfigError("git is not installed, or not on the server's PATH. Install it, or name the code in `files`.")
