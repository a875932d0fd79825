"""A copy of a project that holds only what Confer itself would send, for a program to explore."""

import os
import stat
from pathlib import Path

from conf.limits import MIB
from workspace.excerpt import Omission
from workspace.file_access import FileAccess
from workspace.reading import UnreadableError, read_text
from workspace.roles import role_of
from workspace.walk import walk

_MOST_CHARS = 256 * MIB


def copy_sendable_files(folder: Path, access: FileAccess, destination: Path) -> list[Omission]:
    """Copy the text files that are neither ignored nor refused, with their secrets masked. Blocks.

    Returns what is missing for another reason. Source code goes first, in case there is not room for everything.
    """
    listing = walk(folder, access)
    files = sorted(listing.files, key=lambda file: role_of(file.relative_to(folder).as_posix()).value)
    listed = set(files)
    room = _MOST_CHARS
    for position, file in enumerate(files):
        if room <= 0 or not destination.is_dir():  # a cancelled call removes it
            return [*listing.unlisted, Omission(f"{len(files) - position} files", "the project is too large")]
        if Path(os.path.realpath(file)) not in listed:  # a link must not bring in an ignored or outside file
            continue
        try:
            text = read_text(file, access).text
        except UnreadableError:
            continue
        room -= len(text)
        copy = destination / file.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(text.encode(errors="replace"))
        copy.chmod(stat.S_IREAD)  # an edit to the copy would be lost, so it had better fail
    return listing.unlisted
