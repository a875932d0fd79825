"""Diffs as excerpts, under the same rules whether git made them or the caller brought them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from conf import limits
from foundation.decoding import Decoded
from foundation.errors import InputError
from foundation.redaction import redact
from foundation.text import well_formed
from workspace.context import Context, list_omissions
from workspace.diffs.masking import is_credential_diff, mask_diff
from workspace.diffs.parser import FileDiff, decode_diff, parse_diff
from workspace.excerpt import DIFF_SUFFIX, Cause, Excerpt, Omission
from workspace.file_access import Denial, FileAccess, repository_of
from workspace.notebooks import changes_outputs, is_notebook, outputs_omission, source_diff
from workspace.reading import UnreadableError, is_private_key, read_bytes, refuse_lock_file, text_on_disk
from workspace.screening.on_disk import DiskScreening
from workspace.screening.screen import RENAMED

_COMMIT_LOG = re.compile(r"^(?:commit|From) [0-9a-f]{7,}\b", re.MULTILINE)
_MOST_RENAMES = 100
_DIFF_ENDINGS = (".diff", ".patch", ".changeset")
_TEXT_ENDINGS = (".html", ".htm", ".css", ".scss", ".xml", ".json", ".yaml", ".yml", ".toml", ".ini", ".md", ".txt")


def is_diff_name(name: str) -> bool:
    """Whether a file is named as a diff is."""
    return name.lower().endswith(_DIFF_ENDINGS)


def is_commit_log(prose: str) -> bool:
    """Whether text beside a diff is what `git log`, `show` or `format-patch` prints about its commits."""
    return bool(_COMMIT_LOG.search(prose))


def top_of_diffs(access: FileAccess) -> Path:
    """Where the names in a caller's diff start. Git names files from the top, whichever folder it is run in."""
    return repository_of(access.base) or access.base


def renames_report(renamed: Sequence[FileDiff], access: FileAccess) -> Context:
    """Tell a model the old and the new names of files that were only renamed, since their users may need to follow."""
    lines = [f"{diff.old_paths[0]} -> {diff.path}" for diff in renamed[:_MOST_RENAMES]]
    if len(renamed) > _MOST_RENAMES:
        lines.append(f"and {len(renamed) - _MOST_RENAMES} more")
    text = redact(well_formed("\n".join(lines)), access.secrets)[0]
    return Context.of(Excerpt("files renamed without edits", text, start=0, origin="report")) if lines else Context()


def without_outputs(diffs: Sequence[FileDiff], path: Path, access: FileAccess) -> tuple[list[FileDiff], bool]:
    """A file's diffs, for a notebook only of its source cells, and whether outputs were left out of them.

    Raises UnreadableError if that leaves nothing to review.
    """
    if not is_notebook(path.name):
        return list(diffs), False
    file_text = text_on_disk(path, access)
    stripped = [source_diff(diff, file_text) for diff in diffs]
    lost = any(map(changes_outputs, diffs, stripped))
    if lost and not any(diff.hunks or diff.old_paths or diff.is_cut_short for diff in stripped):
        raise UnreadableError("only a notebook's outputs or metadata changed", Cause.GENERATED)
    return stripped, lost


def require_source(omitted: Sequence[Omission]) -> None:
    """Raise NO_SOURCE_CHANGED, which a gate lets through, for a change of nothing that needs a review."""
    if all(omission.needs_no_review for omission in omitted):
        message = f"Nothing in the change can be sent: {list_omissions(omitted)}. No model was asked."
        raise InputError(message, code="NO_SOURCE_CHANGED")


def sendable_text(diff: FileDiff, path: Path, access: FileAccess) -> tuple[str, int]:
    """The masked text of a diff of the file at `path`, and how many secrets it held. Raises UnreadableError."""
    file_text = text_on_disk(path, access)
    sides = ("\n".join(line.text for line in diff.lines if line.kind != other) for other in ("added", "removed"))
    is_key = is_private_key(file_text) or (diff.lines and diff.lines[0].number <= 1 and any(map(is_private_key, sides)))
    if is_key or is_credential_diff(diff) or access.denial_reason(path) is Denial.CREDENTIAL:
        raise UnreadableError.denied(Denial.CREDENTIAL)
    masked, count = mask_diff(diff, access.secrets, file_text)
    return well_formed(masked.text), count


def diff_text(path: Path, access: FileAccess) -> Decoded | None:
    """The unmasked text of a file that is named as a diff is. None for any other, or one that cannot be read."""
    try:
        return decode_diff(read_bytes(path, access, limits.FILE_BYTES)) if is_diff_name(path.name) else None
    except UnreadableError:
        return None


def split_diff_file(path: Path, access: FileAccess, screening: DiskScreening | None = None) -> Context | None:
    """Like `split_diff`, for a file on the disk. None unless it is named as a diff, and is one."""
    decoded = diff_text(path, access)
    if decoded is None:
        return None
    name = well_formed(str(path))
    context = split_diff(name, decoded.text, access, screening)
    return replace(context, guessed_encodings={name: decoded.encoding}) if context and decoded.is_guess else context


def split_diff(name: str, text: str, access: FileAccess, screening: DiskScreening | None = None) -> Context | None:
    """A diff that the caller brought, as one excerpt for each file that it changes. None if it holds no diff.

    `screening` is given for a review, which also has the commit messages already, as claims.
    """
    parts = parse_diff(well_formed(text).lstrip("\ufeff"))
    diffs = [part for part in parts if isinstance(part, FileDiff)]
    if not diffs:
        return None
    between = [part for part in parts if isinstance(part, str) and not (screening and is_commit_log(part))]
    prose, masked = redact("\n".join(between).strip(), access.secrets)
    messages = Context.of(Excerpt(name, prose, start=0, origin="report"), masked) if prose else Context()
    top = top_of_diffs(access)
    skips = screening.diffs(diffs, top) if screening else {}
    if screening:
        diffs = [diff for diff in diffs if screening.scope.includes(*(top / n for n in (diff.path, *diff.old_paths)))]
    texts: dict[str, list[str]] = {}  # a file comes once for each commit that changed it
    omitted = []
    redactions = Counter[str]()
    for diff in diffs:
        path = access.locate(str(top / diff.path))
        shown = diff.path if access.roots == () else str(path)
        if diff.is_cut_short:
            omitted.append(Omission(shown, "the diff breaks off in this file, so the rest of it is missing"))
        if diff.path in skips and not is_credential_diff(diff):
            omitted.append(skips[diff.path].omission(shown))
            continue
        try:
            [source], lacks_outputs = without_outputs([diff], path, access) if screening else ([diff], False)
            sendable, masked = sendable_text(source, path, access)
            if not screening:
                refuse_lock_file(diff.path, *diff.old_paths)
            _require_lines(diff, path, access)
        except UnreadableError as error:
            omitted.append(error.omission(shown))
            continue
        if lacks_outputs:
            omitted.append(outputs_omission(shown))
        label = shown + DIFF_SUFFIX
        texts.setdefault(label, []).append(sendable)
        redactions[label] += masked
    excerpts = [Excerpt(label, "".join(each), start=0, origin="diff") for label, each in texts.items()]
    renames = renames_report([diff for diff in diffs if skips.get(diff.path) is RENAMED], access)
    return messages + renames + Context(excerpts, list(dict.fromkeys(omitted)), +redactions)


def _require_lines(diff: FileDiff, path: Path, access: FileAccess) -> None:
    """Raise if git printed no lines for this file."""
    if diff.unmerged:
        raise UnreadableError("unresolved merge conflict")
    if diff.binary and (text_on_disk(path, access) or path.suffix.lower() in _TEXT_ENDINGS):
        raise UnreadableError("text that the diff leaves out as binary; make the diff with --text")
    if diff.binary:
        raise UnreadableError.binary(path)
