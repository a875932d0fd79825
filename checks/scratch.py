"""A disposable copy of a project, uncommitted work included, for commands that must not touch the original."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final

from checks.portable import make_link
from conf.limits import MIB
from foundation.errors import InputError
from foundation.temporary import TemporaryFolder
from workspace.excerpt import Omission
from workspace.file_access import FileAccess
from workspace.roles import family_of, is_test_path
from workspace.walk import walk

PREFIX: Final = "confer-check-"
MOST_FILES: Final = 100_000
MOST_BYTES: Final = 2048 * MIB
_MODULE_CACHES = frozenset({".cache", ".vite", ".vite-temp", ".vitest", ".tmp"})
# What installing a Python package writes into its source folder. Git ignores these, and imports fail without them.
_BUILT = re.compile(r"_{0,2}version_{0,2}\.py|\w+_pb2(?:_grpc)?\.py|.+\.(?:so|pyd)")


class Scratch:
    """A temporary folder that holds the copy of a project, and its reports. Every method blocks."""

    def __init__(self, origin: Path, access: FileAccess) -> None:
        self.origin = origin
        self.files: list[Path] = []  # what was to be copied or written, from the top
        self.omitted: list[Omission] = []
        self._unlisted: list[Path] = []  # folders whose files are unknown, from the top
        self.access = access
        self._folder = TemporaryFolder(PREFIX)
        self.root = self._folder.path
        self.tree = self.root / "tree" / (origin.name or "project")
        self.reports = self.root / "reports"
        self.tree.mkdir(parents=True)
        self.reports.mkdir()

    def remove(self) -> None:
        self._folder.remove()

    def fill(self, tracked: Iterable[str], overlay: Mapping[str, bytes | None]) -> None:
        """Copy what git would, then put `overlay` over it; None there deletes."""
        listing = walk(self.origin, self.access)
        if listing.unlisted and not listing.files:  # if only the index is damaged, git still knows its ignore rules
            listing = walk(self.origin, self.access, use_index=False)
        if listing.unlisted and not listing.files:
            raise InputError(f"{self.origin} cannot be copied: {listing.unlisted[0].reason}.")
        for omission in listing.unlisted:
            folder = Path(os.path.relpath(omission.path, self.origin))
            self._unlisted.append(folder)
            self._omit(folder, omission.reason)
        names = {file.relative_to(self.origin) for file in listing.files}
        names |= {name for name in map(Path, tracked) if not name.anchor and ".." not in name.parts}
        for package in [name.parent for name in names if name.name == "__init__.py"]:
            beside = next(os.walk(self.origin / package), ("", [], []))[2]
            names.update(package / name for name in beside if _BUILT.fullmatch(name))
        size = 0
        for count, name in enumerate(sorted(names - {Path(name) for name in overlay})):
            size += self._copy(name)
            if count >= MOST_FILES or size > MOST_BYTES:
                raise InputError(
                    f"{self.origin} has more than {MOST_FILES:,} files or {MOST_BYTES // MIB:,} MiB to copy."
                    " List data and build output in .gitignore."
                )
        for spelled, content in overlay.items():
            if content is not None:
                self._write(spelled, content)
        deleted = {Path(name) for name, content in overlay.items() if content is None}
        self.files = sorted({*names, *map(Path, overlay)} - deleted)

    def lacks_tests(self, folder: Path) -> bool:
        """Whether something left out under this folder of the copy is a test, or may hold some."""
        for name in (omission.path for omission in self.omitted):
            is_test_file = family_of(name) and is_test_path(name)
            is_test_folder = is_test_path(f"{name}/") and os.path.isdir(self.origin / name)  # noqa: PTH112 - never raises
            if Path(name).is_relative_to(folder) and (is_test_file or is_test_folder or Path(name) in self._unlisted):
                return True
        return False

    def link_node_modules(self, seen_at: Path) -> dict[Path, Path]:
        """Link to each installed Node package, as found under `seen_at`. Returns those places, with their sources.

        The copy has node_modules folders of its own, so caches land in it and workspace links lead into it.
        """
        linked = {}
        for package in sorted({Path(), *(name.parent for name in self.files if name.name == "package.json")}):
            name = package / "node_modules"
            source = Path(os.path.realpath(self.origin / name))
            if source.name != name.name or not source.is_dir() or self.access.denial_reason(source):
                continue
            try:
                self._link_modules(source, self.tree / name, seen_at / name)
                linked[seen_at / name] = source
            except OSError as error:
                self._omit(name, f"cannot be linked: {error.strerror}")
        return linked

    def _link_modules(self, source: Path, copy: Path, seen_at: Path) -> None:
        copy.mkdir(parents=True)
        for entry in source.iterdir():
            if entry.is_symlink():
                self._link(entry, copy / entry.name)
            elif entry.is_dir() and (entry.name.startswith("@") or entry.name == ".bin"):
                self._link_modules(entry, copy / entry.name, seen_at / entry.name)
            elif entry.name not in _MODULE_CACHES:
                make_link(copy / entry.name, seen_at / entry.name, is_folder=entry.is_dir())

    def _link(self, link: Path, copy: Path) -> None:
        target = Path(os.path.realpath(link))
        if target.is_relative_to(self.origin):
            in_copy = self.tree / target.relative_to(self.origin)
            make_link(copy, os.path.relpath(in_copy, copy.parent), is_folder=target.is_dir())
        else:
            make_link(copy, link.readlink(), is_folder=target.is_dir())

    def _copy(self, name: Path) -> int:
        source = self.origin / name
        copy = self.tree / name
        real = Path(os.path.realpath(source))
        if not real.is_relative_to(self.origin):
            if not os.path.exists(real / "pyvenv.cfg"):  # noqa: PTH110 - never raises
                self._omit(name, "a link that leaves the project")
        elif denial := self.access.denial_reason(source) or self.access.denial_reason(real):
            self._omit(name, denial)
        elif "node_modules" not in name.parts:
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
                if source.is_symlink():
                    self._link(source, copy)
                elif source.is_file():
                    shutil.copy(source, copy)
                    return copy.stat().st_size
            except OSError as error:
                self._omit(name, (error.strerror or "unreadable").lower())
        return 0

    def _write(self, name: str, content: bytes) -> None:
        copy = self.tree / name
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        except OSError as error:
            raise InputError(f"{name} cannot be written: {error.strerror}. Choose another path.") from None
        with suppress(FileNotFoundError):
            shutil.copymode(self.origin / name, copy)

    def _omit(self, name: Path, reason: str) -> None:
        self.omitted.append(Omission(name.as_posix(), reason))
