"""Recognising a finding's code after it has moved, and noticing when it has changed. Only digests are kept."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Literal

from pydantic import BaseModel, ConfigDict

from review.finding import Finding

_NEIGHBOURS = 3  # lines of code on each side
_REACH = 60  # how many lines away a neighbour or a guard is looked for
_DISTINCTIVE_CHARS = 12  # a shorter line, such as `return`, could be anywhere
_GUARD = re.compile(r"[\s}]*(?:if|elif|elsif|else if|unless|guard|assert\w*|require|try|with|while)\b")
_INNER_BLOCK = re.compile(r"[\s}]*(?:else|for|foreach|loop|do|switch|match|case|except|catch|finally|async with)\b")
_EXIT = re.compile(r"\s*(return|raise|throw|continue|break)\b")
_ASSIGNMENT = re.compile(r"([\w\s,.:$\[\]{}<>]+?)(?:[-+*/%|&?]{0,2}|:)(?<![<>])=(?![=>])(.*)")
_NAME = re.compile(r"\b(?!(?:self|this|const|let|var|val|mut)\b)[^\W\d]\w*")
_LONGEST_ASSIGNMENT = 500  # characters that are looked at


def digest(*parts: str, length: int = 10) -> str:
    """A short hash of some texts that pays no heed to white space."""
    squeezed = "\n".join("".join(part.split()) for part in parts)
    return hashlib.sha256(squeezed.encode("utf-8", "replace")).hexdigest()[:length]


class Anchor(BaseModel):
    """The code that a finding is about."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    # lines: those that it cites. quote: a cited line that the change removed. file: all of it, for want of a citation.
    of: Literal["lines", "quote", "file"]
    code: str  # the digests of those, with spaces between them, as in the next three
    neighbours: str = ""  # they tell equal lines apart
    # A dismissal often rests on what lies above it in its function.
    guards: str = ""  # the conditions and early exits
    inputs: str = ""  # the assignments that its values come from
    is_unique: bool = False  # the line was distinctive, and the only one of its kind in the file


class SourceFile:
    """A file's lines by number: all of them, or those that a diff shows."""

    def __init__(self, lines: Mapping[int, str]) -> None:
        self.lines = lines

    @cached_property
    def _digests(self) -> dict[int, str]:
        return {number: digest(line) for number, line in sorted(self.lines.items()) if line.strip()}

    @cached_property
    def _numbers(self) -> dict[str, list[int]]:
        numbers: dict[str, list[int]] = {}
        for number, code in self._digests.items():
            numbers.setdefault(code, []).append(number)
        return numbers

    def anchor(self, finding: Finding) -> Anchor:
        """The anchor of a finding in this file."""
        if finding.citation == "missing":
            return Anchor(of="file", code=self._whole)
        line = finding.line or 0
        cited = self._cited(finding)
        if not cited:
            return Anchor(of="quote", code=digest(finding.quote))
        is_distinctive = len("".join(self.lines[line].split())) >= _DISTINCTIVE_CHARS
        return Anchor(
            of="lines",
            code=" ".join(self._digests[number] for number in cited),
            neighbours=" ".join(self._neighbours(line)),
            guards=" ".join(self._guards(line, _REACH // 3)),
            inputs=" ".join(self._inputs(cited)),
            is_unique=is_distinctive and len(self._numbers[self._digests[line]]) == 1,
        )

    def equal_lines_above(self, line: int) -> int:
        """How many earlier lines have the same code as this one."""
        return self._numbers[self._digests[line]].index(line)

    def has_line_of(self, anchor: Anchor) -> bool:
        """Whether the anchor's first line is anywhere in the file."""
        return anchor.code.partition(" ")[0] in self._numbers

    def locate(self, anchor: Anchor, old_line: int, *, is_same_file: bool) -> int | None:
        """The line at which an anchor's code is now. Unless that line is one of a kind, its neighbours must agree."""
        lines = self._numbers.get(anchor.code.partition(" ")[0], [])
        if len(lines) == 1 and anchor.is_unique and is_same_file:
            return lines[0]
        then = set(anchor.neighbours.split())
        shared = {line: len(then.intersection(self._neighbours(line))) for line in lines}
        best = min(lines, key=lambda line: (-shared[line], abs(line - old_line)), default=None)
        if best is None:
            return None
        # With an equal line gone from the file, the one that is left may be either of them.
        needed = len(then) / 2 if anchor.is_unique else len(then) * 2 / 3
        return best if shared[best] >= needed else None

    def is_unchanged(self, anchor: Anchor, line: int) -> bool:
        """Whether all the code of an anchor that was located at this line is as it was.

        A new line counts only if it assigns to a name that the cited lines depend on.
        """
        if anchor.of != "lines":
            return anchor.of == "quote" or anchor.code == self._whole
        code = anchor.code.split()
        cited = list(islice(self._code_from(line, 1), len(code)))
        if [self._digests[number] for number in cited] != code:
            return False
        has_guards = Counter(self._guards(line, _REACH)) >= Counter(anchor.guards.split())
        return has_guards and list(self._inputs(cited)) == anchor.inputs.split()

    @cached_property
    def _whole(self) -> str:
        return digest(*self._digests.values())

    def _cited(self, finding: Finding) -> list[int]:
        """The lines that a finding quotes, from its own line on. Empty if it quotes a line that was removed."""
        line = finding.line or 0
        quoted = [text for text in finding.quote.split("\n") if text.strip()]
        if line not in self._digests:
            return []
        following = list(islice(self._code_from(line, 1), len(quoted)))
        words = set(re.findall(r"\w+", finding.quote))
        own = set(re.findall(r"\w+", self.lines[line]))
        if words and own and len(words & own) * 2 <= min(len(words), len(own)):
            return []
        quote = "".join(finding.quote.split())
        last = max(
            (at for at, number in enumerate(following) if "".join(self.lines[number].split()) in quote), default=0
        )
        return following[: last + 1]

    def _code_from(self, line: int, step: int) -> Iterator[int]:
        """The numbers of the lines that are not blank, going up or down from this one."""
        return (number for number in range(line, line + step * _REACH, step) if number in self._digests)

    def _neighbours(self, line: int) -> list[str]:
        above = islice(self._block_from(line, -1), _NEIGHBOURS)
        below = islice(self._block_from(line, 1), _NEIGHBOURS)
        return [self._digests[number] for number in sorted([*above, *below])]

    def _block_from(self, line: int, step: int) -> Iterator[int]:
        """The code above or below a line, as far as it would move with it: a blank line at a lesser depth ends that."""
        depth = _indentation(self.lines[line])
        for last, number in pairwise(self._code_from(line, step)):
            is_after_blank = abs(number - last) > 1
            if is_after_blank and _indentation(self.lines[max(last, number)]) < depth:
                return
            yield number

    def _guards(self, line: int, reach: int) -> Iterator[str]:
        """The conditions above a line, and the exits without which they would stop nothing."""
        for number in islice(self._leading_to(line), reach):
            way_out = _EXIT.match(self.lines[number])
            if way_out:
                yield digest(way_out[1])  # what it returns or raises is no matter
            elif _GUARD.match(self.lines[number]):
                yield self._digests[number]

    def _inputs(self, cited: Sequence[int]) -> Iterator[str]:
        """The assignments above the cited lines to the names that those use, directly or through one another."""
        names = {name for number in cited for name in _NAME.findall(self.lines[number])}
        for number in self._leading_to(cited[0]):
            assignment = _ASSIGNMENT.match(self.lines[number].strip()[:_LONGEST_ASSIGNMENT])
            if assignment and names.intersection(_NAME.findall(assignment[1])):
                names.update(_NAME.findall(assignment[2]))
                yield self._digests[number]

    def _leading_to(self, line: int) -> Iterator[int]:
        """The lines from this one up to the head of its function, which is found by indentation."""
        depth = _indentation(self.lines[line])
        for number in self._code_from(line - 1, -1):
            text = self.lines[number]
            if _indentation(text) < depth and not (_GUARD.match(text) or _INNER_BLOCK.match(text)):
                return
            depth = min(depth, _indentation(text))
            if depth or not _indentation(text):  # at the top of a file, what is indented is other functions'
                yield number


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
