"""Asking git which files hold a word."""

import asyncio
import os
import re
from pathlib import Path

from workspace.git.command import Git, GitError

_SPECIAL = re.compile(r"[.\[\\()*+?{|^$]")  # in an extended regular expression


async def files_with(git: Git, word: str) -> list[Path]:
    """The files on the disk, tracked or not ignored, that hold this text. It must be one line."""
    letters = [_SPECIAL.sub(r"\\\g<0>", letter) for letter in word]
    patterns = "".join(letters)
    if word.isascii():  # in UTF-16, a zero byte lies between the letters
        patterns += "\n" + "[^[:print:]]".join(letters)
    # --untracked alone would pass over a tracked file that an ignore rule matches.
    found = await asyncio.gather(_grep(git, patterns), _grep(git, patterns, "--untracked"))
    return [git.top / os.fsdecode(name) for name in sorted({name for names in found for name in names if name})]


async def _grep(git: Git, patterns: str, *options: str) -> list[bytes]:
    listing = ("--files-with-matches", "-z", "--full-name", "--no-color", "--no-textconv", "--extended-regexp")
    try:
        output = await git.run("grep", *listing, *options, "-f", "-", "--", ".", stdin=patterns.encode())
    except GitError as error:
        if error.details.get("exit_code") == 1:  # nothing matched
            return []
        raise
    return output.split(b"\0")
