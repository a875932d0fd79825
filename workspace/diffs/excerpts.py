"""Diffs as excerpts, under the same rules whether git made them or the caller brought them."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from conf import limits
from foundation.decoding import decode
from foundation.errors import InputError
from foundation.redaction import redact
from foundation.text import well_formed
from workspace.context import Context, list_omissions
from workspace.diffs.masking import is_credential_diff, mask_diff
from workspace.diffs.parser import FileDiff, decode_diff, parse_diff
from workspace.excerpt import DIFF_SUFFIX, Cause, Excerpt, Omission
from workspace.file_access import Denial, FileAccess, repository_of
from workspace.reading import UnreadableError, is_private_key, read_bytes, refuse_lock_file

_DIFF_ENDINGS = (".diff", ".patch", ".changeset")
_TEXT_ENDINGS = (".html", ".htm", ".css", ".scss", ".xml", ".json", ".yaml", ".yml", ".toml", ".ini", ".md", ".txt")


def is_diff_name(name: str) -> bool:
    """Whether a file is named as a diff is."""
    return name.lower().endswith(_DIFF_ENDINGS)


def require_source(omitted: Sequence[Omission]) -> None:
    """Raise NO_SOURCE_CHANGED, which a gate lets through, for a change of nothing but binaries and lock files."""
    if all(omission.cause is Cause.NOT_SOURCE for omission in omitted):
        message = f"Nothing in the change can be sent: {list_omissions(omitted)}. No model was asked."
        raise InputError(message, code="NO_SOURCE_CHANGED")


def sendable_text(diff: FileDiff, path: Path, access: FileAccess) -> tuple[str, int]:
    """The masked text of a diff of the file at `path`, and how many secrets it held. Raises UnreadableError."""
    file_text = _text_on_disk(path, access)
    sides = ("\n".join(line.text for line in diff.lines if line.kind != other) for other in ("added", "removed"))
    is_key = is_private_key(file_text) or (diff.lines and diff.lines[0].number <= 1 and any(map(is_private_key, sides)))
    if is_key or is_credential_diff(diff) or access.denial_reason(path) is Denial.CREDENTIAL:
        raise UnreadableError.denied(Denial.CREDENTIAL)
    refuse_lock_file(path)
    masked, count = mask_diff(diff, access.secrets, file_text)
    return well_formed(masked.text), count


def _text_on_disk(path: Path, access: FileAccess) -> str:
    """The file's unmasked text; empty if it cannot be had."""
    with suppress(UnreadableError):
        if not os.path.islink(path):  # noqa: PTH114 - never raises
            decoded = decode(read_bytes(path, access, limits.FILE_BYTES))
            return decoded.text if decoded else ""
    return ""


def split_diff_file(path: Path, access: FileAccess) -> Context | None:
    """Like `split_diff`, for a file on the disk. None unless it is named as a diff, and is one."""
    if not is_diff_name(path.name):
        return None
    try:
        decoded = decode_diff(read_bytes(path, access, limits.FILE_BYTES))
    except UnreadableError:
        return None
    if decoded is None:
        return None
    name = well_formed(str(path))
    context = split_diff(name, decoded.text, access)
    return replace(context, guessed_encodings={name: decoded.encoding}) if context and decoded.is_guess else context


def split_diff(name: str, text: str, access: FileAccess) -> Context | None:
    """A diff that the caller brought, as one excerpt for each file that it changes. None if it holds no diff."""
    parts = parse_diff(well_formed(text).lstrip("\ufeff"))
    if all(isinstance(part, str) for part in parts):
        return None
    prose, masked = redact("\n".join(part for part in parts if isinstance(part, str)).strip(), access.secrets)
    messages = Context.of(Excerpt(name, prose, start=0, origin="report"), masked) if prose else Context()
    # Git names files from the top of the repository, whichever of its folders it is run in.
    top = repository_of(access.base) or access.base
    texts: dict[str, list[str]] = {}  # a file comes once for each commit that changed it
    omitted = []
    redactions = Counter[str]()
    for diff in (part for part in parts if isinstance(part, FileDiff)):
        path = access.locate(str(top / diff.path))
        shown = diff.path if access.roots == () else str(path)
        try:
            sendable, masked = sendable_text(diff, path, access)
            _require_lines(diff, path, access)
        except UnreadableError as error:
            omitted.append(error.omission(shown))
            continue
        if diff.is_cut_short:
            omitted.append(Omission(shown, "the diff breaks off in this file, so the rest of it is missing"))
        label = shown + DIFF_SUFFIX
        texts.setdefault(label, []).append(sendable)
        redactions[label] += masked
    excerpts = [Excerpt(label, "".join(each), start=0, origin="diff") for label, each in texts.items()]
    return messages + Context(excerpts, omitted, +redactions)


def _require_lines(diff: FileDiff, path: Path, access: FileAccess) -> None:
    """Raise if git printed no lines for this file."""
    if diff.unmerged:
        raise UnreadableError("unresolved merge conflict")
    if diff.binary and (_text_on_disk(path, access) or path.suffix.lower() in _TEXT_ENDINGS):
        raise UnreadableError("text that the diff leaves out as binary; make the diff with --text")
    if diff.binary:
        raise UnreadableError.binary(path)
