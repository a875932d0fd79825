"""A project's files. Git alone says which are ignored, and each nested repository answers for itself. This blocks."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from foundation.text import well_formed
from workspace.excerpt import Omission
from workspace.file_access import FileAccess, is_home_or_drive, repository_of
from workspace.git.command import GitError
from workspace.git.ignore import WorkTree, is_repository

# Never a project's own text, even where no .gitignore says so.
_MACHINERY = frozenset(
    {".git", ".hg", ".svn", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox"}
)


@dataclass
class FolderListing:
    """The files that a walk found, and the folders that it could not list."""

    folder: Path
    names: list[str] = field(default_factory=list)  # relative to the folder, with forward slashes
    unlisted: list[Omission] = field(default_factory=list)  # folders whose files are unknown, each with the cause

    @cached_property
    def files(self) -> list[Path]:
        """The files' paths. Making them costs more than the walk, so `names` is the better list of a large project."""
        return [self.folder / name for name in self.names]

    def add(self, files: Iterable[Path]) -> None:
        self.names += [file.relative_to(self.folder).as_posix() for file in sorted(files)]


@dataclass
class _Node:
    """One folder of what git listed."""

    names: set[str] = field(default_factory=set)
    folders: dict[str, "_Node"] = field(default_factory=dict)

    @classmethod
    def of(cls, paths: Iterable[str]) -> "_Node":
        by_folder = defaultdict(set)
        for path in paths:
            folder, _, name = path.rpartition("/")
            by_folder[folder].add(name)
        top = cls()
        for folder, names in by_folder.items():
            top.at(folder.split("/") if folder else ()).names = names
        return top

    def at(self, parts: Iterable[str]) -> "_Node":
        node = self
        for part in parts:
            if part not in node.folders:
                node.folders[part] = _Node()
            node = node.folders[part]
        return node


class _Contents(NamedTuple):
    """Names in one folder."""

    files: list[str]
    folders: list[str]
    special: list[str]  # pipes and the like, which git never lists, but which a reply names as left out


def walk(folder: Path, access: FileAccess, *, deep: bool = True, use_index: bool = True) -> FolderListing:
    """Files under a resolved folder in a stable order, without the ignored ones. Links are listed, never entered.

    Naming an ignored folder asks for it. Without `deep`, subfolders are left out. Without `use_index`, no file
    counts as tracked.
    """
    listing = FolderListing(folder)
    try:
        if _is_empty(folder):
            return listing
        tree = replace(_tree_for(folder, access), use_index=use_index)
        if deep:
            _list_tree(tree, folder, listing)
        else:
            files = [file for file in folder.iterdir() if not _is_folder(file)]
            listing.add(set(files) - _ignored_in(tree, files))
    except GitError as error:
        listing.unlisted.append(_omission(folder, str(error)))
    except OSError as error:
        listing.unlisted.append(_omission(folder, (error.strerror or "unreadable").lower()))
    return listing


def ignored_among(paths: Iterable[Path], project: Path, access: FileAccess) -> set[Path]:
    """The files and folders that a walk of `project` would pass over, existing or not. Raises GitError."""
    # Git refuses to look beyond a link, so each is asked about where it really lies.
    real_folder = cache(lambda folder: Path(os.path.realpath(folder)))
    places = {path: real_folder(path.parent) / path.name for path in paths}
    inside = [place for place in places.values() if project in place.parents]
    if not inside or _is_empty(project):
        return set()
    ignored = _ignored_in(_tree_for(project, access), inside)
    return {path for path, place in places.items() if place in ignored}


def _tree_for(folder: Path, access: FileAccess) -> WorkTree:
    """The tree whose rules hold in a folder. One that is itself ignored keeps only its own rules and the user's."""
    tree = WorkTree(_top_of(folder, access), access.environment)
    is_ignored = folder != tree.top and _ignored_in(tree, [folder])
    return WorkTree(folder, access.environment) if is_ignored else tree


def _top_of(folder: Path, access: FileAccess) -> Path:
    """Where the ignore rules for a folder begin: its repository, or else the outermost folder that has any."""
    repository = repository_of(folder)
    while repository and not is_repository(repository):
        repository = repository_of(repository.parent)
    if repository:
        return repository
    top = folder
    for above in folder.parents:
        if is_home_or_drive(above) or access.denial_reason(above):
            break
        if os.path.lexists(above / ".gitignore"):
            top = above
    return top


def _ignored_in(tree: WorkTree, paths: Iterable[Path]) -> set[Path]:
    """The ignored paths, by one question to this tree and one to each nested repository that holds some."""

    @cache
    def nested_repository(folder: Path) -> Path | None:
        if folder == tree.top:
            return None
        return nested_repository(folder.parent) or (folder if is_repository(folder) else None)

    ignored = set()
    by_subject = defaultdict(list)  # what this tree is asked about: the path, or the nested repository around it
    for path in paths:
        if _MACHINERY.isdisjoint(path.relative_to(tree.top).parts):
            by_subject[nested_repository(path) or path].append(path)
        else:
            ignored.add(path)
    names = {subject: subject.relative_to(tree.top).as_posix() for subject in by_subject}
    matched = tree.ignored(names.values())
    for subject, held in by_subject.items():
        is_nested = nested_repository(subject) is not None
        if names[subject] in matched or (is_nested and tree.is_own_worktree(subject)):
            ignored.update(held)
        elif is_nested:
            ignored |= _ignored_in(WorkTree(subject, tree.environment), [path for path in held if path != subject])
    return ignored


def _list_tree(tree: WorkTree, folder: Path, listing: FolderListing) -> None:
    """Add what git keeps under a folder and what is really there: a folder's own files, then its subfolders."""
    names, closed = tree.kept(folder.relative_to(tree.top).as_posix(), _MACHINERY)
    listing.unlisted += [_omission(tree.top / name, "a folder that cannot be entered") for name in closed]
    start = "".join(f"{part}/" for part in folder.relative_to(listing.folder).parts)
    pending = [(start, _Node.of(names).at(folder.relative_to(tree.top).parts))]
    unseen = []
    while pending:
        prefix, node = pending.pop()
        current = f"{listing.folder}/{prefix}"
        entries = _entries(current)
        if prefix != start and (".git" in entries or not entries) and is_repository(current):
            _list_nested(tree, listing.folder / prefix, listing)
        elif prefix == start or "pyvenv.cfg" not in entries:
            contents = _contents(current, entries, node)
            listing.names += [prefix + name for name in contents.files]
            unseen += [Path(current, name) for name in contents.special]
            pending += [(f"{prefix}{name}/", node.at([name])) for name in reversed(contents.folders)]
    listing.add(set(unseen) - _ignored_in(tree, unseen))


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as scanned:
            return {entry.name: entry for entry in scanned}
    except OSError:
        return {}  # git has reported it


def _contents(folder: str, entries: dict[str, os.DirEntry[str]], node: _Node) -> _Contents:
    """Sort git's names by what they are on the disk, where a tracked file may be gone and a folder may be a link."""
    contents = _Contents([], [], [])
    listed = node.names | node.folders.keys()
    for name in sorted(listed - _MACHINERY):
        entry = entries.get(name)
        # On some systems git spells a name with another case, or other accents, than the disk does.
        if entry.is_dir(follow_symlinks=False) if entry else _is_folder(Path(folder, name)):
            contents.folders.append(name)
        elif name in node.names and (entry or os.path.lexists(folder + name)):
            contents.files.append(name)
    for entry in (entries[name] for name in entries.keys() - listed):
        if not (entry.is_symlink() or entry.is_file() or entry.is_dir()):
            contents.special.append(entry.name)
    return contents


def _list_nested(outer: WorkTree, repository: Path, listing: FolderListing) -> None:
    try:
        if not outer.is_own_worktree(repository):
            _list_tree(WorkTree(repository, outer.environment), repository, listing)
    except GitError as error:
        listing.unlisted.append(_omission(repository, str(error)))


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)  # noqa: PTH112, PTH114 - never raises


def _is_empty(folder: Path) -> bool:
    """Whether a folder is empty. Inline code is checked in such a folder, which must not need git."""
    return next(os.walk(folder), None) == (str(folder), [], [])


def _omission(folder: Path, cause: str) -> Omission:
    return Omission(well_formed(str(folder)), well_formed(cause))
