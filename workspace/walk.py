"""The files in a folder, as git would list them."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conf.text import decode
from workspace.reach import repository_of

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_Rules = tuple[tuple[int, str], ...]  # the text of each ignore file, after the length of its folder's prefix

# Never a project's own text, even where no .gitignore says so.
_MACHINERY = frozenset(
    {".git", ".hg", ".svn", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox"}
)


def walk(folder: Path) -> Iterator[Path]:
    """Files under a resolved folder in a stable order, without the ignored ones. Links are listed, never entered.

    An unreadable folder is listed as itself, so that reading it reports the cause.
    """
    top = repository_of(folder) or folder
    rules = _rules_above(folder, top)
    if folder != top and _ignored(rules, f"{folder}/"):
        rules = ()  # naming an ignored folder asks for it
    pending = [(folder, rules)]
    while pending:
        current, rules = pending.pop()
        try:
            with os.scandir(current) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            yield current
            continue
        names = {entry.name for entry in entries}
        if "pyvenv.cfg" in names and current != folder:
            continue
        if ".gitignore" in names:
            rules = _with_rules(rules, current, current / ".gitignore")
        folders = []
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name in _MACHINERY or _ignored(rules, entry.path + "/" * is_folder):
                continue
            if is_folder:
                folders.append((current / entry.name, rules))
            else:
                yield current / entry.name
        pending += reversed(folders)


def is_ignored(file: Path, top: Path) -> bool:
    """Whether a walk of `top` would pass over this resolved file."""
    rules = _rules_above(file, top)
    folders = [folder for folder in file.parents if folder.is_relative_to(top) and folder != top]
    return _ignored(rules, str(file)) or any(f.name in _MACHINERY or _ignored(rules, f"{f}/") for f in folders)


def _rules_above(path: Path, top: Path) -> _Rules:
    rules = _with_rules((), top, top / ".git" / "info" / "exclude")
    for parent in reversed(path.parents):
        if parent.is_relative_to(top):
            rules = _with_rules(rules, parent, parent / ".gitignore")
    return rules


def _with_rules(rules: _Rules, folder: Path, file: Path) -> _Rules:
    try:
        text = decode(file.read_bytes()) if file.is_file() else None
    except OSError:
        return rules
    return (*rules, (len(str(folder / "x")) - 1, text)) if text else rules


def _ignored(rules: _Rules, path: str) -> bool:
    for prefix, text in reversed(rules):
        verdict = _verdict(text, path[prefix:]) if path[prefix:] else None
        if verdict is not None:
            return verdict
    return False


@lru_cache(maxsize=100_000)
def _verdict(text: str, path: str) -> bool | None:
    """Remembered, because every search walks its project again, and matching patterns is most of a walk."""
    return _parsed(text).check_file(path).include


@lru_cache(maxsize=256)
def _parsed(text: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in text.split("\n"):
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except ValueError:
            continue  # git passes over a malformed pattern too
    return GitIgnoreSpec(patterns)
