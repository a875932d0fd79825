"""What has changed in a repository and in those inside it, as excerpts under the rules for any file."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from conf import limits
from foundation.decoding import decode
from foundation.errors import ConferError, InputError
from foundation.text import first_of, well_formed
from workspace.context import Context, combine
from workspace.diffs.excerpts import renames_report, sendable_text, without_outputs
from workspace.diffs.parser import FileDiff
from workspace.excerpt import DIFF_SUFFIX, Cause, Excerpt, Omission
from workspace.file_access import Denial, FileAccess, repository_of
from workspace.git.blobs import read_blobs, with_hunks
from workspace.git.command import Git
from workspace.git.filters import encrypts, filters_of
from workspace.git.ignore import WorkTree
from workspace.git.messages import read_messages
from workspace.git.patches import Patches, read_patches
from workspace.git.sides import Base, ChangeScope, Revision, find_sides
from workspace.git.tree import Tree
from workspace.notebooks import outputs_omission
from workspace.project_file import NAME
from workspace.reading import UnreadableError, is_own_output, read_bytes, read_text, refuse_lock_file, text_on_disk
from workspace.roles import FileRole, family_of, role_of
from workspace.screening.at_base import BaseScreening
from workspace.screening.scope import ReviewScope
from workspace.screening.screen import RENAMED, Candidate, Skip

INSTALLED = ("node_modules", "__pycache__", ".venv")


@dataclass(frozen=True)
class Change:
    """A git change as material for a model, with what its author should be told about it."""

    context: Context
    warnings: Sequence[str] = ()
    revision: Revision = field(default_factory=Revision)  # of the first repository, if there are several
    messages: Sequence[str] = ()  # of its commits, not yet masked
    background: Context = field(default_factory=Context)  # about the change, but not itself to be reviewed


async def read_change(
    folder: Path,
    scope: ChangeScope,
    access: FileAccess,
    environment: Mapping[str, str],
    review: ReviewScope | None = None,
) -> Change:
    """Read the change in `folder`, which is in a repository or holds some. For a review, it is also screened."""
    reader = _Reader(access, environment, review)
    if await asyncio.to_thread(repository_of, folder):
        await reader.read(folder, scope)
        return reader.change()
    found = await asyncio.to_thread(lambda: list(_repositories_under(folder, scope.depth)))
    if not found:
        raise InputError(f"{folder} is not a git repository and holds none. Give the repository's folder as `path`.")
    failures = [await reader.read_nested(repository, scope) for repository in found]
    if failures[0] and all(failures):
        raise failures[0]
    return reader.change()


def _repositories_under(folder: Path, depth: int) -> Iterator[Path]:
    with suppress(OSError):
        for child in sorted(folder.iterdir()) if depth else ():
            if child.is_dir() and not child.is_symlink() and child.name not in INSTALLED and child.name[0] != ".":
                yield from [child] if os.path.lexists(child / ".git") else _repositories_under(child, depth - 1)


@dataclass(frozen=True)
class _Repository:
    """All that git had to say about one repository's change."""

    top: Path
    patches: Patches
    untracked: list[str]
    encrypted: set[str]
    blobs: Mapping[str, bytes]  # the sides of the diffs that git calls binary
    screening: BaseScreening | None  # for a review

    def names_of(self, name: str) -> list[str]:
        """A file's name, and those that it had before."""
        return [name, *(old for diff in self.patches.diffs.get(name, ()) for old in diff.old_paths)]


@dataclass
class _Reader:
    access: FileAccess
    environment: Mapping[str, str]
    review: ReviewScope | None
    parts: list[Context] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    size: int = 0
    count: int = 0  # of the files that were not passed over
    revision: Revision | None = None
    bases: list[Base] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    skipped: dict[Path, Skip] = field(default_factory=dict)
    renamed: list[FileDiff] = field(default_factory=list)
    matched: set[str] = field(default_factory=set)  # the paths that narrow the review and are known to git

    def change(self) -> Change:
        """All that was read. Raises InputError if it was narrowed to a path that does not exist."""
        if self.review:
            matched = self.matched | self.review.matched_by(self.review.rewritten)
            self.review.require_matched(matched, "the change, or among the files that git knows")
        revision = (self.revision or Revision())._replace(rules_from=tuple(self.bases))
        background = renames_report(self.renamed, self.access)
        return Change(combine(self.parts), self.warnings, revision, self.messages, background)

    async def read(self, folder: Path, scope: ChangeScope) -> None:
        git = await Git.open(folder, self.access, self.environment)
        sides = await find_sides(git, scope)
        self.revision = self.revision or Revision(sides.old, sides.head)
        if scope.compare_to:
            self.bases.append(Base(folder, sides.old))
        excluded = (f"--exclude={name}/" for name in INSTALLED)
        patches, tracked, others = await asyncio.gather(
            read_patches(git, scope, sides),
            git.names("ls-files", "-z", "--full-name", "--stage"),
            git.names("ls-files", "-z", "--full-name", "--others", "--exclude-standard", *excluded),
        )
        untracked = [name for name in others if not name.endswith("/")] if scope.untracked and not sides.new else []
        filters = await filters_of(git, [*patches.diffs, *untracked])
        encrypted = {name for name, filter_name in filters.items() if encrypts(filter_name)}
        blobs = await read_blobs(git, self._blobs_needed(git.top, patches))
        screening = None
        if self.review:
            base, messages = await asyncio.gather(Tree.read(git, sides.old), read_messages(git, sides))
            self.messages += messages
            known = chain(patches.diffs, base.entries, (entry.partition("\t")[2] for entry in tracked), others)
            self.matched |= await asyncio.to_thread(self.review.matched_by, (git.top / name for name in known))
            screening = await BaseScreening.read(
                base, patches.diffs, untracked, self.access, is_compared=bool(scope.compare_to)
            )
            self.warnings += filter(None, [screening.warning])
        await asyncio.to_thread(self._add_all, _Repository(git.top, patches, untracked, encrypted, blobs, screening))
        self.warnings += filter(None, [sides.warning])
        submodules = [entry.partition("\t")[2] for entry in tracked if entry.startswith("160000 ")]
        for name in dict.fromkeys([*submodules, *(name for name in others if name.endswith("/"))]):
            old, new = patches.diffs[name][0].submodule_commits if name in patches.diffs else (None, None)
            if sides.new and not (old and new):  # a range takes in only the submodules that it moves
                continue
            inner = git.top / name
            if inner in self.skipped:
                continue
            depth = scope.depth - (len(inner.parts) - len(folder.parts))
            is_repository = os.path.realpath(inner) == str(inner) and os.path.lexists(inner / ".git")
            if depth >= 0 and is_repository and not WorkTree(git.top, self.environment).is_own_worktree(inner):
                await self.read_nested(
                    inner, replace(scope, compare_to=f"{old}..{new}" if sides.new else old, depth=depth)
                )

    async def read_nested(self, folder: Path, scope: ChangeScope) -> ConferError | None:
        """Read one repository among several. Its failure is an omission, and is returned."""
        try:
            await self.read(folder, scope)
        except ConferError as error:
            self._omit(Omission(well_formed(str(folder)), str(error)))
            return error
        return None

    def _blobs_needed(self, top: Path, patches: Patches) -> Iterator[str]:
        for name, diffs in patches.diffs.items():
            for diff in diffs:
                if diff.binary and not self.access.denial_reason(top / name):
                    yield from filter(None, diff.object_ids)

    def _add_all(self, repository: _Repository) -> None:
        top = repository.top
        patches = repository.patches
        for name in dict.fromkeys([*patches.diffs, *repository.untracked]):
            path = top / name
            is_output = name not in patches.stale and is_own_output(path)
            try:
                if self._is_in_scope(repository, name) and not is_output:
                    self._add_file(repository, name)
            except UnreadableError as error:
                self._omit(_without_excuse(error, name, repository).omission(str(path)))
        for name in (name for name in patches.undecided if self._is_in_scope(repository, name)):
            reason = "touched, and only its git filter can tell whether it changed; run `git status`, or stage it"
            cause = Cause.UNAVAILABLE if family_of(name) else Cause.NOT_SOURCE
            self._omit(Omission(well_formed(str(top / name)), reason, cause))
        partly = [well_formed(str(top / name)) for name in patches.partly_staged if self._is_in_scope(repository, name)]
        if partly:
            self.warnings.append(f"What is staged differs from what is on disk, so stage again: {first_of(partly)}.")

    def _is_in_scope(self, repository: _Repository, name: str) -> bool:
        return not self.review or self.review.includes(*(repository.top / each for each in repository.names_of(name)))

    def _add_file(self, repository: _Repository, name: str) -> None:
        """Add one file's change, or name it if it needs no review. Raises UnreadableError."""
        path = repository.top / name
        diffs = repository.patches.diffs.get(name)
        if name in repository.encrypted:
            raise self._encrypted(repository, name)
        for each in repository.names_of(name) if diffs else ():
            if denial := self.access.denial_reason(repository.top / each):
                raise UnreadableError.denied(denial)
        if not self.review:
            refuse_lock_file(name)
        is_full = self.size > limits.CALL_FILE_BYTES or self.count >= limits.FOLDER_FILES
        skip = self._skip(repository, name, may_read=not is_full)
        if skip:
            self.skipped[path] = skip
            self.renamed += diffs if diffs and skip is RENAMED else ()
            raise UnreadableError(skip.reason, skip.cause)
        if is_full:
            raise UnreadableError("the change is too large for one call")
        self.count += 1
        if diffs:
            self._add_diffs(repository, name)
        else:
            self._add_whole(path)

    def _encrypted(self, repository: _Repository, name: str) -> UnreadableError:
        """Why a file with an encrypting filter is not sent. A filter that the change itself sets is no excuse."""
        screening = repository.screening
        at_base = screening.screen.attributes.get(name) if screening else None
        if screening and family_of(name) and not (at_base and encrypts(at_base.filter_name)):
            return UnreadableError("source code that the change itself marks as encrypted")
        return UnreadableError.denied(Denial.CREDENTIAL)

    def _skip(self, repository: _Repository, name: str, *, may_read: bool) -> Skip | None:
        screening = repository.screening
        path = repository.top / name
        if not (screening and self.review) or path in self.review.named or self.access.denial_reason(path):
            return None
        if any(diff.unmerged for diff in repository.patches.diffs.get(name, ())):
            return None
        if name in screening.candidates:
            return screening.screen.skip(screening.candidates[name])
        text = text_on_disk(path, self.access) if may_read else ""
        return screening.screen.skip(Candidate(name, None, added=text.split("\n")))

    def _add_diffs(self, repository: _Repository, name: str) -> None:
        path = repository.top / name
        diffs = repository.patches.diffs[name]
        if any(diff.unmerged for diff in diffs):
            raise UnreadableError("unresolved merge conflict")
        is_file = os.path.realpath(path) == str(path) and os.path.isfile(path)  # noqa: PTH113 - never raises
        on_disk = is_file and name not in repository.patches.stale
        if diffs[-1].binary and on_disk and b"\0" in read_bytes(path, self.access, limits.FILE_BYTES):
            self._add_whole(path)  # git takes UTF-16 text for binary
            return
        diffs = [self._as_text(diff, repository, on_disk=on_disk) if diff.binary else diff for diff in diffs]
        if self.review:
            diffs, lacks_outputs = without_outputs(diffs, path, self.access)
            if lacks_outputs:
                self._omit(outputs_omission(well_formed(str(path))))
        parts = [sendable_text(diff, path, self.access) for diff in diffs]
        text = "".join(part for part, _ in parts)
        shown = well_formed(str(path))
        excerpt = Excerpt(shown + DIFF_SUFFIX, text, start=0, origin="diff")
        lines = diffs[-1].changed if on_disk else []  # they count only if the disk has them
        guessed_encoding = next(filter(None, (diff.guessed_encoding for diff in diffs)), None)
        self._add(Context.of(excerpt, sum(count for _, count in parts), guessed_encoding), lines)

    def _as_text(self, diff: FileDiff, repository: _Repository, *, on_disk: bool) -> FileDiff:
        """A diff that git calls binary, with its lines. Content decides: an attribute must not hide source."""
        path = repository.top / diff.path
        old, new = (repository.blobs.get(object_id) if object_id else b"" for object_id in diff.object_ids)
        if new is None and on_disk:
            new = read_bytes(path, self.access, limits.FILE_BYTES)
        if new is None or (old is None and not new):
            if role_of(diff.path) is FileRole.NOISE:
                raise UnreadableError.binary(path)
            raise UnreadableError(f"larger than {limits.FILE_BYTES // limits.MIB} MiB, or missing from this clone")
        before = decode(old or b"")
        after = decode(new)
        if after is None or (before is None and not new):
            raise UnreadableError.binary(path, new or old or b"")
        before = before or replace(after, text="")
        diff = replace(diff, guessed_encoding=after.guessed_encoding or before.guessed_encoding)
        return with_hunks(diff, before.text, after.text)

    def _add_whole(self, path: Path) -> None:
        if path.is_symlink():
            raise UnreadableError("symbolic link", Cause.NOT_SOURCE)
        read = read_text(path, self.access, strips_outputs=bool(self.review))
        if read.lacks_outputs:
            self._omit(outputs_omission(well_formed(str(path))))
        if not (read.text or family_of(path.name)):  # such as the file that `| tee` has just made for this review
            raise UnreadableError("empty file", Cause.NOT_SOURCE)
        excerpt = Excerpt(well_formed(str(path)), read.text, origin="diff", reason="part of the change")
        self._add(Context.of(excerpt, read.secrets, read.guessed_encoding), [(1, excerpt.end)])

    def _add(self, file: Context, lines: list[tuple[int, int]]) -> None:
        [excerpt] = file.excerpts
        self.parts.append(replace(file, changed={excerpt.file: lines} if lines else {}))
        self.size += len(excerpt.text)

    def _omit(self, omission: Omission) -> None:
        self.parts.append(Context.without(omission))


def _without_excuse(error: UnreadableError, name: str, repository: _Repository) -> UnreadableError:
    """Make it a gap in a review if the change adds a program under a credential file's name, such as `.aws/run.sh`."""
    screen = repository.screening.screen if repository.screening else None
    if error.cause is not Cause.CREDENTIAL or not (screen and family_of(name)):
        return error
    if screen.existed(name) or screen.is_excluded(name):
        return error
    return UnreadableError(f"new source code that counts as a credential file; move it, or exclude it in {NAME}")
