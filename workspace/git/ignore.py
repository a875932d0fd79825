"""Asking git what one work tree ignores. Everything here blocks, and no command reads a file's content."""

import os
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from conf import limits
from foundation.errors import ConfigError
from workspace.git.attributes import CHECK_ATTR, Attributes, parse_attributes
from workspace.git.command import OVERRIDES, GitError, find_git, safe_environment

_CLOSED_FOLDER = re.compile(rb"^warning: could not open directory '(.*)': ", re.MULTILINE)


@dataclass(frozen=True)
class WorkTree:
    """A repository's top folder, or a plain folder that git is to read as one. Its methods raise GitError.

    Names are relative to `top`, with forward slashes.
    """

    top: Path
    environment: Mapping[str, str]  # the process's own
    use_index: bool = True  # without it no file counts as tracked, so more are ignored, never fewer

    def kept(self, folder: str, skipping: Iterable[str]) -> tuple[list[str], list[str]]:
        """The names under a folder that are tracked or not ignored, and the folders that git could not open.

        A nested repository is one name, and a tracked file may be gone. Git does not enter folders in `skipping`.
        """
        skipped = [f"--exclude={name}" for name in skipping]
        ran = self._run("ls-files", "-z", "--cached", "--others", "--exclude-standard", *skipped, "--", folder)
        closed = [os.fsdecode(name).rstrip("/") for name in _CLOSED_FOLDER.findall(ran.stderr)]
        return [name.rstrip("/") for name in _split(ran.stdout)], closed

    def ignored(self, names: Collection[str]) -> set[str]:
        """The names that an ignore rule matches and that are not tracked. They need not exist."""
        if not names:
            return set()
        # check-ignore takes no literal names: "./" disarms a leading colon, and --no-index the wildcards.
        asked = b"".join(os.fsencode(f"./{name}\0") for name in names)
        ran = self._run("check-ignore", "--no-index", "--stdin", "-z", stdin=asked)
        matched = {name.removeprefix("./") for name in _split(ran.stdout)}
        if not matched:
            return matched
        tracked = set(_split(self._run("ls-files", "-z", "--cached").stdout))
        folders = {PurePosixPath(folder) for folder in {name.rpartition("/")[0] for name in tracked}}
        return matched - tracked - {str(each) for folder in folders for each in (folder, *folder.parents)}

    def attributes(self, names: Collection[str]) -> dict[str, Attributes]:
        """What the `.gitattributes` files on the disk say of these names."""
        asked = b"".join(os.fsencode(f"./{name}\0") for name in names)
        return dict(zip(names, parse_attributes(self._run(*CHECK_ATTR, stdin=asked).stdout), strict=True))

    def is_own_worktree(self, nested: Path) -> bool:
        """Whether a nested repository is only another checkout of this one, made by `git worktree add`."""
        return is_repository(self.top) and common_git_folder(nested) == common_git_folder(self.top)

    def _run(self, command: str, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        environment = safe_environment(self.environment)
        environment["GIT_CEILING_DIRECTORIES"] = str(self.top.parent)  # a repository above must not answer instead
        if not self.use_index:
            environment["GIT_INDEX_FILE"] = str(self.top / ".git" / "confer-no-index")  # absent, and never written
        if command == "check-ignore":
            del environment["GIT_LITERAL_PATHSPECS"]
        # Unlike the variables that Git.open sets, -c is obeyed by every version, which saves asking for it.
        overrides = [word for key, value in OVERRIDES.items() for word in ("-c", f"{key}={value}")]
        try:
            program = find_git(environment.get("PATH"))
            with self._location() as location:
                ran = subprocess.run(
                    [program, "--no-pager", *overrides, *location, command, *arguments],
                    cwd=self.top,
                    env=environment,
                    input=stdin,
                    capture_output=True,
                    timeout=limits.GIT_LISTING_SECONDS,
                    check=False,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except ConfigError:
            raise self._failure("git is not installed, or not on the server's PATH; install it") from None
        except subprocess.TimeoutExpired:
            raise self._failure(f"it took over {limits.GIT_LISTING_SECONDS} s; name a smaller folder") from None
        except OSError as error:
            raise self._failure((error.strerror or "it could not be started").lower()) from error
        nothing_matched = command == "check-ignore" and ran.returncode == 1
        if ran.returncode and not nothing_matched:
            raise self._failure(" ".join(ran.stderr.decode("utf-8", "replace").split())[:500])
        return ran

    @contextmanager
    def _location(self) -> Iterator[list[str]]:
        """Git's options for this tree. A plain folder borrows an empty repository, and nothing is written to it."""
        work_tree = f"--work-tree={self.top}"
        if is_repository(self.top):
            yield [work_tree]
            return
        with tempfile.TemporaryDirectory(prefix="confer-git-") as empty:
            Path(empty, "objects").mkdir()
            Path(empty, "refs").mkdir()
            Path(empty, "HEAD").write_bytes(b"ref: refs/heads/main\n")
            yield [f"--git-dir={empty}", work_tree]

    def _failure(self, cause: str) -> GitError:
        return GitError(f"git could not say what is ignored in {self.top}: {cause}")


def is_repository(folder: Path | str) -> bool:
    """Whether a folder has git data of its own. Some sandboxes leave an empty `.git`, which is none."""
    try:
        return bool(os.listdir(f"{folder}/.git"))  # noqa: PTH208 - asked of every folder in a walk
    except FileNotFoundError:
        return False
    except OSError:
        return os.path.lexists(f"{folder}/.git")


def common_git_folder(repository: Path) -> Path:
    """The git folder that all the worktrees of a repository have in common."""
    data = repository / ".git"
    try:
        if data.is_file():
            with data.open("rb") as pointer:
                data = repository / os.fsdecode(pointer.readline(4096).removeprefix(b"gitdir:").strip())
        data = Path(os.path.realpath(data))
    except (OSError, ValueError):
        return repository / ".git"  # git will report the fault when it is asked there
    return data.parent.parent if data.parent.name == "worktrees" and data.name != ".git" else data


def _split(output: bytes) -> list[str]:
    return [name for name in os.fsdecode(output).split("\0") if name]
