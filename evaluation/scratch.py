"""Scratch repositories that hold a past change and its ancestors, and nothing later."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from accounting.liveness import ProcessLock, is_alive
from evaluation.history import Commit, read_commits
from evaluation.left_out import leave_out_files
from workspace.file_access import FileAccess
from workspace.git.command import Git
from workspace.git.sides import is_shallow

_PREFIX = "confer-replay-"
_LOCKS = "locks"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder for checkouts. Those that a killed process left are removed first."""
    for lock in list(Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCKS}/*.lock")):
        if not is_alive(str(lock), beat_at=float("inf")):  # only a lock that is seen to be free says so
            shutil.rmtree(lock.parents[1], ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        with closing(ProcessLock(folder / _LOCKS)) as own:
            own.identity()
            yield folder


async def check_out(source: Git, change: Commit, folder: Path, *, depth: int) -> None:
    """Make `folder` a repository of its own, whose last `depth` commits end with the change. Raises GitError.

    A change without a parent is left staged, since there is no commit to compare it with.
    """
    await asyncio.to_thread(_empty, folder)
    scratch = await _init(source, folder)
    commits = await read_commits(source, change.id, depth)
    edge = _edge(commits, source_is_shallow=await is_shallow(source))
    if edge:
        (folder / ".git" / "shallow").write_bytes("".join(f"{each}\n" for each in edge).encode())
    await _copy_objects(source, scratch, change)
    head = await leave_out_files(source, scratch, change)
    await scratch.run("read-tree", "--reset", "-u", head)
    if change.parents:
        await scratch.run("update-ref", "HEAD", head)


def _empty(folder: Path) -> None:
    if folder.exists():
        # Unlike rmtree, this also removes git's read-only files on Windows.
        with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as trash:
            folder.rename(Path(trash) / "old")
    folder.mkdir(parents=True)


async def _init(source: Git, folder: Path) -> Git:
    """Start an empty repository, without the user's templates and their hooks."""
    object_format = await source.lookup("rev-parse", "--show-object-format")
    # Inside a hook, this variable names the user's own index.
    environment = {name: value for name, value in source.environment.items() if name != "GIT_INDEX_FILE"}
    starter = replace(source, folder=folder, top=folder, environment=environment | {"GIT_DIR": str(folder / ".git")})
    await starter.run("init", "--quiet", "--template=", "--initial-branch=main", f"--object-format={object_format}")
    return await Git.open(folder, FileAccess(folder), environment)


def _edge(commits: Sequence[Commit], *, source_is_shallow: bool) -> list[str]:
    """The commits at which the copied history is cut off."""
    held = {commit.id for commit in commits}
    return [
        each.id for each in commits if not held.issuperset(each.parents) or (source_is_shallow and not each.parents)
    ]


async def _copy_objects(source: Git, scratch: Git, change: Commit) -> None:
    """Pack what the change can reach. The source is lent for that one command, which writes only to the copy."""
    lent = await source.lookup("rev-parse", "--path-format=absolute", "--git-path", "objects")
    objects = scratch.top / ".git" / "objects"
    alternates = objects / "info" / "alternates"
    alternates.write_bytes(os.fsencode(f"{lent}\n"))
    pack = str(objects / "pack" / "pack")
    options = ("--revs", "--quiet", "--window=0", "--compression=1")  # the pack is short-lived, so speed beats size
    await scratch.run("pack-objects", "--missing=allow-any", *options, pack, stdin=f"{change.id}\n".encode())
    alternates.unlink()
