"""A project's past as material for a model, under the rules that hold for its files on the disk."""

import asyncio
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from foundation.decoding import decode
from foundation.redaction import MASK, redact
from foundation.text import counted, well_formed
from workspace.context import Context, combine
from workspace.diffs.masking import mask_diff, mask_text
from workspace.diffs.parser import FileDiff
from workspace.excerpt import Cause, Excerpt, Omission
from workspace.file_access import Denial, FileAccess
from workspace.git.blobs import read_blobs, with_hunks
from workspace.git.commits import Commit, Commits, FileChange, Lines, short_id
from workspace.git.lineage import OUTSIDE, Lineage
from workspace.git.patches import diffs_by_name
from workspace.line_tracker import LineTracker
from workspace.notebooks import is_notebook, source_diff
from workspace.reading import FileText, UnreadableError, is_private_key, masked_text, read_text, refuse_lock_file

MOST_COMMITS = 30
_MOST_FILES = 40  # of one commit
_WITH_BODIES = 5  # in a log, only the newest commits have more than their subject
_BODY_CHARS = 400
_MESSAGE_CHARS = 2000


class Past:
    """Answers questions about history. Its methods raise UnreadableError or GitError.

    `access` is confined to the project, at its `base`. Commits are ids from `Commits`, and names come from `name_of`.
    """

    def __init__(self, commits: Commits, access: FileAccess, *, is_blind: bool, strips_outputs: bool) -> None:
        self.commits = commits
        self._access = access
        self._is_blind = is_blind  # commit messages are claims, and are withheld
        self._strips_outputs = strips_outputs
        self._top = commits.git.top
        self._lineage = Lineage(commits, access)

    def name_of(self, path: str) -> str:
        """Git's name for a path in the project, which need not exist. The top of the work tree is "."."""
        place = Path(os.path.normpath(self._access.locate(path)))
        if not place.is_relative_to(self._access.base):
            raise UnreadableError(OUTSIDE)
        return place.relative_to(self._top).as_posix()

    async def file(self, commit: str, name: str, lines: Lines | None) -> Context:
        """A file, or some of its lines, as a commit holds it."""
        read = await self._read(commit, name)
        part = _part(Excerpt(name, read.text), lines)
        text = "\n".join(f"{number}| {line}" for number, line in enumerate(part.lines, part.start))
        return _material(self._title(name, f"at {short_id(commit)}", lines and (part.start, part.end)), text, read)

    async def log(self, name: str, lines: Lines | None, tip: str = "", since: str = "") -> Context:
        """The latest commits that changed a file, a folder or some lines."""
        commits = await self.commits_of(name, [lines] if lines else [], tip, since)
        if not commits:
            raise UnreadableError("no commit has changed it", Cause.NOT_FOUND)
        span = f" since {short_id(since)}" if since else ""
        return self.listing(self._title(name, f"log{span} up to {short_id(tip or self.commits.head)}", lines), commits)

    async def commits_of(self, name: str, lines: Sequence[Lines], tip: str = "", since: str = "") -> list[Commit]:
        """Like `log`, but unmasked, and one longer than a listing. Without `tip`, the lines are the disk's."""
        commit = tip or self.commits.head
        if lines:
            file = Excerpt(name, (await self._read(commit, name)).text)
            parts = [await self._committed_part(file, each, is_of_disk=not tip) for each in lines]
            ranges = [(part.start, part.end) for part in parts]
            return await self.commits.log_of_lines(commit, name, ranges, MOST_COMMITS + 1, since)
        names = [name]
        if not await self._is_folder(name):
            await self._require_open(name)
            names = await self._lineage.earlier_names(name)
        return await self.commits.log(commit, names, MOST_COMMITS + 1, since)

    async def blame(self, name: str, lines: Lines | None, tip: str = "") -> Context:
        """A file's committed lines, each run of them under the commit that last changed it."""
        commit = tip or self.commits.head
        read = await self._read(commit, name)
        file = Excerpt(name, read.text)
        part = await self._committed_part(file, lines, is_of_disk=not tip) if lines else file
        blamed = await self.commits.blame(commit, name, (part.start, part.end))
        described = await self.commits.describe(list(dict.fromkeys(blamed.values())))
        headings = {each.id: self._describe(each, 0)[0] for each in described}
        rows = []
        for number, line in enumerate(part.lines, part.start):
            if number in blamed and blamed[number] != blamed.get(number - 1):
                rows.append(headings.pop(blamed[number], short_id(blamed[number])))  # in full only the first time
            rows.append(f"{number}| {line}")
        title = self._title(name, f"blame at {short_id(commit)}", lines and (part.start, part.end))
        return _material(title, "\n".join(rows), read)

    async def commit(self, commit: str, name: str) -> Context:
        """A commit's message, and its diff of a file or folder."""
        diffs = await self.diff_of(commit, name)
        [described] = await self.commits.describe([commit])
        text, secrets = self._describe(described, _MESSAGE_CHARS)
        return Context.of(Excerpt(f"commit {short_id(commit)}", text, start=0, origin="history"), secrets) + diffs

    async def diff_of(self, commit: str, name: str, *, follows: bool = False) -> Context:
        """What one commit changed in a file or folder."""
        if commit in self.commits.cut_off:
            raise UnreadableError("this clone is shallow, and lacks the commit before it")
        sides = await self.commits.sides_of(commit)
        return await self.diffs(sides, name, f"diff of {short_id(commit)}", follows=follows)

    async def diffs(self, sides: Sequence[str], name: str, title: str, *, follows: bool = False) -> Context:
        """What differs between two sides in a file or folder. `follows` also takes the file under its earlier names."""
        if not await self._is_folder(name):
            await self._require_open(name)
        wanted = await self._lineage.earlier_names(name) if follows else [name]
        changes = [each for each in await self.commits.changes(*sides) if _touches(each, wanted)]
        if not changes:
            raise UnreadableError("nothing changed there", Cause.NOT_FOUND)
        barred = await self._lineage.barred({n for each in changes[:_MOST_FILES] for n in (each.old_name, each.name)})
        shown = []
        withheld = Counter[tuple[str, Cause]]()  # only counted, since even a name in an ignored folder stays home
        for change in changes[:_MOST_FILES]:
            if error := barred.get(change.name) or barred.get(change.old_name):
                withheld[str(error), error.cause] += 1
            else:
                shown.append(change)
        withheld["too many files at once; name one", Cause.UNAVAILABLE] = max(0, len(changes) - _MOST_FILES)
        omitted = (Omission(f"{counted(count, 'file')} in the {title}", *why) for why, count in (+withheld).items())
        return await self._patches(sides, shown, title, named=name) + Context.without(*omitted)

    def listing(self, title: str, commits: Sequence[Commit]) -> Context:
        """Commits as a list, masked."""
        entries = [
            self._describe(each, _BODY_CHARS * (at < _WITH_BODIES)) for at, each in enumerate(commits[:MOST_COMMITS])
        ]
        texts = [text for text, _ in entries] + (["(and more)"] if len(commits) > MOST_COMMITS else [])
        return Context.of(Excerpt(title, "\n".join(texts), start=0, origin="history"), sum(n for _, n in entries))

    async def _patches(self, sides: Sequence[str], changes: Sequence[FileChange], title: str, named: str) -> Context:
        if not changes:
            return Context()
        git = self.commits.git
        names = [name for change in changes for name in (change.old_name, change.name)]
        output, blobs = await asyncio.gather(
            git.diff("diff-tree", "-r", "--no-commit-id", *sides, names=names),
            read_blobs(git, (blob for change in changes for blob in (change.old_blob, change.blob) if blob)),
        )

        def mask_all() -> Context:
            diffs = diffs_by_name(output)
            parts = []
            for change in changes:
                try:
                    if change.name != named:
                        refuse_lock_file(change.name)
                    text, secrets = self._masked_diffs(diffs.get(change.name, []), change, blobs)
                    excerpt = Excerpt(self._title(change.name, title), text, start=0, origin="history")
                    parts.append(Context.of(excerpt, secrets))
                except UnreadableError as error:
                    parts.append(Context.without(error.omission(self._title(change.name, title))))
            return combine(parts)

        return await asyncio.to_thread(mask_all)

    def _masked_diffs(
        self, diffs: Sequence[FileDiff], change: FileChange, blobs: Mapping[str, bytes]
    ) -> tuple[str, int]:
        """One file's diff, masked in the light of the whole file as it was then."""
        if not diffs or any(blob and blob not in blobs for blob in (change.old_blob, change.blob)):
            raise UnreadableError("a submodule, too large, or missing from this clone")
        old, new = (decode(blobs[blob] if blob else b"") for blob in (change.old_blob, change.blob))
        if old is None or new is None:
            raise UnreadableError("binary file", Cause.NOT_SOURCE)
        if is_private_key(old.text) or is_private_key(new.text):
            raise UnreadableError.denied(Denial.CREDENTIAL)
        diffs = [with_hunks(diff, old.text, new.text) if diff.binary else diff for diff in diffs]
        if self._strips_outputs and is_notebook(change.name):
            diffs = [source_diff(diff, new.text) for diff in diffs]
        masked = [mask_diff(diff, self._access.secrets, new.text) for diff in diffs]
        return well_formed("".join(each.diff.text for each in masked)), sum(each.secrets for each in masked)

    async def _require_open(self, name: str) -> None:
        if error := (await self._lineage.barred([name])).get(name):
            raise error

    async def _is_folder(self, name: str) -> bool:
        """Whether git tracks files under this name. Any other name is judged as a file's."""
        is_project = self._top / name == self._access.base
        rows = [] if is_project else await self.commits.git.names("ls-tree", "-d", "-z", self.commits.head, "--", name)
        return is_project or (bool(rows) and not self._access.denial_reason(self._top / name))

    async def _read(self, commit: str, name: str) -> FileText:
        if await self._is_folder(name):
            raise UnreadableError("a folder; name a file")
        await self._require_open(name)
        blob = await self.commits.blob_of(commit, name)
        if blob is None:
            raise UnreadableError(f"no such file in {short_id(commit)}", Cause.NOT_FOUND)
        content = (await read_blobs(self.commits.git, [blob])).get(blob)
        if content is None:
            raise UnreadableError("too large, or missing from this clone")
        path = self._top / name
        return await asyncio.to_thread(masked_text, content, path, self._access, strips_outputs=self._strips_outputs)

    async def _committed_part(self, file: Excerpt, lines: Lines, *, is_of_disk: bool) -> Excerpt:
        """Some lines of a committed file. If they are numbered as on the disk, edits may have moved them."""
        if is_of_disk and self.commits.head == self.commits.checked_out:
            with suppress(UnreadableError):
                on_disk = Excerpt(
                    file.path, (await asyncio.to_thread(read_text, self._top / file.path, self._access)).text
                )
                return LineTracker(file).present_form(_part(on_disk, lines))
        return _part(file, lines)

    def _describe(self, commit: Commit, body_chars: int) -> tuple[str, int]:
        """A commit's id, date, author and subject, then the start of its body; and how many secrets were masked."""
        message, secrets = ("", 0) if self._is_blind else mask_text(commit.message, self._access.secrets)
        subject, _, body = message.partition("\n")
        author = redact(commit.author, self._access.secrets)[0]
        heading = f"{short_id(commit.id)} {commit.date} {author}: {subject[:200]}".rstrip(": ")
        if commit.id in self.commits.cut_off:
            heading += " (or an earlier commit: this shallow clone has none)"
        body = " ".join(body.split()) if body_chars else ""
        text = f"{heading}\n    {body[:body_chars]}{'…' * (len(body) > body_chars)}" if body else heading
        return well_formed(text), secrets

    def _title(self, name: str, what: str, lines: Lines | None = None) -> str:
        ranged = f":{lines[0]}-{lines[1]}" if lines else ""
        return well_formed(f"{self._top / name}{ranged} ({what})" if self._top / name != self._access.base else what)


def _material(title: str, text: str, source: FileText) -> Context:
    """Text that shows some lines of a file. Only the secrets that lay in those lines are counted."""
    return Context.of(Excerpt(title, text, start=0, origin="history"), min(source.secrets, text.count(MASK)))


def _part(file: Excerpt, lines: Lines | None) -> Excerpt:
    if lines and (lines[0] > file.end or lines[1] < 1):
        raise UnreadableError(f"no such lines: the file has {file.end}")
    return file.part(*lines) if lines else file


def _touches(change: FileChange, names: Sequence[str]) -> bool:
    return any(Path(own).is_relative_to(name) for own in (change.old_name, change.name) for name in names)
