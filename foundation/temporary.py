"""Temporary folders that do not pile up when a process is killed.

A process locks a file beside each of its folders. The system frees that lock however the process ends.
"""

import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_UNLOCKED_SECONDS = 24 * 60 * 60  # without its lock file, only a folder's age says that it is out of use


class TemporaryFolder:
    """A private folder, in use until `remove`. Raises OSError."""

    def __init__(self, prefix: str) -> None:
        # The lock comes first, so that no other process ever sees the folder without it.
        descriptor, name = tempfile.mkstemp(".lock", prefix)
        self._lock = os.fdopen(descriptor, "wb")
        _take(self._lock)
        self.path = Path(name).resolve().with_suffix("")
        self.path.mkdir(mode=0o700)

    def remove(self) -> None:
        """Delete the folder. This blocks."""
        self._lock.close()
        _remove(self.path)


def remove_abandoned(prefix: str) -> None:
    """Delete this user's folders whose process has died. This blocks."""
    for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        with suppress(OSError):  # it is in use, or someone else has just removed it
            is_own = sys.platform == "win32" or folder.lstat().st_uid == os.getuid()
            if is_own and folder.is_dir() and not folder.is_symlink() and _is_abandoned(folder):
                _remove(folder)


def _is_abandoned(folder: Path) -> bool:
    """Raises OSError if a process holds the folder's lock."""
    lock = _lock_of(folder)
    if not lock.is_file():
        return time.time() - folder.stat().st_mtime > _UNLOCKED_SECONDS
    if sys.platform == "win32":
        lock.unlink()
    else:
        with lock.open("r+b") as file:
            _take(file)
    return True


def _take(lock: BinaryIO) -> None:
    """Lock an open file, or raise OSError. On Windows it is enough that an open file cannot be deleted."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove(folder: Path) -> None:
    """Delete a folder, including what a command made read-only, and then its lock."""
    _allow_writing(folder)
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        _lock_of(folder).unlink()


def _allow_writing(top: Path) -> None:
    """Make a tree deletable: its folders, and on Windows its files too. No link or junction is followed."""
    waiting = [top.resolve()]
    while waiting:
        path = waiting.pop()
        with suppress(OSError):
            if Path(os.path.realpath(path)) == path:
                path.chmod(0o700)
                with os.scandir(path) as entries:
                    waiting += [Path(e) for e in entries if sys.platform == "win32" or e.is_dir(follow_symlinks=False)]


def _lock_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.lock")
