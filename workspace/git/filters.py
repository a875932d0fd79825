"""Files that pass through a clean filter, such as Git LFS or nbstripout, on their way into git.

Confer runs no filter, so to git each of these differs from the index as soon as it is touched. The size and time
that the index recorded, and the stored content, tell a touch from an edit.
"""

import asyncio
import hashlib
import os
import re
from collections.abc import Collection
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from conf import limits
from workspace.git.blobs import read_blobs
from workspace.git.command import Git

_ENTRY = re.compile(
    rb"\d+ (?P<id>[0-9a-f]+) 0\t(?P<name>[^\0]+)\0 +ctime: .*\n +mtime: (?P<seconds>\d+):(?P<nanoseconds>\d+)\n"
    rb".*\n.*\n +size: (?P<size>\d+)"
)
_LFS_POINTER = re.compile(rb"version https://\S+\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\n")
_ENCRYPTING = re.compile(r"crypt|sops|vault", re.IGNORECASE)


class Filtered(Enum):
    """What became of a filtered file on the disk since it was staged."""

    UNCHANGED = auto()
    EDITED = auto()
    UNKNOWN = auto()  # touched, and of the same size; only the filter could tell


class _IndexEntry(NamedTuple):
    object_id: str
    modified_ns: int
    size: int  # on the disk, before the filter


async def filters_of(git: Git, names: Collection[str]) -> dict[str, str]:
    """The filter of each of these files that has one. Names start at the top of the work tree."""
    if not names:
        return {}
    by_path = {str(git.top / name): name for name in names}
    output = await git.run("check-attr", "-z", "--stdin", "filter", stdin=b"\0".join(map(os.fsencode, by_path)) + b"\0")
    fields = [os.fsdecode(field) for field in output.split(b"\0")]
    values = dict(zip(by_path.values(), fields[2::3], strict=True))
    return {name: value for name, value in values.items() if value not in ("unspecified", "unset", "set")}


def encrypts(filter_name: str) -> bool:
    """Whether a filter, such as git-crypt, is there to keep a file's plain text out of the repository."""
    return bool(_ENCRYPTING.search(filter_name))


async def compare_filtered(git: Git, names: Collection[str]) -> dict[str, Filtered]:
    """Tell for each of these filtered files whether it differs from the index."""
    if not names:
        return {}
    listing = await git.run("ls-files", "-z", "--full-name", "--stage", "--debug")
    entries = {}
    for row in _ENTRY.finditer(listing):
        name = os.fsdecode(row["name"])
        if name in names:
            modified_ns = int(row["seconds"]) * 10**9 + int(row["nanoseconds"])
            entries[name] = _IndexEntry(row["id"].decode(), modified_ns, int(row["size"]))
    blobs = await read_blobs(git, (entry.object_id for entry in entries.values()))

    def compare_all() -> dict[str, Filtered]:
        return {name: _compare(git.top / name, entry, blobs.get(entry.object_id)) for name, entry in entries.items()}

    return await asyncio.to_thread(compare_all)


def _compare(path: Path, entry: _IndexEntry, stored: bytes | None) -> Filtered:
    try:
        status = path.lstat()
        if path.is_symlink() or not path.is_file():
            return Filtered.EDITED
        if pointer := _LFS_POINTER.match(stored or b""):
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            return Filtered.UNCHANGED if digest == pointer[1].decode() else Filtered.EDITED
        if status.st_size != entry.size:
            return Filtered.EDITED
        if stored is None or status.st_size > limits.FILE_BYTES:
            return Filtered.UNCHANGED if status.st_mtime_ns == entry.modified_ns else Filtered.UNKNOWN
        return _compare_content(path.read_bytes(), stored, touched=status.st_mtime_ns != entry.modified_ns)
    except OSError:
        return Filtered.EDITED


def _compare_content(on_disk: bytes, stored: bytes, *, touched: bool) -> Filtered:
    """Compare a file that still has its recorded size with what the filter made of it."""
    remaining = iter(on_disk)
    if not touched or all(byte in remaining for byte in stored):  # most filters only strip, and all they kept is there
        return Filtered.UNCHANGED
    differing = sum(ours != theirs for ours, theirs in zip(on_disk, stored, strict=False))
    was_stored_as_it_is = len(stored) == len(on_disk) and differing * 3 < len(stored)
    return Filtered.EDITED if was_stored_as_it_is else Filtered.UNKNOWN
