"""What a question says about where to look: stack frames, a diff, paths, symbols and words."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from retrieval.english import STOP_WORDS
from retrieval.terms import WORD, is_compound, parts, phrases, spelled, spellings, stemmed
from workspace.diffs.parser import FileDiff, parse_diff

_PATH = r"(?<![\w.@~+/\\-])(?P<path>[\w.@~+/\\-]{1,300}\.[A-Za-z]\w{0,5})\b"
_FRAMES = tuple(
    re.compile(pattern)
    for pattern in (
        r'File "(?P<path>[^"\n]{1,500})", line (?P<line>\d{1,9})(?:, in (?P<name>\w+))?',  # Python
        r"\bat (?:\S{1,80}/)?(?P<package>(?:[\w$]{1,80}\.){0,20}?)[\w$]{1,200}\.(?P<name>[\w$<>]{1,200})"
        r"\((?P<path>\w+\.\w+):(?P<line>\d{1,9})\)",  # the JVM
        r"\bat (?:async |new )?(?:[\w$<>]{1,80}\.){0,9}(?P<name>[\w$]{1,200}) "
        r"\((?P<path>[^()\n]{1,500}?\.\w+):(?P<line>\d{1,9}):\d+\)",  # JavaScript
        rf"{_PATH} in (?P<name>\w+)\((?:.*\n){{1,12}}?-+> *(?P<line>\d{{1,9}})",  # IPython
        # Go, Rust, gdb, sanitizers, compilers, pytest, and links to a line
        rf"{_PATH}(?::|#L|\(|,? line )(?P<line>\d{{1,9}})(?:[:,] in [`']?(?:\w{{1,80}}[.#])?(?P<name>\w+))?",
    )
)
_MENTION = re.compile(_PATH)
_DOTTED = re.compile(r"(?<![\w.:])[A-Za-z_]\w{0,80}(?:(?:\.|::)[A-Za-z_]\w{0,80}){1,12}")
_INSTALLED = re.compile(
    r"(?:site|dist)-packages/|node_modules/|/lib/python|/rustc/|/\.cargo/|/pkg/mod/|/go/src/|^/usr/"
)
_PROPER_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w+")
_MARKED_AS_CODE = re.compile(r"`([\w.]{2,200})(?:\(\))?`|\b(\w{2,80})\(|\.(\w{2,80})")
_COMMENT = re.compile(r"<!--[^<]{0,2000}?-->")  # the instructions of an issue template
_PASSING = re.compile(r"^[ \t]*(?:[\u2713\u2714] |--- PASS: |PASS(?:ED)? ).*|^\S{1,500} PASSED\b.*", re.MULTILINE)
_COMMAND = re.compile(r"(?:^|(?<=\. ))(?:Add|Write|Implement|Make|Create|Update|Remove) (?=an? |the |tests?\b)")
_TRAILER = re.compile(r"^[A-Za-z-]{1,30}-by: .*", re.MULTILINE | re.IGNORECASE)  # a commit's authors and reviewers
_IN_ANY_REPORT = """
    actual bug bugs change changes code def doesn else expected fix fixed fixes fixing however import isn issue issues
    last like look may might one out please problem recent return review see seems self thanks think traceback up
    whether wrong
"""
_STOP_WORDS = STOP_WORDS.union(_IN_ANY_REPORT.split())
_LONGEST_TEXT = 60_000
_MOST_WORDS = 400
_MOST_FRAMES = 30
_OPENING_WEIGHT = 2.0
_CODE_WEIGHT = 0.5  # a word that occurs only in pasted code or output is mostly scaffolding
_IMPORT = re.compile(r"\bfrom [\w.]{1,200} import\b|^[> ]{0,8}import [\w.]+", re.MULTILINE)
_QUOTED_CODE = re.compile(r"^```(?s:.*?)(?:^```|\Z)|^(?:>>>|\.\.\.|In \[|  |\t).*", re.MULTILINE)
_OPENING_CHARS = 200
_COMPOUND_LINES = 60
_WORD_OR_STOP = re.compile(rf"{WORD.pattern}|[^\w\s`-]")


class StackFrame(NamedTuple):
    """A place in the project that a traceback names."""

    path: str
    line: int
    name: str = ""


class PathMatcher:
    """Finds a project's file from the way another machine, or a person, spelled it."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = paths

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in sorted(self._paths):
            by_name.setdefault(path.rpartition("/")[2], []).append(path)
        return by_name

    def matching(self, written: str) -> list[str]:
        """The files that share the longest ending with it."""
        written = written.replace("\\", "/")
        theirs = [part for part in reversed(written.split("/")) if part not in ("", ".", "..")]
        shared = {}
        for path in self._by_name.get(theirs[0] if theirs else "", ()):
            ours = path.split("/")[::-1]
            depth = next((n for n, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), None)
            shared[path] = (min(len(ours), len(theirs)), True) if depth is None else (depth, False)
        best = max(shared.values(), default=(0, False))
        if best[0] < 2 and _INSTALLED.search(written.lower()) and not written.startswith("/usr/src/"):
            return []  # a library's file that happens to share a name with one of ours
        return [path for path, depth in shared.items() if depth == best]

    def of_module(self, dotted: list[str]) -> list[str]:
        """The file of `package.module`, or of the longest start of `package.module.Class.method` that has one."""
        for length in range(len(dotted), 1, -1):
            stem = "/".join(dotted[:length])
            for ending in (f"{stem}.py", f"{stem}.java", f"{stem}.rs"):
                if found := [path for path in self.matching(ending) if f"/{path}".endswith(f"/{ending}")]:
                    return found
        return []


class ParsedQuery:
    """A question taken apart into diffs, stack frames, paths, symbols and weighted terms."""

    def __init__(self, text: str, paths: PathMatcher, logs: Iterable[str] = ()) -> None:
        """`logs` are searched for frames and nothing else."""
        self.diffs, text = _split_diff(text, paths)
        text = _shortened(text)
        for beside_the_point in (_COMMENT, _PASSING, _COMMAND, _TRAILER):
            text = beside_the_point.sub("", text).strip()
        frames = (frame for source in (text, *map(_shortened, logs)) for frame in _frames(source, paths))
        self.frames = list(dict.fromkeys(frames))[:_MOST_FRAMES]  # innermost first
        prose = text
        for pattern in _FRAMES:  # or another machine's folder names would count as words
            prose = pattern.sub(lambda frame: frame.string[frame.end("path") : frame.end()], prose)
        self.mentioned = _mentioned(_IMPORT.sub("", prose), paths)
        self.members = {pair for name in _dotted(prose) for pair in pairwise(name)}
        self.phrases = set(phrases(prose))
        self.compounds = _compounds(prose)
        self.names = set(_PROPER_NAME.findall(prose))  # the symbols that cannot be ordinary words
        self.symbols: dict[str, float] = {}  # words that may name a definition, by how likely they are to
        self.terms: dict[int, float] = {}
        self.words: dict[int, str] = {}  # each term as it was written
        self._weigh(prose)

    def _weigh(self, prose: str) -> None:
        opening = WORD.findall(prose.partition("\n")[0][:_OPENING_CHARS])
        marked = {word for groups in _MARKED_AS_CODE.findall(prose) for word in WORD.findall(" ".join(groups))}
        counts = Counter(WORD.findall(prose))
        said = set(WORD.findall(_QUOTED_CODE.sub("", prose)))
        for word in sorted(counts, key=lambda word: (word not in opening, word not in said))[:_MOST_WORDS]:
            weight = _OPENING_WEIGHT if word in opening else 1 if word in said else _CODE_WEIGHT
            is_code = is_compound(word) or word in marked or len(counts) == 1
            self._add(word, weight * (1 + 0.3 * math.log(counts[word])), is_code=is_code)

    def _add(self, word: str, weight: float, *, is_code: bool) -> None:
        pieces = parts(word[:80])
        if len(pieces) > 1:
            pieces.append("".join(pieces))  # `TypeHints` may live in typehints.py
        terms = {stemmed(piece): piece for piece in pieces if piece not in _STOP_WORDS}
        if is_code:
            terms[spelled(word)] = word
            self.names |= {word, f"_{word}"}
        if terms:
            self.symbols[word] = weight * (1 if is_code else 0.6 if word[0].isupper() else 0.3)
        if is_compound(word):
            self.symbols.setdefault(f"_{word}", weight)  # people drop a private name's underscore
        for term, written in terms.items():
            self.terms[term] = max(weight, self.terms.get(term, 0))
            self.words.setdefault(term, written)


def _compounds(prose: str) -> dict[frozenset[int], float]:
    """The spellings of each identifier, and of each two words in a row that may be one in the code, with a weight."""
    found: dict[tuple[str, ...], float] = {}
    for number, line in enumerate(prose.split("\n")[:_COMPOUND_LINES]):
        words = _WORD_OR_STOP.findall(line)
        identifiers = [tuple(parts(word[:80])) for word in words if is_compound(word)]
        pairs = (pair for pair in pairwise(map(str.lower, words)) if "".join(pair).isalpha())
        for group in (*identifiers, *filter(_STOP_WORDS.isdisjoint, pairs)):
            if len(group) > 1 and len(found) < _MOST_WORDS:
                found.setdefault(group, 1 if number else _OPENING_WEIGHT)
    return {spellings(group): weight for group, weight in found.items()}


def _dotted(text: str) -> list[list[str]]:
    return [re.split(r"\.|::", name) for name in dict.fromkeys(_DOTTED.findall(text))][:_MOST_WORDS]


def _mentioned(text: str, paths: PathMatcher) -> dict[str, float]:
    """Files named by path or as modules. A name that fits several is shared among them."""
    spellings = list(dict.fromkeys(_MENTION.findall(text)))[:_MOST_WORDS]
    groups = [*map(paths.matching, spellings), *map(paths.of_module, _dotted(text))]
    return {path: 1 / len(files) for files in sorted(groups, key=len, reverse=True) for path in files}


def _shortened(text: str) -> str:
    """The start and the end of a long text, which is where a log says what matters."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}\n{text[-half:]}"


def _frames(text: str, paths: PathMatcher) -> Iterator[StackFrame]:
    """The project's stack frames in a text, innermost first."""
    found: dict[int, list[StackFrame]] = {}
    for pattern in _FRAMES:
        for match in pattern.finditer(text):
            said = match.groupdict("")
            package = said.get("package", "").replace(".", "/")
            if package.startswith(("java/", "javax/", "jdk/", "sun/")):
                continue
            files = paths.matching(package + said["path"])
            places = [StackFrame(path, int(said["line"]), said["name"]) for path in files]
            found.setdefault(match.end("path"), places if len(places) <= 2 else [])
    frames = [place for _, places in sorted(found.items()) for place in places]
    # Python alone prints the innermost frame last.
    yield from (frame for frame in reversed(frames) if frame.path.endswith(".py"))
    yield from (frame for frame in frames if not frame.path.endswith(".py"))


def _split_diff(text: str, paths: PathMatcher) -> tuple[dict[str, list[FileDiff]], str]:
    """The pasted diffs by file, and the rest of the text. Changes to unknown files also stay in it, as words."""
    diffs: dict[str, list[FileDiff]] = {}
    rest = []
    for part in parse_diff(text):
        if isinstance(part, str):
            rest.append(part)
            continue
        files = paths.matching(part.path)
        diffs.setdefault(files[0] if len(files) == 1 else part.path, []).append(part)
        rest += [line.text for line in part.lines if len(files) != 1 or line.kind == "unmarked"]
    return diffs, "\n".join(rest)
