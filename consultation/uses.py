"""Every use of a name in a project, for a model that asks."""

import re
from collections.abc import Sequence
from pathlib import Path

from conversation.history import Seen
from foundation.text import counted, estimate_tokens, first_of, well_formed
from workspace.context import Context, combine
from workspace.excerpt import Excerpt, Omission
from workspace.file_access import FileAccess
from workspace.files import gather, merged_ranges
from workspace.git.command import Git
from workspace.git.grep import files_with
from workspace.reading import is_lock_file
from workspace.roles import FileRole, role_of
from workspace.walk import ignored_among

_MOST_FILES = 300
_LONGEST_NAME = 200
_LINES_AROUND = 3
_MOST_NUMBERS = 20  # of one file's lines, in the list

_Uses = dict[Excerpt, list[int]]  # the numbers of the lines, by file


async def candidates_for(name: str, git: Git) -> list[Path]:
    """The files that may use a name, source first. They have yet to be judged."""
    files = await files_with(git, name) if 0 < len(name) <= _LONGEST_NAME and name.isprintable() else []
    return sorted(files, key=lambda file: _role(file, git.top).value)


def uses_in(
    name: str,
    candidates: Sequence[Path],
    access: FileAccess,
    seen: Seen,
    tokens: int,
    *,
    strips_outputs: bool,
) -> Context:
    """A list of the lines that hold a name as a whole word, and the code around as many as fit. This blocks.

    Only text that may be sent is searched, so that the answer cannot confirm a guess at a secret.
    """
    readable = [file for file in candidates if not (access.denial_reason(file) or is_lock_file(file))]
    ignored = ignored_among(readable, access.base, access)
    readable = [file for file in readable if file not in ignored and not file.is_symlink()]
    read = gather(map(str, readable[:_MOST_FILES]), access, "requested", strips_outputs=strips_outputs)
    pattern = re.compile(rf"(?!(?<=\w)\w){re.escape(name)}(?!(?<=\w)\w)")
    numbered = ((file, [n for n, line in enumerate(file.lines, 1) if pattern.search(line)]) for file in read.excerpts)
    uses = {file: numbers for file, numbers in numbered if numbers}
    if not uses:
        return Context.without(Omission(f"uses: {name[:_LONGEST_NAME]}", "no file that may be sent holds it"))
    listing = _listing(name, uses, access.base, tokens // 2, is_complete=len(readable) <= _MOST_FILES)
    return Context.of(listing) + combine(
        map(read.narrowed_to, _windows(uses, access.base, seen, tokens - listing.tokens))
    )


def _listing(name: str, uses: _Uses, project: Path, tokens: int, *, is_complete: bool) -> Excerpt:
    total = f"{counted(sum(map(len, uses.values())), 'line')} in {counted(len(uses), 'file')}"
    rows = [f"{total}:" if is_complete else f"{total}, and more files that were not searched:"]
    for position, (file, numbers) in enumerate(uses.items()):
        row = f"{Path(file.path).relative_to(project).as_posix()}: {first_of(list(map(str, numbers)), _MOST_NUMBERS)}"
        tokens -= estimate_tokens(row) + 1
        if tokens < 0:
            rows.append(f"(no room for {counted(len(uses) - position, 'more file')})")
            break
        rows.append(row)
    return Excerpt(well_formed(f"uses of {name}"), "\n".join(rows), start=0, origin="search")


def _windows(uses: _Uses, project: Path, seen: Seen, tokens: int) -> list[Excerpt]:
    """The code around as many uses as fit, leaving out what the model has."""
    ranges: dict[Excerpt, list[tuple[int, int]]] = {file: [] for file in uses}
    for file, number in _by_interest(uses, project):
        window = file.part(number - _LINES_AROUND, number + _LINES_AROUND)
        is_shown = window in seen or any(first <= number <= last for first, last in ranges[file])
        if not is_shown and window.tokens <= tokens:
            ranges[file].append((window.start, window.end))
            tokens -= window.tokens
    return [file.part(first, last) for file in uses for first, last in merged_ranges(ranges[file])]


def _by_interest(uses: _Uses, project: Path) -> list[tuple[Excerpt, int]]:
    """The uses worth showing: source first, and each file's first use before any file's second.

    Documents and data repeat themselves, so each gives one line, and none that another has given.
    """
    ranked = []
    quoted = set()
    for file, numbers in uses.items():
        role = _role(Path(file.path), project)
        first_line = file.lines[numbers[0] - 1].strip()
        if role not in (FileRole.TEXT, FileRole.NOISE):
            ranked += [((role.value, turn), file, number) for turn, number in enumerate(numbers[:_MOST_NUMBERS])]
        elif first_line not in quoted:
            quoted.add(first_line)
            ranked.append(((role.value, 0), file, numbers[0]))
    return [(file, number) for _, file, number in sorted(ranked, key=lambda use: use[0])]


def _role(file: Path, project: Path) -> FileRole:
    return role_of(file.relative_to(project).as_posix())
