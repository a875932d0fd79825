"""Reading one file under the caller's rules, with a reason if it cannot be sent. Everything here blocks."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from conf import limits
from foundation.decoding import decode
from foundation.text import well_formed
from workspace.diffs.masking import mask_text
from workspace.excerpt import Cause, Omission
from workspace.file_access import Denial, FileAccess, is_credential_path
from workspace.notebooks import is_notebook, source_cells
from workspace.roles import family_of

LOCK_FILE_REASON = "generated lock file; name it in `files` to send it"

_PRIVATE_KEY_FILE = re.compile(r"\s*(?:-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File)")
_LOCK_FILE = re.compile(
    r".*\.(?:lock|lockb|lockfile)|(?:package-lock|npm-shrinkwrap|packages\.lock)\.json|pnpm-lock\.yaml"
    r"|go(?:\.work)?\.sum|Package\.resolved|\.terraform\.lock\.hcl"
)
_OWN_SARIF = re.compile(rb'"driver":\s*\{\s*"name":\s*"Confer"')
_OPENING_BYTES = 8192


class UnreadableError(Exception):
    """Why one file cannot be sent."""

    def __init__(self, reason: str, cause: Cause = Cause.UNAVAILABLE) -> None:
        super().__init__(reason)
        self.cause = cause

    @classmethod
    def denied(cls, denial: Denial) -> Self:
        """The error for a file that is off limits."""
        causes = {Denial.CREDENTIAL: Cause.CREDENTIAL, Denial.OUTSIDE_ROOTS: Cause.OUTSIDE_ROOTS}
        return cls(denial.value, causes.get(denial, Cause.UNAVAILABLE))

    @classmethod
    def binary(cls, path: Path, content: bytes = b"") -> Self:
        """The error for content that is not text.

        A source file with stray bytes counts as a gap, so that it cannot leave a review unnoticed.
        """
        is_video = content[:1000:188].startswith(b"GGG")  # MPEG's packets; its ending is also TypeScript's
        if family_of(path.name) and not is_video:
            return cls("named as source code, but holds binary data")
        return cls("binary file", Cause.NOT_SOURCE)

    def omission(self, path: str) -> Omission:
        return Omission(well_formed(path), str(self), self.cause)


class FileText(NamedTuple):
    """A file's text as it may be sent."""

    text: str
    secrets: int  # how many were masked
    guessed_encoding: str | None
    lacks_outputs: bool = False  # it is a notebook whose outputs were stripped


def is_private_key(text: str) -> bool:
    return bool(_PRIVATE_KEY_FILE.match(text))


def is_lock_file(path: Path) -> bool:
    return bool(_LOCK_FILE.fullmatch(path.name))


def refuse_lock_file(*names: str) -> None:
    """Raise for a file that is a lock file under all of its names. One is only sent if it is named outright."""
    if all(is_lock_file(Path(name)) for name in names):
        raise UnreadableError(LOCK_FILE_REASON, Cause.NOT_SOURCE)


def is_own_output(path: Path) -> bool:
    """Whether a file is where this process's output goes, or the SARIF report of an earlier review."""
    with suppress(OSError):
        if path.suffix == ".sarif" and path.is_file() and _OWN_SARIF.search(_opening(path)):
            return True
        status = path.lstat()
        return any(os.path.samestat(status, os.fstat(descriptor)) for descriptor in (1, 2))
    return False


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_OPENING_BYTES)


def read_bytes(path: Path, access: FileAccess, limit: int) -> bytes:
    """Read a regular file that the caller may read, judged by where it really is. Raises UnreadableError."""
    real = Path(os.path.realpath(path))
    if denial := access.denial_reason(real):
        raise UnreadableError.denied(denial)
    if is_credential_path(path.name):
        raise UnreadableError.denied(Denial.CREDENTIAL)
    is_link = os.path.islink(path)  # noqa: PTH114 - never raises
    try:
        status = real.stat()
        if not stat.S_ISREG(status.st_mode):
            cause = Cause.UNAVAILABLE if stat.S_ISDIR(status.st_mode) and not is_link else Cause.NOT_SOURCE
            raise UnreadableError("not a regular file, or a folder that cannot be entered", cause)
        if status.st_size > limit:
            is_binary = decode(_opening(real)) is None and not family_of(path.name)
            reason = f"larger than {limit // limits.MIB} MiB; pass the part that matters"
            raise UnreadableError(reason, Cause.NOT_SOURCE if is_binary else Cause.UNAVAILABLE)
        with real.open("rb") as file:
            return file.read(status.st_size or limit)
    except FileNotFoundError:
        raise UnreadableError("not found", Cause.NOT_SOURCE if is_link else Cause.NOT_FOUND) from None
    except OSError as error:
        raise UnreadableError((error.strerror or "unreadable").lower()) from None


def text_on_disk(path: Path, access: FileAccess) -> str:
    """The file's unmasked text; empty if it cannot be had."""
    with suppress(UnreadableError):
        if not os.path.islink(path):  # noqa: PTH114 - never raises
            decoded = decode(read_bytes(path, access, limits.FILE_BYTES))
            return decoded.text if decoded else ""
    return ""


def read_text(path: Path, access: FileAccess, *, strips_outputs: bool = False) -> FileText:
    """Read a file's text and mask its secrets. `strips_outputs` is for notebooks. Raises UnreadableError."""
    return masked_text(read_bytes(path, access, limits.FILE_BYTES), path, access, strips_outputs=strips_outputs)


def masked_text(content: bytes, path: Path, access: FileAccess, *, strips_outputs: bool = False) -> FileText:
    """Like `read_text`, for a file whose bytes are at hand."""
    decoded = decode(content)
    if decoded is None:
        raise UnreadableError.binary(path, content)
    if is_private_key(decoded.text):
        raise UnreadableError.denied(Denial.CREDENTIAL)
    cells = source_cells(decoded.text) if strips_outputs and is_notebook(path.name) else None
    masked, secrets = mask_text(cells.text if cells else decoded.text, access.secrets, str(path))
    return FileText(masked, secrets, decoded.guessed_encoding, lacks_outputs=bool(cells and cells.has_outputs))
