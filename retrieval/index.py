"""A project's outlines, kept in step with its files."""

import asyncio
import logging
import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import nullcontext
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from conf.limits import MIB
from conf.settings import Settings
from foundation.errors import ConferError
from foundation.workers import Workers
from retrieval.cache import CachedOutline, OutlineCache
from retrieval.outline import Outline, digest_of
from retrieval.snapshot import IndexSnapshot
from retrieval.syntax import is_minified
from retrieval.worker import outline_in_subprocess
from workspace.excerpt import Omission
from workspace.file_access import FileAccess
from workspace.git.command import Git
from workspace.git.together import RecentCommits
from workspace.reading import UnreadableError, read_text
from workspace.roles import FileRole, role_of
from workspace.walk import walk

log = logging.getLogger("confer.context")

_CODE_BYTES = MIB
_TEXT_BYTES = MIB // 4
_PROJECT_BYTES = 128 * MIB
_PROJECT_FILES = 100_000
_WALKED_FILES = 3 * _PROJECT_FILES  # so that a folder of data does not hide the source that is listed after it
_KEPT_PROJECTS = 8
_THREAD_BYTES = MIB // 2  # less than this is not worth starting a process for
_BATCH_BYTES = 2 * MIB
# The steps of file systems' clocks, in nanoseconds.
_FINE_TICK = 50 * 10**6
_COARSE_TICK = 2 * 10**9


class _File(NamedTuple):
    stamp: str
    size: int


class CodeIndexes:
    """The indexes of the projects used last. Together they hold no more than the largest that is allowed."""

    def __init__(self, settings: Settings, off_loop: Workers) -> None:
        self.settings = settings
        self.off_loop = off_loop
        self.workers = asyncio.Semaphore(min(4, os.cpu_count() or 1))
        self.tasks: set[asyncio.Task[None]] = set()
        # Counting each as a share at least also bounds their number.
        least = _PROJECT_BYTES // _KEPT_PROJECTS
        self._indexes: LRUCache[Path, _Index] = LRUCache(
            _PROJECT_BYTES, lambda index: min(max(index.size, least), _PROJECT_BYTES)
        )
        self._commits: LRUCache[tuple[Path, str], RecentCommits] = LRUCache(_KEPT_PROJECTS)

    async def snapshot(self, project: Path, access: FileAccess, seconds: float, *, lazy: bool = False) -> IndexSnapshot:
        """The project as it is now; or, after `seconds`, as much of it as is ready, while the rest goes on.

        Unless `lazy`, all of its outlines are in memory.
        """
        index = self._indexes.get(project) or _Index(self, replace(access, base=project, roots=(project,)))
        self._indexes[project] = index
        index.is_lazy &= lazy
        refresh = index.refresh()
        await asyncio.wait([refresh], timeout=seconds)
        self._indexes[project] = index  # again, now that its size is known
        if not refresh.done():
            now = index.now if lazy else index.now.in_memory()
            ready = f"{len(now.paths):,} files were ready"
            return replace(now, warning=f"The project is still being indexed: {ready}. A later call will see all.")
        refresh.result()
        too_large = "The project is too large to index whole, so some files were not searched. Name those that matter."
        warnings = [f"{each.path} was not searched: {each.reason}." for each in index.unlisted[:3]]
        if index.truncated:
            warnings.append(too_large)
        return replace(index.now, warning=" ".join(warnings) or None)

    async def recent_commits(self, project: Path, access: FileAccess) -> RecentCommits:
        """The commits that lead up to the project's checkout; none if it has no history that can be read."""
        try:
            git = await Git.open(project, access, self.settings.environment)
            head = await git.commit("HEAD")
            if head is None:
                return RecentCommits()
            commits = self._commits.get((project, head)) or await RecentCommits.read(git, head)
        except ConferError as error:
            log.debug("the search does without history: %s", error)
            return RecentCommits()
        self._commits[project, head] = commits
        return commits

    async def aclose(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)


class _Index:
    """One project's outlines."""

    def __init__(self, shared: CodeIndexes, access: FileAccess) -> None:
        self.now = IndexSnapshot({})  # replaced, never changed: searches read it from other threads
        self.is_lazy = True  # until a search needs every outline
        self.size = 0
        self.truncated = False
        self.unlisted: list[Omission] = []
        self._shared = shared
        self._access = access
        self._cache = OutlineCache(shared.settings.folders.cache / "index", access.base)
        self._stamps: dict[str, str] = {}
        self._lock = asyncio.Lock()
        self._next: asyncio.Task[None] | None = None

    def refresh(self) -> asyncio.Task[None]:
        """Start bringing the outlines up to date.

        Calls share a refresh that has yet to begin. One that has begun may have missed their edits.
        """
        if self._next is None:
            self._next = asyncio.create_task(self._refresh())
            self._shared.tasks.add(self._next)
            self._next.add_done_callback(self._shared.tasks.discard)
        return self._next

    async def _refresh(self) -> None:
        async with self._lock:
            self._next = None
            stale = await self._shared.off_loop(self._scan)
            await asyncio.gather(*map(self._update, _batches(stale)))

    def _scan(self) -> dict[str, _File]:
        """Drop the files that are gone, and list those that may have changed, source code first."""
        if not self._stamps:
            self._stamps = self._cache.stamps()
            self.now = IndexSnapshot({}, frozenset(self._stamps), self._cache)
        if self.now.stored and not self.is_lazy:
            self._load_stored()
        listing = walk(self._access.base, self._access)
        self.unlisted = listing.unlisted
        sizes, stale = _compare(self._access.base, listing.names[:_WALKED_FILES], self._stamps)
        present = _within_limits(sizes)
        self.size = sum(present.values())
        self.truncated = len(present) < len(sizes)
        if gone := self._stamps.keys() - present.keys():
            self._stamps = {path: stamp for path, stamp in self._stamps.items() if path in present}
            self._cache.save({}, gone)
            self._replace(gone, {})
        return {path: stale[path] for path in sorted(stale, key=lambda path: role_of(path).value) if path in present}

    def _load_stored(self) -> None:
        """Bring the cache's outlines into memory. A file whose outline is lost counts as new."""
        stored = self.now.stored
        loaded = self._cache.readable(stored)
        self._stamps = {path: stamp for path, stamp in self._stamps.items() if path in loaded or path not in stored}
        self._replace(stored, {path: outline for path, outline in loaded.items() if outline})

    def _replace(self, old: Set[str], new: Mapping[str, Outline]) -> None:
        kept = {path: outline for path, outline in self.now.outlines.items() if path not in old}
        self.now = IndexSnapshot({**kept, **new}, self.now.stored - old, self._cache)

    async def _update(self, files: dict[str, _File]) -> None:
        before = self.now
        cached = await self._shared.off_loop(self._cache.readable, before.stored & files.keys())
        held = {path: outline for path in files if (outline := cached.get(path) or before.outlines.get(path))}
        # A small batch does not queue behind another project's first index.
        large = sum(file.size for file in files.values()) > _THREAD_BYTES
        async with self._shared.workers if large else nullcontext():
            packed = await self._outline(await self._shared.off_loop(self._changed_texts, files, held))

        def save() -> dict[str, Outline]:
            fresh = {path: packed[path] if path in packed else held[path].pack() for path in files}
            self._cache.save({path: CachedOutline(files[path].stamp, outline) for path, outline in fresh.items()})
            return {path: Outline.unpack(outline) for path, outline in packed.items() if outline}

        self._replace(packed.keys(), await self._shared.off_loop(save))
        self._stamps |= {path: file.stamp for path, file in files.items()}

    def _changed_texts(self, paths: Iterable[str], held: Mapping[str, Outline]) -> dict[str, str]:
        """The masked texts of the files that really changed. One that cannot be indexed is empty."""
        texts = {}
        for path in paths:
            try:
                text = read_text(self._access.base / path, self._access).text
            except UnreadableError:
                text = ""
            if path not in held or held[path].digest != digest_of(text):
                texts[path] = "" if is_minified(text) else text
        return texts

    async def _outline(self, texts: dict[str, str]) -> dict[str, bytes]:
        packed = {path: b"" for path, text in texts.items() if not text}
        texts = {path: text for path, text in texts.items() if text}
        parse = True
        if sum(map(len, texts.values())) > _THREAD_BYTES:
            try:
                packed |= await outline_in_subprocess(texts, self._shared.settings.environment)
                parse = False  # a file that crashed or hung a parser there would do the same here
            except OSError as error:
                log.warning("the indexer could not be started: %s", error)

        def the_rest() -> dict[str, bytes]:
            return {path: Outline.of(path, texts[path], parse=parse).pack() for path in texts if path not in packed}

        packed |= await self._shared.off_loop(the_rest)
        return packed


def _compare(project: Path, paths: Iterable[str], stamps: Mapping[str, str]) -> tuple[dict[str, int], dict[str, _File]]:
    """The sizes of the files that are worth indexing, and those of them that differ from their stamps.

    Links are passed over: what they point at is either listed under its own name or not the project's.
    """
    prefix = str(project / "x")[:-1]
    sizes = {}
    stale = {}
    now = time.time_ns()
    for path in paths:
        if path not in stamps and role_of(path) is FileRole.NOISE:
            continue
        try:
            status = os.lstat(prefix + path)
        except OSError:
            continue
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if stamps.get(path) != stamp:
            most = _TEXT_BYTES if role_of(path) is FileRole.TEXT else _CODE_BYTES
            if not stat.S_ISREG(status.st_mode) or status.st_size > most:
                continue
            # Until the clock ticks, a further edit may leave the stamp as it is, so it cannot be trusted yet.
            tick = _FINE_TICK if status.st_mtime_ns % 10**9 else _COARSE_TICK
            stale[path] = _File("" if 0 <= now - status.st_mtime_ns < tick else stamp, status.st_size)
        sizes[path] = status.st_size
    return sizes, stale


def _within_limits(sizes: dict[str, int]) -> dict[str, int]:
    """As many of the files as one project's index may hold, source code first."""
    if len(sizes) <= _PROJECT_FILES and sum(sizes.values()) <= _PROJECT_BYTES:
        return sizes
    paths = sorted(sizes, key=lambda path: role_of(path).value)[:_PROJECT_FILES]
    totals = accumulate(sizes[path] for path in paths)
    return {path: sizes[path] for path, total in zip(paths, totals, strict=True) if total <= _PROJECT_BYTES}


def _batches(files: dict[str, _File]) -> Iterator[dict[str, _File]]:
    """Group files into batches of about the same size."""
    batch = {}
    size = 0
    for path, file in files.items():
        batch[path] = file
        size = size + file.size
        if size >= _BATCH_BYTES:
            yield batch
            batch = {}
            size = 0
    if batch:
        yield batch
