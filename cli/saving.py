"""Replacing a file that belongs to the user: whole or not at all, through links, and no more readable than it was."""

import hashlib
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from foundation.errors import ConfigError
from workspace.file_access import repository_of


def save(path: Path, content: bytes, *, private: bool = False) -> None:
    """Write a file through a draft that then replaces it.

    A new file, or a `private` one, is readable by its owner alone; any other keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    with _writing(target):
        target.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f"{target.name}.")
        draft = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            if target.exists():
                _copy_permissions(draft, target, mode=not private)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def save_patch(patch: str, cache: Path) -> str:
    """Keep a patch that was paid for. Returns the command that applies it, or nothing if it cannot be saved."""
    content = patch.encode()
    file = cache / "patches" / f"{hashlib.sha256(content).hexdigest()[:12]}.patch"
    try:
        save(file, content)
    except ConfigError:
        return ""
    return f"git apply {shlex.quote(str(file))}"


def back_up(path: Path, elsewhere: Path) -> Path:
    """Copy a file that may hold keys to beside it, or beside the link to it, and return the copy.

    Inside a repository the copy could be committed although the file is ignored, so it goes to `elsewhere`.
    """
    folder = elsewhere if repository_of(Path(os.path.realpath(path.parent))) else path.parent
    stamp = time.strftime("%Y%m%d-%H%M%S")
    names = (folder / f"{path.name}.{stamp}{f'-{n}' if n else ''}.bak" for n in count())
    backup = next(name for name in names if not os.path.lexists(name))
    with _writing(path):
        save(backup, path.read_bytes())
        _copy_permissions(backup, path, mode=True)
    return backup


def _copy_permissions(copy: Path, original: Path, *, mode: bool) -> None:
    """Give the copy the original's owner, and with `mode` its mode too."""
    if sys.platform != "win32":
        with suppress(PermissionError):  # only root may, and only under sudo does it matter
            os.chown(copy, original.stat().st_uid, original.stat().st_gid)
    if mode:
        shutil.copymode(original, copy)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Refuse a file that cannot be replaced, and turn a failure to write it into a ConfigError."""
    try:
        if path.exists() and not path.is_file():
            raise ConfigError(f"{path} is not a regular file, so it was left alone. Name a file.")
        if path.exists() and not os.access(path, os.W_OK):
            raise ConfigError(f"{path} is read-only, so it was left alone. Make it writable, or edit it yourself.")
        yield
    except OSError as error:
        raise ConfigError(
            f"Cannot write {path}: {error.strerror}. Check its folder's permissions and space."
        ) from error
