"""Which units matter, and why. Each rule adds to a file's score and to the scores of the units that it points at."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain

from retrieval.outline import Outline
from retrieval.precedents import by_recent_work, by_similar_commits
from retrieval.query import ParsedQuery, StackFrame
from retrieval.syntax import Unit
from retrieval.terms import defined, stems_in
from workspace.git.together import RecentCommits
from workspace.roles import FileRole, module_of, role_of, subject_of

# The most that each rule adds to a file's score.
_FILE_WORDS = 1.0
_BEST_UNIT = 1.5
_COMPOUNDS = 0.8
_SIMILAR_COMMITS = 0.8
_RECENT_WORK = 0.4
_PATH_WORDS = 0.5
_TESTED = 0.4
_DEFINITION = 0.6
_MESSAGE = 0.5
_MENTION = 2.5
_FRAME = 2.5
_ROLES = {FileRole.SOURCE: 1.0, FileRole.TEST: 0.4, FileRole.ASIDE: 0.45, FileRole.TEXT: 0.35, FileRole.NOISE: 0.35}

_SATURATION = 1.2  # BM25's k1
_LENGTH = 0.75  # BM25's b
# Rules for a brief question fade out between these numbers of terms. A long one shares pairs and subjects by chance.
_BRIEF = 20
_LONG = 40
_TELLING_COMPOUNDS = 8  # the score of two rare ones; less does not get the rule's full share
_UNIT_WORDS = 100  # the size of a usual function
_SPREAD = 0.5  # below 1, more of a likely file comes before the best of an unlikely one
_CANDIDATES = 40
_STRONG_WORDS = 3
_COMMON_NAME = 8  # files that define it; beyond this, a name alone points nowhere


@dataclass
class Hit:
    """A unit that may be worth sending, with its score and the reason."""

    path: str
    unit: Unit
    score: float
    reason: str
    line: int = 0  # the line to keep if the unit must be cut
    pinned: bool = False  # pointed at outright, so it is never crowded out by mere matches
    is_strong: bool = True  # False if all it shares with the question is a word or two of prose
    symbol: str = ""  # the name that ties it to the code under review


class Corpus:
    """Outlines, and for the terms of one search, the files that hold them."""

    def __init__(self, outlines: Mapping[str, Outline], terms: Iterable[int]) -> None:
        self.outlines = outlines
        self.files_with: defaultdict[int, list[str]] = defaultdict(list)
        wanted = frozenset(terms)
        for path, outline in outlines.items() if wanted else ():
            for term in wanted.intersection(outline.terms):
                self.files_with[term].append(path)

    def rarity(self, term: int) -> float:
        files_with = len(self.files_with[term])
        return math.log(1 + (len(self.outlines) - files_with + 0.5) / (files_with + 0.5))


@dataclass
class _FileScore:
    score: float = 0
    matches: dict[int, float] = field(default_factory=dict)  # by unit: how well its words match
    pointers: dict[int, Hit] = field(default_factory=dict)  # by unit: the strongest rule that points at it

    def point(self, number: int, hit: Hit) -> None:
        if number not in self.pointers or hit.score > self.pointers[number].score:
            self.pointers[number] = hit


def rank(outlines: Mapping[str, Outline], query: ParsedQuery, history: RecentCommits) -> list[Hit]:
    """Score the units that match a query, best first."""
    corpus = Corpus(outlines, [*query.terms, *query.phrases, *chain(*query.compounds), *map(defined, query.symbols)])
    weights = {term: weight * corpus.rarity(term) for term, weight in query.terms.items() if corpus.files_with[term]}
    files: defaultdict[str, _FileScore] = defaultdict(_FileScore)
    brevity = min(1, max(0, _LONG - len(query.terms)) / (_LONG - _BRIEF))
    by_words = _scaled(_match_files(corpus, weights))
    for share, scores in (
        (_FILE_WORDS, by_words),
        (_COMPOUNDS * brevity, _scaled(_match_compounds(corpus, query), at_least=_TELLING_COMPOUNDS)),
        (_TESTED, _through_tests(by_words)),
        (_PATH_WORDS, _scaled(_match_paths(outlines, query))),
        (_DEFINITION, _scaled(_definitions(corpus, query, files), at_least=1)),
        (_MESSAGE, _messages(corpus, query, files)),
        (_MENTION, query.mentioned),
        (_FRAME, _frames(outlines, query.frames, files)),
    ):
        for path, score in scores.items():
            files[path].score += share * score
    best = heapq.nlargest(_CANDIDATES, files, key=lambda path: (files[path].score * _ROLES[role_of(path)], path))
    candidates = {path: files[path] for path in (*best, *(frame.path for frame in query.frames))}
    if not candidates:
        return []
    for path, file in candidates.items():
        file.matches = _match_units(outlines[path], weights)
    for share, scores in (
        (_BEST_UNIT, {path: max(file.matches.values(), default=0) for path, file in candidates.items()}),
        (_SIMILAR_COMMITS * brevity, by_similar_commits(history, query.terms)),
        (_RECENT_WORK * brevity, by_recent_work(history)),
    ):
        for path, score in _scaled({path: scores.get(path, 0) for path in candidates}).items():
            files[path].score += share * score
    for path, file in candidates.items():
        file.score *= _ROLES[role_of(path)]
    hits = [hit for path, file in candidates.items() for hit in _hits(path, file, outlines[path], weights, query)]
    return sorted(hits, key=lambda hit: (-hit.score, hit.path, hit.unit.start))


def _scaled(scores: Mapping[str, float], at_least: float = 1e-9) -> dict[str, float]:
    best = max([at_least, *scores.values()])
    return {path: score / best for path, score in scores.items()}


def _damping(size: float, usual: float) -> float:
    return _SATURATION * (1 - _LENGTH + _LENGTH * size / usual)


def _match_files(corpus: Corpus, weights: Mapping[int, float]) -> dict[str, float]:
    """BM25 over whole files."""
    sizes = {path: sum(outline.sizes) for path, outline in corpus.outlines.items()}
    usual = sum(sizes.values()) / max(1, len(sizes)) or 1
    damping = {path: _damping(size, usual) for path, size in sizes.items()}
    scores: defaultdict[str, float] = defaultdict(float)
    for term, weight in weights.items():
        for path in corpus.files_with[term]:
            count = corpus.outlines[path].count(term)
            scores[path] += weight * count / (count + damping[path])
    return scores


def _match_compounds(corpus: Corpus, query: ParsedQuery) -> dict[str, float]:
    """Words of the question that a file holds as one identifier, in any style."""
    scores: defaultdict[str, float] = defaultdict(float)
    for terms, weight in query.compounds.items():
        holders = {path for term in terms for path in corpus.files_with[term]}
        for path in holders:
            count = sum(map(corpus.outlines[path].count, terms))
            scores[path] += weight * math.log(1 + len(corpus.outlines) / len(holders)) * count / (count + _SATURATION)
    return scores


def _through_tests(scores: Mapping[str, float]) -> dict[str, float]:
    """Score modules by their tests, since a report often reads more like those than like the module."""
    tests: dict[str, float] = {}
    for path, score in scores.items():
        if role_of(path) is FileRole.TEST:
            tests[subject_of(path)] = max(score, tests.get(subject_of(path), 0))
    return {path: tests.get(module_of(path), 0) for path in scores if role_of(path) is FileRole.SOURCE}


def _match_units(outline: Outline, weights: Mapping[int, float]) -> dict[int, float]:
    """BM25 over one file's units, in which a word of the unit's own name counts again."""
    damping = [_damping(size, _UNIT_WORDS) for size in outline.sizes]
    scores: defaultdict[int, float] = defaultdict(float)
    for term, weight in weights.items():
        for number, count in outline.places(term):
            scores[number] += weight * count / (count + damping[number])
    for number in scores:
        if named := _stems(outline.units[number].title):
            scores[number] += sum(weights.get(term, 0) for term in named) / math.sqrt(len(named))
    return scores


@lru_cache(maxsize=100_000)
def _stems(name: str) -> tuple[int, ...]:
    return tuple(stems_in(name))


def _match_paths(outlines: Mapping[str, Outline], query: ParsedQuery) -> dict[str, float]:
    """Words of the question in a file's name, and for half as much, in its folders' names."""
    matched = {}
    for path in outlines:
        folder, _, name = path.rpartition("/")
        in_name = _stems(name.partition(".")[0])
        shares = {term: 0.5 for term in _stems(folder) if term in query.terms}
        if shares := shares | {term: len(in_name) ** -0.5 for term in in_name if term in query.terms}:
            matched[path] = shares
    spread = Counter(term for shares in matched.values() for term in shares)
    weights = {term: query.terms[term] * math.log(1 + len(outlines) / count) for term, count in spread.items()}
    return {path: sum(weights[term] * share for term, share in shares.items()) for path, shares in matched.items()}


def _definitions(corpus: Corpus, query: ParsedQuery, files: Mapping[str, _FileScore]) -> dict[str, float]:
    """Score the files that define the query's symbols. A name counts for more the fewer files define it."""
    found: defaultdict[str, list[float]] = defaultdict(list)
    for name, weight in query.symbols.items():
        term = defined(name)
        is_strong = name in query.names
        definers = corpus.files_with[term]
        spread = max(1, sum(role_of(path) is FileRole.SOURCE for path in definers))
        for path in definers:
            outline = corpus.outlines[path]
            strongest = 0.0
            for number, _ in outline.places(term):
                unit = outline.units[number]
                qualified = (unit.owner, name) in query.members
                if qualified or spread <= _COMMON_NAME:
                    strength = weight * (1.5 if qualified else 1 / spread)
                    reason = f"defines {unit.title if unit.name == name else name}"
                    files[path].point(number, Hit(path, unit, min(1, strength) / 2, reason, is_strong=is_strong))
                    strongest = max(strongest, strength)
            if strongest:
                found[path].append(strongest)
    return {path: _diminishing_sum(strengths) for path, strengths in found.items()}


def _diminishing_sum(values: Iterable[float]) -> float:
    """The largest value, half of the next, a quarter of the third, and so on."""
    return sum(value / 2**position for position, value in enumerate(sorted(values, reverse=True)))


def _messages(corpus: Corpus, query: ParsedQuery, files: Mapping[str, _FileScore]) -> dict[str, float]:
    """The code that holds a message which the question quotes. One shared phrase is chance; five are not."""
    shared: defaultdict[tuple[str, int], float] = defaultdict(float)
    for term in query.phrases:
        files_with = [path for path in corpus.files_with[term] if role_of(path) is FileRole.SOURCE]
        for path in files_with if len(files_with) <= _COMMON_NAME else ():
            for number, _ in corpus.outlines[path].places(term):
                shared[path, number] += 1 / len(files_with)
    scores: dict[str, float] = {}
    for (path, number), count in shared.items():
        strength = min(1, (count - 1) / 4)
        if strength > 0:
            unit = corpus.outlines[path].units[number]
            files[path].point(number, Hit(path, unit, strength, f"{unit.title} holds the quoted message".lstrip()))
            scores[path] = max(strength, scores.get(path, 0))
    return scores


def _frames(
    outlines: Mapping[str, Outline], frames: list[StackFrame], files: Mapping[str, _FileScore]
) -> dict[str, float]:
    """Score the files of a traceback, the innermost frame highest."""
    scores: dict[str, float] = {}
    for depth, (path, line, name) in enumerate(frames):
        outline = outlines[path]
        numbers = list(outline.between(line, line))
        namesakes = [number for number, unit in enumerate(outline.units) if name and unit.name == name]
        if namesakes and not set(numbers) & set(namesakes):  # the traceback is from another version of the file
            numbers = [min(namesakes, key=lambda number: abs(outline.units[number].start - line))]
            line = 0
        strength = 1 / (1 + depth / 3)
        scores.setdefault(path, strength)
        for number in numbers:
            unit = outline.units[number]
            reason = f"in the traceback{f' at line {line}' if line else ''}{f': {unit.title}' if unit.title else ''}"
            files[path].point(number, Hit(path, unit, 0.5 + strength, reason, line, pinned=depth < 5))
    return scores


def _hits(path: str, file: _FileScore, outline: Outline, weights: Mapping[int, float], query: ParsedQuery) -> list[Hit]:
    """One file's hits. Its best unit has the file's score, and the others a share of it."""
    best_match = max(file.matches.values(), default=0) or 1
    scores = {number: score / best_match for number, score in file.matches.items()}
    for number, pointer in file.pointers.items():
        scores[number] = scores.get(number, 0) + pointer.score
    # A file that was found by its name is read from the top.
    for number in range(len(outline.units)) if path in query.mentioned or not scores else ():
        scores.setdefault(number, 0.2 / (1 + number))
    numbers = heapq.nlargest(_CANDIDATES, scores, key=scores.__getitem__)
    matched: defaultdict[int, dict[str, None]] = defaultdict(dict)
    for term in sorted(weights, key=weights.__getitem__, reverse=True):
        for number, _ in outline.places(term):
            matched[number][query.words[term]] = None
    hits = []
    for number in numbers:
        unit = outline.units[number]
        words = ", ".join(list(matched[number])[:3])
        reason = f"{unit.title} matches {words}".lstrip() if words else "its path matches"
        hit = file.pointers.get(number) or Hit(path, unit, 0, reason, is_strong=False)
        hit.is_strong |= path in query.mentioned or len(matched[number]) >= _STRONG_WORDS
        hit.score = file.score * (scores[number] / scores[numbers[0]]) ** _SPREAD
        hits.append(hit)
    return hits
