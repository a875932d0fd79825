"""The dismissals that a team commits. Each is a file of its own, so that two branches never conflict over them."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from pydantic import ValidationError

from conf import limits
from foundation.errors import ConfigError, InputError, describe_invalid
from review.memory.records import Dismissal
from workspace.file_access import FileAccess
from workspace.git.blobs import read_blobs
from workspace.git.command import Git
from workspace.reading import UnreadableError, read_bytes

FOLDER: Final = ".confer/dismissed"
_REMEDY = "It dismisses nothing until it is mended or deleted."

Warn = Callable[[str], None]


class _File(NamedTuple):
    label: str  # for a message
    stem: str
    content: bytes


def shared_name(finding_id: str) -> str:
    """The name of a dismissal's file, from the top of the repository."""
    return f"{FOLDER}/{finding_id}.json"


def read_from_disk(root: Path, access: FileAccess, warn: Warn) -> list[Dismissal]:
    """The shared dismissals in the working tree. This blocks."""
    files = []
    folder = root / FOLDER
    is_own = access.resolve(str(folder)) == folder  # a link would bring in another repository's
    for path in sorted(folder.glob("*.json")) if is_own else ():
        try:
            files.append(_File(str(path), path.stem, read_bytes(path, access, limits.MIB)))
        except UnreadableError as error:
            warn(f"Cannot read {path} ({error}). {_REMEDY}")
    return _parse_all(files, warn)


async def read_from_commit(git: Git, ref: str, warn: Warn) -> list[Dismissal]:
    """The shared dismissals that a commit holds. There are none before the first commit."""
    commit = await git.commit(ref)
    object_ids = {}
    for entry in await git.names("ls-tree", "-z", commit, "--", f"{FOLDER}/") if commit else ():
        about, _, name = entry.partition("\t")
        if name.endswith(".json"):
            object_ids[name] = about.split()[2]
    blobs = await read_blobs(git, object_ids.values())
    files = [_File(f"{name} in {ref}", Path(name).stem, blobs.get(blob, b"")) for name, blob in object_ids.items()]
    return _parse_all(files, warn)


def write(root: Path, dismissal: Dismissal) -> Path:
    """Write a dismissal's file into the working tree, and return its path. This blocks."""
    path = _own_path(root, dismissal.finding.id)
    text = json.dumps(dismissal.model_dump(exclude_defaults=True), indent=2, ensure_ascii=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n", encoding="utf-8", newline="\n")
    except OSError as error:
        raise ConfigError(f"Cannot write {path} ({error.strerror}). Make its folder writable.") from None
    return path


def remove(root: Path, finding_id: str) -> Path | None:
    """Delete a dismissal's file from the working tree, and return its path if there was one. This blocks."""
    if not os.path.lexists(root / shared_name(finding_id)):
        return None
    path = _own_path(root, finding_id)
    try:
        with suppress(FileNotFoundError):
            path.unlink()
    except OSError as error:
        raise ConfigError(f"Cannot delete {path} ({error.strerror}). Make its folder writable.") from None
    return path


def _own_path(root: Path, finding_id: str) -> Path:
    """A dismissal's path. A cloned repository must not be able to steer a write elsewhere."""
    path = root / shared_name(finding_id)
    if os.path.realpath(path) != str(path):
        raise InputError(f"{path} is reached through a symbolic link. Make {FOLDER} a plain folder of plain files.")
    return path


def _parse_all(files: Sequence[_File], warn: Warn) -> list[Dismissal]:
    dismissals = []
    for file in files:
        try:
            dismissals.append(_parse(file))
        except ConfigError as error:
            warn(f"{error} {_REMEDY}")
    return dismissals


def _parse(file: _File) -> Dismissal:
    name = file.label
    text = file.content.decode("utf-8-sig", "replace")
    try:
        dismissal = Dismissal.model_validate(json.loads(text))
    except json.JSONDecodeError as error:
        raise ConfigError(f"{name}, line {error.lineno}: {error.msg}.") from None
    except ValidationError as error:
        keys = error.errors()[0]["loc"]
        line = _line_of(str(keys[-1]), text) if keys else 1
        raise ConfigError(f"{name}, line {line}: {describe_invalid(error)}.") from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{name}, line 1: it is nested too deeply, or holds a huge number.") from None
    # Otherwise the file could not be found by its id, to be undone or left out of a change that edits it.
    if file.stem != dismissal.finding.id:
        raise ConfigError(f"{name}, line {_line_of('id', text)}: the id is not the one in the file's name.")
    return dismissal


def _line_of(key: str, text: str) -> int:
    """The line on which a key is, or the first if it is absent."""
    return text.count("\n", 0, max(text.find(f'"{key}"'), 0)) + 1
