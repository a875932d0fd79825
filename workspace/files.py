"""From the names in `files` to redacted excerpts, with a reason for everything left out."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import islice, takewhile
from pathlib import Path
from typing import Self

from conf import limits
from foundation.redaction import MASK
from foundation.text import decode, well_formed
from workspace.diffs.masking import mask_text
from workspace.excerpt import Cause, Excerpt, Omission, Origin
from workspace.file_access import CREDENTIAL, OUTSIDE_ROOTS, FileAccess, is_credential_path, is_home_or_drive
from workspace.roles import family_of, role_of
from workspace.walk import walk

_LINES = re.compile(r"(.+?)(?::L?|#L)(\d{1,9})(?:(?:-|\.\.)L?(\d{1,9})|(:\d+))?")
_RANGES = re.compile(r"\d+-\d+(?:,\d+-\d+){1,200}")
WILDCARD = re.compile(r"[*?\[]")
_PRIVATE_KEY_FILE = re.compile(r"\s*(?:-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File)")
_LOCK_FILE = re.compile(
    r".*\.(?:lock|lockb|lockfile)|(?:package-lock|npm-shrinkwrap|packages\.lock)\.json|pnpm-lock\.yaml"
    r"|go(?:\.work)?\.sum|Package\.resolved|\.terraform\.lock\.hcl"
)
_OWN_SARIF = re.compile(rb'"driver":\s*\{\s*"name":\s*"Confer"')
_OPENING_BYTES = 8192
_LINES_AROUND = 40

_Lines = tuple[int, int]  # the first and the last
_END = sys.maxsize
_WHOLE = (1, _END)


class UnreadableError(Exception):
    """Why one file cannot be sent."""

    def __init__(self, reason: str, cause: Cause = Cause.UNAVAILABLE) -> None:
        super().__init__(reason)
        self.cause = cause

    @classmethod
    def refused(cls, refusal: str) -> Self:
        """For what `FileAccess.denial_reason` said."""
        causes = {CREDENTIAL: Cause.CREDENTIAL, OUTSIDE_ROOTS: Cause.OUTSIDE_ROOTS}
        return cls(refusal, causes.get(refusal, Cause.UNAVAILABLE))

    @classmethod
    def binary(cls, path: Path, content: bytes = b"") -> Self:
        """For content that is not text. Stray bytes must not take a source file out of a review unnoticed."""
        is_video = content[:1000:188].startswith(b"GGG")  # MPEG's packets; its ending is also TypeScript's
        if family_of(path.name) and not is_video:
            return cls("named as source code, but holds binary data")
        return cls("binary file", Cause.NOT_SOURCE)

    def omission(self, path: str) -> Omission:
        return Omission(well_formed(path), str(self), self.cause)


@dataclass
class Gathered:
    excerpts: list[Excerpt] = field(default_factory=list)
    omitted: list[Omission] = field(default_factory=list)
    redactions: dict[str, int] = field(default_factory=dict)

    def add_text(self, name: str, text: str, access: FileAccess, origin: Origin, *, numbered: bool = True) -> None:
        """Add text that did not come from the disk, under the same secret rules."""
        if numbered and (is_credential_path(name) or is_private_key(text)):
            self.omitted.append(Omission(name, CREDENTIAL, Cause.CREDENTIAL))
            return
        text, masked = mask_text(well_formed(text).replace("\r\n", "\n").lstrip("\ufeff"), access.secrets, name)
        self.excerpts.append(Excerpt(name, text, int(numbered), origin=origin))
        if masked:
            self.redactions[name] = masked

    def add_part(self, excerpt: Excerpt, masked_in_file: int) -> None:
        """Add some or all of a redacted file, and count only the secrets that lay in those lines."""
        self.excerpts.append(excerpt)
        if count := min(masked_in_file, excerpt.text.count(MASK)):
            self.redactions[excerpt.path] = self.redactions.get(excerpt.path, 0) + count

    def extend(self, other: "Gathered") -> None:
        self.excerpts += other.excerpts
        self.omitted += other.omitted
        self.redactions |= other.redactions


def is_private_key(text: str) -> bool:
    return bool(_PRIVATE_KEY_FILE.match(text))


def is_lock_file(path: Path) -> bool:
    return bool(_LOCK_FILE.fullmatch(path.name))


def refuse_lock_file(path: Path) -> None:
    """Raise for a lock file, which is only sent if it is named outright."""
    if is_lock_file(path):
        raise UnreadableError("generated lock file; name it in `files` to send it", Cause.NOT_SOURCE)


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
    """Read a regular file within reach, judged by where it really is. Raises UnreadableError."""
    real = Path(os.path.realpath(path))
    if refusal := access.denial_reason(real) or (is_credential_path(path.name) and CREDENTIAL):
        raise UnreadableError.refused(refusal)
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


def read_unmasked(path: Path, access: FileAccess) -> str:
    """Read a file's text, secrets and all. Raises UnreadableError."""
    content = read_bytes(path, access, limits.FILE_BYTES)
    text = decode(content)
    if text is None:
        raise UnreadableError.binary(path, content)
    if is_private_key(text):
        raise UnreadableError.refused(CREDENTIAL)
    return text


def read_text(path: Path, access: FileAccess) -> tuple[str, int]:
    """Read a file's masked text, and count the secrets that it held. Raises UnreadableError."""
    return mask_text(read_unmasked(path, access), access.secrets, str(path))


def gather(names: Iterable[str], access: FileAccess, origin: Origin = "named") -> Gathered:
    """Read files, folders, globs and `path:10-80` ranges. Files named outright come first. This blocks."""
    gathered, size = Gathered(), 0
    seen: dict[str, list[Excerpt]] = {}  # by real path, since links and ranges can name one text twice
    for path, ranges in _wanted(names, access, gathered.omitted).items():
        name = well_formed(str(path))
        try:
            if size > limits.CALL_FILE_BYTES:
                raise UnreadableError(f"over {limits.CALL_FILE_BYTES // limits.MIB} MiB of files in one call")
            text, masked = read_text(path, access)
        except UnreadableError as error:
            gathered.omitted.append(error.omission(name))
            continue
        file = Excerpt(well_formed(os.path.realpath(path)), text, origin=origin)
        same_file = seen.setdefault(file.path, [])
        for first, last in merged_ranges(ranges):
            if first > file.end or last < 1:
                gathered.omitted.append(Omission(name, f"no such lines: the file has {file.end}"))
                continue
            excerpt = file if last == _END else replace(file.part(first, last), reason=f"lines {max(first, 1)}-{last}")
            if not any(earlier.contains(excerpt) for earlier in same_file):
                same_file[:] = [*(earlier for earlier in same_file if not excerpt.contains(earlier)), excerpt]
                size += len(excerpt.text)
        if masked and same_file:
            gathered.redactions[file.path] = masked
    gathered.excerpts = [excerpt for same_file in seen.values() for excerpt in same_file]
    return gathered


def nearest_file(given: str, access: FileAccess) -> str | None:
    """What a name that was not found probably meant. This blocks."""
    missing = access.locate(given)
    folder = Path(os.path.realpath(missing.parent))
    try:
        names = (
            []
            if access.denial_reason(folder)
            else [file.name for file in islice(folder.iterdir(), limits.FOLDER_FILES)]
        )
    except OSError:
        return None
    name, symbol, _ = missing.name.partition("::")
    near = [each for each in get_close_matches(name, names, cutoff=0.8) if not access.denial_reason(folder / each)]
    ranges = " For a part of it, add the lines, as :10-80." if symbol else ""
    return f"There is no {missing}. Did you mean {near[0]}?{ranges}" if near and near[0] != missing.name else None


def _wanted(names: Iterable[str], access: FileAccess, omitted: list[Omission]) -> dict[Path, list[_Lines]]:
    """Each file once, with all the ranges that were asked of it."""
    wanted: dict[Path, list[_Lines]] = {}
    expanded: list[Path] = []
    for name in dict.fromkeys(one for given in names for one in _single_ranges(given)):
        try:
            path, lines = _split_lines(name, access)
            if (listed := _expand(path, access, omitted)) is None:
                wanted.setdefault(path, []).append(lines)
                continue
            found = list(islice(listed, limits.FOLDER_FILES + 1))
            expanded += _source_first([file for file in found[: limits.FOLDER_FILES] if not is_own_output(file)])
            if not found:
                raise UnreadableError("no files there, apart from ignored ones")
            if len(found) > limits.FOLDER_FILES:
                raise UnreadableError(f"files beyond the first {limits.FOLDER_FILES}; name a smaller folder")
        except UnreadableError as error:
            omitted.append(error.omission(name))
    return wanted | {path: [_WHOLE] for path in expanded}


def _source_first(files: list[Path]) -> list[Path]:
    """If not all fit, a licence and the docs should not take the room of the code."""
    top = len(os.path.commonpath(files)) + 1 if len(files) > 1 else 0
    return sorted(files, key=lambda file: role_of(file.as_posix()[top:]).value)


def _single_ranges(name: str) -> list[str]:
    """`a.py:7-12,22-23` is how a reply lists the parts of a file."""
    path, _, ranges = name.rpartition(":")
    return [f"{path}:{one}" for one in ranges.split(",")] if path and _RANGES.fullmatch(ranges) else [name]


def merged_ranges(ranges: list[_Lines]) -> list[_Lines]:
    """In order, with those that overlap made one, so that no line is sent twice."""
    joined: list[_Lines] = []
    for first, last in sorted(ranges):
        if joined and first <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return joined


def _split_lines(name: str, access: FileAccess) -> tuple[Path, _Lines]:
    if not name.strip():
        raise UnreadableError("empty name")
    path = access.locate(name)
    if os.path.lexists(path) or not (match := _LINES.fullmatch(name.strip())):
        return path, _WHOLE
    first = int(match[2])
    lines = (first, int(match[3])) if match[3] else (first - _LINES_AROUND, first + _LINES_AROUND)
    return access.locate(match[1]), (min(lines), max(lines))


def _expand(path: Path, access: FileAccess, omitted: list[Omission]) -> Iterator[Path] | None:
    """The files that a folder or glob stands for, or None for a single file."""
    pattern = None
    if not os.path.lexists(path) and WILDCARD.search(str(path)):
        plain = list(
            takewhile(lambda part: not WILDCARD.search(part.name) or os.path.lexists(part), path.parents[::-1])
        )
        path, pattern = plain[-1], path.relative_to(plain[-1]).as_posix()
    elif not os.path.isdir(path):  # noqa: PTH112 - never raises
        return None
    folder = Path(os.path.realpath(path))
    if refusal := access.denial_reason(folder):
        raise UnreadableError.refused(refusal)
    if is_home_or_drive(folder) and (pattern is None or "/" in pattern):
        raise UnreadableError("a whole home folder or drive; name a project folder")
    if pattern is None:
        return _files_under(folder, access, omitted, deep=True)
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines([f"/{pattern}"])
    except ValueError:
        raise UnreadableError("not a valid glob") from None
    depth = None if "**" in pattern else len(folder.parts) + pattern.count("/") + 1
    files = _files_under(folder, access, omitted, deep=depth is None or "/" in pattern)
    return (file for file in files if depth in (None, len(file.parts)) and spec.match_file(file.relative_to(folder)))


def _files_under(folder: Path, access: FileAccess, omitted: list[Omission], *, deep: bool) -> Iterator[Path]:
    """Walk a folder, and note the parts of it that could not be listed."""
    listing = walk(folder, access, deep=deep)
    if listing.unlisted and not listing.files:
        raise UnreadableError(listing.unlisted[0].reason)
    omitted += listing.unlisted
    return iter(listing.files)
