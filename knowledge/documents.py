"""A project's design documents, kept current by one `stat` for each file and folder, and one question to git."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath
from typing import Self

from conf import limits
from foundation.text import well_formed
from knowledge.passages import Passage, split
from knowledge.relevance import RuleIndex
from knowledge.sifting import is_general_page, rules_among
from workspace.context import Context
from workspace.excerpt import Omission
from workspace.file_access import FileAccess
from workspace.files import WILDCARD
from workspace.git.command import GitError
from workspace.project_file import NAME, ProjectFile, read_project_file
from workspace.reading import FileText, UnreadableError, read_text
from workspace.walk import ignored_among, walk

AGENT_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_DEFAULT_GLOBS = (
    *AGENT_FILES,
    *("ARCHITECTURE*", "DESIGN*", "CONTRIBUTING*", "CONVENTIONS*", "CODING_*", "API_CONTRACT*", "STYLE*GUIDE*"),
    *(".github/CONTRIBUTING.md", ".github/copilot-instructions.md", ".claude/CLAUDE.md", ".cursor/rules"),
    *("docs", "doc", "adr", "adrs", "decisions", "architecture"),
    *("!**/changelog*", "!**/changes.*", "!**/release?notes*", "!**/releases", "!**/announce", "!**/requirements*.txt"),
    "!**/code?of?conduct*",
)
_PROSE = frozenset({".md", ".markdown", ".mdx", ".mdc", ".rst", ".adoc", ".txt"})
_WITHDRAWN = re.compile(
    r"^[ \t#*_>-]*status[\s:*_\"'=-]{1,40}(?:superseded|deprecated|rejected|withdrawn)", re.I | re.M
)
MOST_DOCUMENTS = 1000
_BYTES = 4 * limits.MIB
_WALKED = 50_000
_NESTED = 200
_RELIST_SECONDS = 60  # for what no stamp shows, such as a file in a folder that was deep and empty
_TICK_NS = 50_000_000
LEAVES_PROJECT = "a link that leaves the project's own files"


@dataclass(frozen=True)
class Document:
    """One file's passages, or why it has none."""

    stamp: object
    real: Path  # where a link leads
    passages: list[Passage] = field(default_factory=list)
    secrets: int = 0
    guessed_encoding: str | None = None
    fault: str = ""

    @classmethod
    def of(cls, stamp: object, real: Path, read: FileText) -> Self:
        """The document with this text. A decision that was withdrawn has no passages."""
        passages = [] if _WITHDRAWN.search(read.text[:1000]) else split(well_formed(str(real)), read.text)
        return cls(stamp, real, passages, read.secrets, read.guessed_encoding)


@dataclass(frozen=True)
class DesignRules:
    """The rules in a project's design documents, and the settings by which they were chosen."""

    settings: ProjectFile | None = None
    index: RuleIndex = field(default_factory=RuleIndex)
    context: Context = field(default_factory=Context)  # no excerpts: only what was omitted, masked or guessed

    @property
    def scope(self) -> str | None:
        """The scope of the team's knowledge that the project chose."""
        return self.settings.knowledge_scope if self.settings else None

    def is_on_general_page(self, passage: Passage, folder: Path) -> bool:
        """Whether its document may well describe the product, and so seldom states a rule."""
        if self.settings and self.settings.design_globs is not None:  # the project has said that they all count
            return False
        return is_general_page(_name_in(folder, passage.excerpt.path))


class ProjectDocuments:
    """One project's documents. They came with a clone, so no link may lead out of it and nothing ignored is read."""

    def __init__(self, folder: Path, access: FileAccess) -> None:
        self._folder = folder
        self._access = access
        self._lock = threading.Lock()
        self._settings = ProjectFile(folder / NAME)
        self._listed: list[str] = []
        self._left_out: list[Omission] = []
        self._watched: dict[str, object] = {}
        self._listed_at = float("-inf")
        self._documents: dict[str, Document] = {}
        self._shown: dict[str, Document] = {}
        self._design: DesignRules | None = None

    def design(self, *, afresh: bool = False) -> DesignRules:
        """The rules of the documents as they are now. Raises ConfigError for a bad `.confer.toml`. This blocks."""
        with self._lock:
            aged = time.monotonic() - self._listed_at > _RELIST_SECONDS
            known = {} if afresh else self._documents
            try:
                if afresh or aged or any(_stamp(path) != stamp for path, stamp in self._watched.items()):
                    self._relist()
                self._documents = {path: self._read(path, known.get(path)) for path in self._listed}
                shown = self._without_ignored(self._documents)
            except GitError as error:
                return replace(self._unlisted(error), settings=self._settings)
            if self._design is None or shown != self._shown:
                self._shown = shown
                self._design = assemble(shown, self._left_out, self._folder, self._settings)
            return replace(self._design, settings=self._settings)

    def instructions_for(self, files: Iterable[Path]) -> DesignRules:
        """The rules of AGENTS.md and the like in the folders above these files, nearest first. This blocks."""
        above = {folder for file in islice(files, _NESTED) for folder in file.parents}
        inside = [folder for folder in above if folder != self._folder and folder.is_relative_to(self._folder)]
        found = [folder / name for folder in sorted(inside, reverse=True) for name in AGENT_FILES]
        usable = [str(file) for file in found if os.path.lexists(file)]
        wanted = usable if self._settings.design_globs is None else []
        try:
            shown = self._without_ignored({path: self._read(path, None) for path in wanted})
        except GitError as error:
            return self._unlisted(error)
        return assemble(shown, [], self._folder, for_all_code=True)

    def _without_ignored(self, documents: dict[str, Document]) -> dict[str, Document]:
        """Drop the documents that git ignores.

        Git is asked on every call, since its rules also lie in places that no stamp watches.
        """
        paths = {*map(Path, documents), *(document.real for document in documents.values())}
        ignored = ignored_among(paths, self._folder, self._access)
        return {
            path: Document(each.stamp, each.real, fault=LEAVES_PROJECT) if each.real in ignored else each
            for path, each in documents.items()
            if Path(path) not in ignored
        }

    def _unlisted(self, error: GitError) -> DesignRules:
        return DesignRules(context=Context.without(Omission("the project's rules", well_formed(str(error)))))

    def _relist(self) -> None:
        """List the documents again, and note what to watch for changes."""
        self._listed_at = float("-inf")
        started = time.time_ns()
        earlier_globs = self._settings.design_globs
        self._settings = read_project_file(self._folder, self._access)
        globs = _DEFAULT_GLOBS if self._settings.design_globs is None else self._settings.design_globs
        folders = {self._folder}
        unlisted: list[Omission] = []
        files = list(dict.fromkeys(_matching(self._access, globs, folders, unlisted)))
        sizes = {path: os.path.getsize(path) if os.path.isfile(path) else 0 for path in map(str, files)}  # noqa: PTH113, PTH202
        self._listed, left_out = within_limits(sizes)
        left_out += [Omission("the project's rules", cause) for cause in dict.fromkeys(o.reason for o in unlisted)]
        if left_out != self._left_out or self._settings.design_globs != earlier_globs:
            self._left_out = left_out
            self._design = None
        ignore_files = filter(os.path.lexists, [folder / ".gitignore" for folder in folders])
        watched = [*folders, *ignore_files, self._folder / NAME, self._folder / ".git" / "info" / "exclude"]
        self._watched = {str(path): _stamp(str(path), started) for path in watched}
        if not unlisted:  # else the next call tries again
            self._listed_at = time.monotonic()

    def _read(self, path: str, known: Document | None) -> Document:
        stamp = _stamp(path)
        if known and known.stamp == stamp:
            return known
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self._folder):
            return Document(stamp, real, fault=LEAVES_PROJECT)
        try:
            return Document.of(stamp, real, read_text(Path(path), self._access))
        except UnreadableError as error:
            return Document(stamp, real, fault=str(error))


def within_limits(sizes: Mapping[str, int]) -> tuple[list[str], list[Omission]]:
    """Of documents with these sizes, those that are read, and an omission for the others."""
    fitting: list[str] = []
    left = []
    total = 0
    for position, (path, size) in enumerate(sizes.items()):
        if position < MOST_DOCUMENTS and size <= limits.MIB and total + size <= _BYTES:
            fitting.append(path)
            total += size
        else:
            left.append(path)
    reason = f"beyond the limits for design documents; narrow the globs in {NAME}"
    return fitting, [Omission(well_formed(left[0]) if len(left) == 1 else f"{len(left)} files", reason)] if left else []


def assemble(
    documents: dict[str, Document],
    left_out: list[Omission],
    folder: Path,
    settings: ProjectFile | None = None,
    *,
    for_all_code: bool = False,
) -> DesignRules:
    """Index the rules in these documents of a project, given by their paths. Documents that it names count whole."""
    passages = [passage for document in documents.values() for passage in document.passages]
    rules = passages
    if settings is None or settings.design_globs is None:
        rules = rules_among({_name_in(folder, path): document.passages for path, document in documents.items()})
    kept = {rule.id for rule in rules}
    background = _distinct(passage for passage in passages if passage.id not in kept)
    omitted = [Omission(well_formed(path), each.fault) for path, each in documents.items() if each.fault]
    by_path = {passage.excerpt.path: each for each in documents.values() for passage in each.passages}
    context = Context(
        omitted=omitted + left_out,
        redactions={path: each.secrets for path, each in by_path.items() if each.secrets},
        guessed_encodings={path: each.guessed_encoding for path, each in by_path.items() if each.guessed_encoding},
    )
    return DesignRules(settings, RuleIndex(_distinct(rules), background=background, for_all_code=for_all_code), context)


def _distinct(passages: Iterable[Passage]) -> list[Passage]:
    """The first passage with each text. CLAUDE.md is often a link to AGENTS.md, or a copy of it."""
    distinct: dict[str, Passage] = {}
    for passage in passages:
        distinct.setdefault(passage.content, passage)
    return list(distinct.values())


def _name_in(folder: Path, path: str) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def _stamp(path: str, read_at: int | None = None) -> object:
    """A value that is equal only while the file stays as it is.

    A file written within a clock tick may change again unnoticed, so its stamp equals no other.
    """
    try:
        status = os.stat(path)  # noqa: PTH116 - several times faster, on every call's path
    except OSError:
        return None
    if (read_at or time.time_ns()) - _TICK_NS < status.st_mtime_ns < time.time_ns() + _TICK_NS:
        return object()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _matching(access: FileAccess, globs: Iterable[str], folders: set[Path], unlisted: list[Omission]) -> Iterator[Path]:
    """The files that the globs name, from the project's top.

    Notes in `folders` where a new one could appear, and in `unlisted` where it could not look.
    """
    top = access.base
    globs = list(globs)
    is_document = _document_test(globs)
    starts = dict.fromkeys(_start(top, glob, os.path.isdir) for glob in globs if not glob.startswith("!"))
    ignored = ignored_among([start for start, _ in starts if os.path.lexists(start)], top, access)
    for start, deep in starts:
        folders.update(folder for folder in (start, *start.parents) if folder.is_relative_to(top))
        real = os.path.isdir(start) and os.path.realpath(start) == str(start)  # noqa: PTH112 - never raises
        if not real or start in ignored:
            continue
        listing = walk(start, access, deep=deep)
        unlisted += listing.unlisted
        files = listing.files[:_WALKED]
        if deep:
            folders.update(_folders_under(start, files))
        yield from (file for file in files if is_document(file.relative_to(top)))


def committed_matches(names: Sequence[str], globs: Sequence[str] | None) -> list[str]:
    """Those of a commit's files that the globs name, or the default ones. Names start at the project's top."""
    globs = _DEFAULT_GLOBS if globs is None else globs
    is_document = _document_test(globs)

    def is_folder(place: Path) -> bool:
        prefix = f"{place.as_posix()}/"
        return any(name.startswith(prefix) for name in names)

    found = []
    for start, deep in dict.fromkeys(_start(Path(), glob, is_folder) for glob in globs if not glob.startswith("!")):
        prefix = "".join(f"{part}/" for part in start.parts)
        below = (name for name in names if name.startswith(prefix) and (deep or "/" not in name[len(prefix) :]))
        found += [name for name in below if is_document(Path(name))]
    return list(dict.fromkeys(found))


def _document_test(globs: Sequence[str]) -> Callable[[Path], bool]:
    """A test of whether a file, named from the project's top, is prose that the globs match."""
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines(re.sub(r"^!?", r"\g<0>/", glob.lower()) for glob in globs)
    suffixes = _PROSE | {PurePosixPath(glob).suffix.lower() for glob in globs} - {""}

    def is_document(file: Path) -> bool:
        is_prose = file.suffix.lower() in suffixes or (file.name.isupper() and not file.suffix)
        return is_prose and spec.match_file(file.as_posix().lower())

    return is_document


def _start(top: Path, glob: str, is_folder: Callable[[Path], bool]) -> tuple[Path, bool]:
    """The folder where a glob's matches begin, and whether they can lie deeper."""
    parts = PurePosixPath(glob).parts
    plain = list(takewhile(lambda part: not WILDCARD.search(part), parts))
    place = top.joinpath(*plain)
    if len(plain) < len(parts):
        return place, len(parts) - len(plain) > 1 or "**" in glob
    return (place, True) if is_folder(place) else (place.parent, False)


def _folders_under(start: Path, files: list[Path]) -> set[Path]:
    """The folders that hold these files, and their subfolders, where a new file could appear."""
    containing = {folder for near in {file.parent for file in files} for folder in (near, *near.parents)}
    found = {start} | {folder for folder in containing if folder.is_relative_to(start)}
    inner = [folder / name for folder in found for name in next(os.walk(folder), ("", [], []))[1]]
    return found | {folder for folder in inner if not folder.name.startswith(".")}
