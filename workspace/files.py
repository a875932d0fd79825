"""From the names in `files` to redacted excerpts, with a reason for everything left out."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice, takewhile
from pathlib import Path

from conf import limits
from foundation.text import well_formed
from workspace.context import Context
from workspace.diffs.masking import mask_text
from workspace.excerpt import Excerpt, Omission, Origin
from workspace.file_access import Denial, FileAccess, is_credential_path, is_home_or_drive
from workspace.notebooks import is_notebook, outputs_omission, source_cells
from workspace.reading import UnreadableError, is_own_output, is_private_key, read_text
from workspace.roles import role_of
from workspace.walk import walk

_LINES = re.compile(r"(.+?)(?::L?|#L)(\d{1,9})(?:(?:-|\.\.)L?(\d{1,9})|(:\d+))?")
_RANGES = re.compile(r"\d+-\d+(?:,\d+-\d+){1,200}")
WILDCARD = re.compile(r"[*?\[]")
_LINES_AROUND = 40
_MOST_LISTED = 4 * limits.FOLDER_FILES  # vendored files, which a review passes over, often outnumber the others

# Divides the files that a folder or glob stands for into those to read and those to leave out.
FolderScreen = Callable[[Sequence[Path]], tuple[list[Path], list[Omission]]]

_Lines = tuple[int, int]  # the first and the last
_END = sys.maxsize
_WHOLE = (1, _END)


def text_context(name: str, text: str, access: FileAccess, origin: Origin, *, numbered: bool = True) -> Context:
    """A context for text that did not come from the disk, under the same rules on secrets."""
    if numbered and (is_credential_path(name) or is_private_key(text)):
        return Context.without(UnreadableError.denied(Denial.CREDENTIAL).omission(name))
    masked, secrets = mask_text(well_formed(text).replace("\r\n", "\n").lstrip("\ufeff"), access.secrets, name)
    return Context.of(Excerpt(name, masked, int(numbered), origin=origin), secrets)


def inline_context(name: str, text: str, access: FileAccess, *, strips_outputs: bool) -> Context:
    """A context for a file whose content came with the call."""
    if not (strips_outputs and is_notebook(name)):
        return text_context(name, text, access, "inline")
    cells = source_cells(text.lstrip("\ufeff"))
    context = text_context(name, cells.text, access, "inline")
    return context + Context.without(outputs_omission(name)) if cells.has_outputs else context


def gather(
    names: Iterable[str],
    access: FileAccess,
    origin: Origin = "named",
    *,
    screen: FolderScreen | None = None,
    strips_outputs: bool = False,
) -> Context:
    """Read files, folders, globs and `path:10-80` ranges. Files named outright come first. This blocks."""
    omitted: list[Omission] = []
    redactions = {}
    guessed_encodings = {}
    size = 0
    seen: dict[str, list[Excerpt]] = {}  # by real path, since links and ranges can name one text twice
    for path, ranges in _wanted(names, access, omitted, screen).items():
        name = well_formed(str(path))
        try:
            if size > limits.CALL_FILE_BYTES:
                raise UnreadableError(f"over {limits.CALL_FILE_BYTES // limits.MIB} MiB of files in one call")
            read = read_text(path, access, strips_outputs=strips_outputs)
        except UnreadableError as error:
            omitted.append(error.omission(name))
            continue
        if read.lacks_outputs:
            omitted.append(outputs_omission(name))
        file = Excerpt(well_formed(os.path.realpath(path)), read.text, origin=origin)
        same_file = seen.setdefault(file.path, [])
        for first, last in merged_ranges(ranges):
            if first > file.end or last < 1:
                omitted.append(Omission(name, f"no such lines: the file has {file.end}"))
                continue
            excerpt = file if last == _END else replace(file.part(first, last), reason=f"lines {max(first, 1)}-{last}")
            if not any(earlier.contains(excerpt) for earlier in same_file):
                same_file[:] = [*(earlier for earlier in same_file if not excerpt.contains(earlier)), excerpt]
                size += len(excerpt.text)
        if read.secrets and same_file:
            redactions[file.path] = read.secrets
        if read.guessed_encoding and same_file:
            guessed_encodings[file.path] = read.guessed_encoding
    excerpts = [excerpt for same_file in seen.values() for excerpt in same_file]
    return Context(excerpts, omitted, redactions, guessed_encodings)


def nearest_file(given: str, access: FileAccess) -> str | None:
    """What a name that was not found probably meant. This blocks."""
    missing = access.locate(given)
    folder = Path(os.path.realpath(missing.parent))
    if access.denial_reason(folder):
        return None
    try:
        names = [file.name for file in islice(folder.iterdir(), limits.FOLDER_FILES)]
    except OSError:
        return None
    name, symbol, _ = missing.name.partition("::")
    near = [each for each in get_close_matches(name, names, cutoff=0.8) if not access.denial_reason(folder / each)]
    ranges = " For a part of it, add the lines, as :10-80." if symbol else ""
    return f"There is no {missing}. Did you mean {near[0]}?{ranges}" if near and near[0] != missing.name else None


def _wanted(
    names: Iterable[str], access: FileAccess, omitted: list[Omission], screen: FolderScreen | None
) -> dict[Path, list[_Lines]]:
    """Each file once, with all the ranges that were asked of it."""
    wanted: dict[Path, list[_Lines]] = {}
    expanded: list[Path] = []
    for name in dict.fromkeys(one for given in names for one in _single_ranges(given)):
        try:
            path, lines = _split_lines(name, access)
            listed = _expand(path, access, omitted)
            if listed is None:
                wanted.setdefault(path, []).append(lines)
                continue
            found = list(islice(listed, _MOST_LISTED + 1))
            if not found:
                raise UnreadableError("no files there, apart from ignored ones")
            is_cut_short = len(found) > _MOST_LISTED
            if screen:
                found, skipped = screen(found)
                omitted += skipped
            expanded += _source_first([file for file in found[: limits.FOLDER_FILES] if not is_own_output(file)])
            if is_cut_short or len(found) > limits.FOLDER_FILES:
                raise UnreadableError(f"files beyond the first {limits.FOLDER_FILES}; name a smaller folder")
        except UnreadableError as error:
            omitted.append(error.omission(name))
    return wanted | {path: [_WHOLE] for path in expanded}


def _source_first(files: list[Path]) -> list[Path]:
    """Put source files first: if not all fit, a licence and the docs should not take the room of the code."""
    top = len(os.path.commonpath(files)) + 1 if len(files) > 1 else 0
    return sorted(files, key=lambda file: role_of(file.as_posix()[top:]).value)


def _single_ranges(name: str) -> list[str]:
    """Split `a.py:7-12,22-23`, as a reply lists the parts of a file, into one name for each range."""
    path, _, ranges = name.rpartition(":")
    return [f"{path}:{one}" for one in ranges.split(",")] if path and _RANGES.fullmatch(ranges) else [name]


def merged_ranges(ranges: list[_Lines]) -> list[_Lines]:
    """Sort ranges and join those that overlap, so that no line is sent twice."""
    joined: list[_Lines] = []
    for first, last in sorted(ranges):
        if joined and first <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return joined


def _split_lines(name: str, access: FileAccess) -> tuple[Path, _Lines]:
    """Split a name into its path and the lines that it asks for."""
    if not name.strip():
        raise UnreadableError("empty name")
    path = access.locate(name)
    match = _LINES.fullmatch(name.strip())
    if os.path.lexists(path) or not match:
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
        pattern = path.relative_to(plain[-1]).as_posix()
        path = plain[-1]
    elif not os.path.isdir(path):  # noqa: PTH112 - never raises
        return None
    folder = Path(os.path.realpath(path))
    if denial := access.denial_reason(folder):
        raise UnreadableError.denied(denial)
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
