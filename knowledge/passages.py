"""A document split by its headings: Markdown, reStructuredText or AsciiDoc."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from knowledge.words import count_stems
from workspace.excerpt import Excerpt

_CHARS = 900  # so that several fit the default budget
_MARKED = re.compile(r" {0,3}(#{1,6}|={1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"([=\-~^*+\"])\1{2,}\s*")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,}(?=\s*\w*\s*$))")
_URL = re.compile(r"https?://\S+")  # its words say nothing about the passage
_FRONT_MATTER = re.compile(r"---\n.{0,4000}?\n---\n", re.DOTALL)
# A section of nothing but Sphinx's pointers to other text says nothing itself.
_POINTERS = re.compile(r"(?:\.\. (?:toctree|auto\w+|(?:current)?module|include)::.*\n(?:[ \t].*\n)*|\.\. _.*\n)*")
_ITEM = re.compile(r"[-*+|] |\d+[.)] ")


@dataclass(frozen=True, eq=False)
class Passage:
    """A short run of a document's lines, under its headings."""

    id: str  # lasts while the file and the headings above it keep their names
    excerpt: Excerpt
    headings: tuple[str, ...]  # outermost first

    @property
    def source(self) -> str:
        return self.excerpt.label

    @property
    def content(self) -> str:
        return self.excerpt.text.strip()

    @property
    def gist(self) -> str:
        """The text that is embedded and searched."""
        return ". ".join([*self.headings[:-1], self.content])

    @property
    def context(self) -> str:
        return self.headings[-1] if self.headings else ""

    @cached_property
    def keywords(self) -> Counter[str]:
        return count_stems(self.context)

    @cached_property
    def words(self) -> Counter[str]:
        return count_stems(_URL.sub("", self.gist))


def split(path: str, text: str) -> list[Passage]:
    """Split a document into passages."""
    document = Excerpt(path, text, origin="design")
    front = _FRONT_MATTER.match(text)
    passages = []
    uses = Counter[tuple[str, ...]]()
    for headings, start, body, end in _sections(document.lines, front[0].count("\n") if front else 0):
        for first, last in _pieces(document.lines, start, body, end):
            uses[headings] += 1
            name = hashlib.sha256(ascii((path, headings, uses[headings])).encode()).hexdigest()[:12]
            passages.append(Passage(name, document.part(first + 1, last + 1), headings))
    return passages


def _sections(lines: list[str], start: int) -> Iterator[tuple[tuple[str, ...], int, int, int]]:
    """Each section's headings, and the indices of its first line, its body and its end."""
    trail: dict[int, str] = {}
    body = start
    for index, level, title, height in _headings(lines, start):
        yield tuple(trail.values()), start, body, index
        trail = {above: name for above, name in trail.items() if above < level} | {level: title[:200]}
        start = index
        body = index + height
    yield tuple(trail.values()), start, body, len(lines)


def _headings(lines: list[str], start: int) -> Iterator[tuple[int, int, str, int]]:
    """Each heading's index, level, title and number of lines."""
    fence = ""
    underlines = ["="]
    underlined = -1
    for index in range(start, len(lines)):
        line = lines[index]
        below = lines[index + 1] if index + 1 < len(lines) else ""
        stands_alone = index == start or not lines[index - 1].strip() or _UNDERLINE.fullmatch(lines[index - 1])
        if index == underlined:
            continue
        if fence:
            fence = "" if line.strip().startswith(fence) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif marked := _MARKED.fullmatch(line):
            yield index, len(marked[1]), marked[2].rstrip(" #") or marked[2], 1
        elif stands_alone and line[:1].isalnum() and _UNDERLINE.fullmatch(below):
            if below[0] not in underlines:
                underlines.append(below[0])
            underlined = index + 1
            yield index, underlines.index(below[0]) + 1, line.strip(), 2


def _pieces(lines: list[str], start: int, body: int, end: int) -> Iterator[tuple[int, int]]:
    """The first and last index of each piece. A long section breaks between paragraphs or items if it can."""
    filled = [index for index in range(body, end) if lines[index].strip()]
    if _POINTERS.fullmatch("".join(f"{lines[index]}\n" for index in filled)):
        return
    first = start if start < body else filled[0]
    last = filled[0]
    pause = None
    for index in filled[1:]:
        if index > last + 1 or _ITEM.match(lines[index]):
            pause = (last, index)
        if sum(len(line) + 1 for line in lines[first : index + 1]) > _CHARS:
            until, resume = pause or (last, index)
            yield first, until
            first = resume
            pause = None
        last = index
    yield first, last
