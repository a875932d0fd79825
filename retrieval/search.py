"""One search, from a question and the code under review to excerpts. All of it blocks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from conf.limits import MIB
from foundation.errors import ConfigError
from foundation.text import well_formed
from retrieval.change.files import ChangedFile, hunks_of
from retrieval.change.neighbourhood import Neighbourhood
from retrieval.change.search import around_change
from retrieval.embeddings import Embedder
from retrieval.outline import Outline
from retrieval.packing import Packed, pack
from retrieval.query import ParsedQuery, PathMatcher
from retrieval.ranking import Hit, rank
from retrieval.relations import Seed, related, under_test
from retrieval.snapshot import IndexSnapshot
from retrieval.stitching import stitch
from retrieval.syntax import Unit
from retrieval.terms import defined
from workspace.context import Context, LineRanges, combine
from workspace.diffs.parser import Hunk, file_diffs
from workspace.excerpt import Excerpt
from workspace.file_access import FileAccess
from workspace.git.together import RecentCommits
from workspace.reading import UnreadableError, read_text
from workspace.roles import FileRole, family_of, role_of
from workspace.walk import ignored_among

_MOST_SEEDS = 40
_MOST_CHANGED_FILES = 200
_OVERSIZED_BYTES = 12 * MIB
_LOGS = 5
_RERANKED_FILES = 12
_CHANGELOGS = ("CHANGELOG.md", "CHANGELOG.rst", "CHANGES.md", "CHANGES.rst")
_SHORT_FILE = 150  # lines; such a file comes whole if the question names it
_FAILING_FILES = 5
_QUESTION_SHARE = 0.3  # of the budget, beside a change
_MOST_DEFINERS = 8
# On the scale of ranking.py, where a file that is best by all of the question's words has 3 to 5.
_CHANGED = 7.0
_RELATED = 5.0


@dataclass(frozen=True)
class SearchResult:
    """The code that a search found, and what would have come next."""

    context: Context = field(default_factory=Context)
    runners_up: Sequence[Excerpt] = ()


@dataclass
class CodeSearch:
    """One search. Each `within_` method adds what it finds to `result`."""

    text: str
    access: FileAccess
    named: Sequence[Excerpt]  # what the model is shown anyway
    changed: Mapping[str, LineRanges]  # by absolute path
    embedder: Embedder | None = None
    stitched: bool = True
    warnings: list[str] = field(default_factory=list)
    result: SearchResult = field(default_factory=SearchResult)
    _files: dict[Path, Context] = field(default_factory=dict)

    def is_about_a_change(self) -> bool:
        """Whether a change is under review, and no other is pasted. Such a search reads little of the index."""
        return any(excerpt.origin == "diff" for excerpt in self.named) and not file_diffs(self.text)

    def within_files(self, paths: Sequence[str], tokens: int) -> None:
        """Find the best parts of files too large to send, or their beginnings if the question points at none."""
        outlines = {}
        size = 0
        for path in dict.fromkeys(paths):
            file = self._read(Path(path), self.access) if size < _OVERSIZED_BYTES else None
            if file:
                size += len(file.text)
                outlines[Path(path).as_posix()] = Outline.of(path, file.text)
        query = self._parse_query(outlines)
        changed: dict[str, LineRanges] = {path: diffs[-1].changed for path, diffs in query.diffs.items()}
        changed |= {Path(path).as_posix(): ranges for path, ranges in self.changed.items()}
        hits = [*_around(outlines, changed), *rank(outlines, query, RecentCommits())]
        if not any(hit.is_strong for hit in hits):
            openings = (
                Hit(p, unit, _RELATED / 2, "opens the file") for p, o in outlines.items() for unit in o.units[:200]
            )
            hits += sorted(openings, key=lambda hit: hit.unit.start)
        self._add_to_result(self._pack(hits, query, self.access, tokens), tokens)

    def within_project(self, project: Path, index: IndexSnapshot, commits: RecentCommits, tokens: int) -> None:
        """Search a project's index for what the question, and the code under review, lead to. Raises CacheLostError."""
        access = replace(self.access, base=project, roots=(project,))
        query = self._parse_query(index.paths)

        def read(path: str) -> Excerpt | None:
            return self._read(project / path, access)

        hunks = dict(islice(self._hunks(query, project).items(), _MOST_CHANGED_FILES))
        unlisted = [path for path in hunks if path not in index.paths and str(project / path) not in self.changed]
        barred = _not_the_projects(unlisted, access)
        indexed = index.load(hunks)
        files = [
            ChangedFile.of(path, hunks[path], None if path in barred else read(path), indexed.get(path))
            for path in hunks
        ]
        if not files:
            seeds = self._named_seeds(index.outlines, project)
            hits = self._answers(query, index.outlines, commits, seeds, access, has_subject=bool(seeds))
            self._add_to_result(self._pack(hits, query, access, tokens), tokens)
            return
        near = Neighbourhood.of(files, index, commits.companions([file.path for file in files if file.code_edits]))
        # The words beside a pasted diff may be a whole bug report. Those beside a review only state its aim.
        outlines = index.outlines if query.diffs else _pointed_at(query, index)
        hits = self._answers(query, outlines, commits, [], access, has_subject=any(file.outline for file in files))
        asked = self._pack(hits, query, access, int(tokens * _QUESTION_SHARE))
        self._add_to_result(asked._replace(picks=around_change(near, read, self._shown, asked.picks, tokens)), tokens)

    @property
    def _shown(self) -> list[Excerpt]:
        return [excerpt for excerpt in (*self.named, *self.result.context.excerpts) if excerpt.start or excerpt.is_diff]

    def _hunks(self, query: ParsedQuery, project: Path) -> dict[str, list[Hunk]]:
        """The hunks of the change, pasted or under review, by the file's path in the project."""
        hunks = {path: [hunk for diff in diffs for hunk in diff.hunks] for path, diffs in query.diffs.items()}
        for excerpt in self.named:
            if excerpt.origin == "diff":
                hunks.setdefault(_relative(excerpt.file, project), []).extend(hunks_of(excerpt))
        return hunks

    def _answers(
        self,
        query: ParsedQuery,
        outlines: Mapping[str, Outline],
        commits: RecentCommits,
        seeds: Sequence[Seed],
        access: FileAccess,
        *,
        has_subject: bool,
    ) -> list[Hit]:
        """What the question and the named code lead to, best first."""
        linked = [*related(outlines, seeds), *under_test(outlines, self._failing_tests(query, outlines, access))]
        relations = [replace(hit, score=hit.score * _RELATED) for hit in linked]
        # Something always matches best, even "check for security faults". Beside code under review, that is padding.
        matches = [hit for hit in rank(outlines, query, commits) if hit.is_strong or not has_subject]
        matches = self._rerank_semantically(matches, access)
        for hit in matches:
            if query.mentioned.get(hit.path) == 1 and hit.path not in query.diffs:
                hit.pinned |= outlines[hit.path].units[-1].end <= _SHORT_FILE
        whole = {_relative(excerpt.path, access.base) for excerpt in self.named if excerpt.whole and excerpt.start}
        hits = [hit for hit in (*relations, *matches, *_changelog(outlines, self.text)) if hit.path not in whole]
        return sorted(hits, key=lambda hit: -hit.score)

    def _rerank_semantically(self, hits: list[Hit], access: FileAccess) -> list[Hit]:
        if self.embedder and hits:
            try:
                return _rerank(hits, self.text, lambda path: self._read(access.base / path, access), self.embedder)
            except ConfigError as error:
                self.warnings.append(str(error))
        return hits

    def _parse_query(self, paths: Iterable[str]) -> ParsedQuery:
        logs = [e.text for e in self.named if e.origin == "report" or e.path.endswith((".log", ".txt", ".out"))]
        return ParsedQuery(self.text, PathMatcher(paths), logs[:_LOGS])

    def _failing_tests(self, query: ParsedQuery, outlines: Mapping[str, Outline], access: FileAccess) -> list[Seed]:
        paths = dict.fromkeys(frame.path for frame in query.frames if role_of(frame.path) is FileRole.TEST)
        seeds = []
        for path in list(paths)[:_FAILING_FILES]:
            if file := self._read(access.base / path, access):
                outline = outlines[path]
                lines = [frame.line for frame in query.frames if frame.path == path]
                units = [outline.units[number] for line in lines for number in outline.between(line, line)]
                seeds.append(_seed(path, outline, units, file))
        return seeds

    def _named_seeds(self, outlines: Mapping[str, Outline], project: Path) -> list[Seed]:
        seeds = []
        code = [e for e in self.named if e.origin in ("named", "inline") and e.start and family_of(e.path)]
        for excerpt in code[:_MOST_SEEDS]:
            path = _relative(excerpt.path, project)
            outline = outlines.get(path) if excerpt.origin == "named" else None
            outline = outline or Outline.of(path, "\n" * (excerpt.start - 1) + excerpt.text)
            units = [outline.units[number] for number in outline.between(excerpt.start, excerpt.end)]
            seeds.append(Seed(path, outline, units, excerpt.text))
        return seeds

    def _pack(self, hits: Sequence[Hit], query: ParsedQuery, access: FileAccess, tokens: int) -> Packed:
        return pack(hits, lambda path: self._read(access.base / path, access), tokens, query.terms, self._shown)

    def _add_to_result(self, packed: Packed, tokens: int) -> None:
        shown = [excerpt for excerpt in self._shown if excerpt.start]
        excerpts = stitch(packed.picks, shown, tokens) if self.stitched else [pick.piece for pick in packed.picks]
        read = combine(self._files.values())
        found = combine([self.result.context, *map(read.narrowed_to, excerpts)])
        self.result = SearchResult(found, [*self.result.runners_up, *packed.runners_up])

    def _read(self, path: Path, access: FileAccess) -> Excerpt | None:
        """Read a file once. What is sent comes from the disk, under the caller's rules, and never from the index."""
        if path not in self._files:
            self._files[path] = Context()
            with suppress(UnreadableError):
                read = read_text(path, access)
                file = Excerpt(well_formed(str(path)), read.text, origin="found")
                self._files[path] = Context.of(file, read.secrets, read.guessed_encoding)
        return next(iter(self._files[path].excerpts), None)


def _rerank(hits: Sequence[Hit], question: str, read: Callable[[str], Excerpt | None], embedder: Embedder) -> list[Hit]:
    """Scale each file's score by how near its best unit is to the question. Raises ConfigError.

    Scores are scaled, where fusing would use ranks alone, so that a clear lead by words survives.
    """
    best: dict[str, str] = {}
    for hit in hits:
        file = read(hit.path) if hit.path not in best and len(best) < _RERANKED_FILES else None
        if file:
            best[hit.path] = f"{hit.path} {hit.unit.title}\n{file.part(hit.unit.start, hit.unit.end).text}"
    nearness = dict(zip(best, embedder.similarities(question, list(best.values())), strict=True))
    nearest = max(nearness.values(), default=0)
    farthest = min(nearness.values(), default=0)
    scaled = (replace(hit, score=hit.score * 2 ** (nearness.get(hit.path, farthest) - nearest)) for hit in hits)
    return sorted(scaled, key=lambda hit: -hit.score)


def _not_the_projects(paths: Sequence[str], access: FileAccess) -> set[str]:
    """Those that are ignored, or reached through a link or `..`. A diff that the caller brought can name any file."""
    ignored = ignored_among([access.base / path for path in paths], access.base, access)
    return {path for path in paths if access.base / path in ignored or access.resolve(path) != access.base / path}


def _pointed_at(query: ParsedQuery, index: IndexSnapshot) -> dict[str, Outline]:
    """The files that a question names, or that hold a definition or a message which it names."""
    holders = index.files_with([*map(defined, query.names), *query.phrases], _MOST_DEFINERS)
    paths = {*query.mentioned, *(frame.path for frame in query.frames), *chain(*holders.values()), *_CHANGELOGS}
    return index.load(sorted(paths))


def _relative(path: str, project: Path) -> str:
    return Path(path.removeprefix(str(project / "x")[:-1])).as_posix()


def _seed(path: str, outline: Outline, units: Sequence[Unit], file: Excerpt) -> Seed:
    return Seed(path, outline, units, "".join(file.part(unit.start, unit.end).text for unit in units))


def _changelog(outlines: Mapping[str, Outline], text: str) -> list[Hit]:
    """The top of the changelog, where a new entry goes, for a task that speaks of it."""
    found = [name for name in _CHANGELOGS if name in outlines] if "changelog" in text.lower() else []
    return [Hit(name, top, 0, "opens the changelog", pinned=True) for name in found for top in outlines[name].units[:1]]


def _around(outlines: Mapping[str, Outline], changed: Mapping[str, LineRanges]) -> list[Hit]:
    """The units around changed lines: functions before paragraphs, which a diff's own context mostly shows."""
    hits: dict[tuple[str, int], Hit] = {}
    for path, ranges in changed.items():
        for first, last in ranges if path in outlines else ():
            for number in outlines[path].between(first, last):
                unit = outlines[path].units[number]
                # A diff shows all of a unit that is new, so only its callers and tests are wanted.
                known = not unit.name or (first <= unit.start < unit.end <= last)
                score = _CHANGED / 2 if known else _CHANGED
                reason = f"{unit.title} has changed lines".lstrip()
                hits.setdefault((path, number), Hit(path, unit, score, reason, max(first, unit.start), not known))
    return sorted(hits.values(), key=lambda hit: -hit.score)
