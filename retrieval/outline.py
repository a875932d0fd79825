"""What the index knows of one file: its units, and which terms each holds."""

import hashlib
import json
import zlib
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Self

from retrieval.syntax import Unit, split_into_units
from retrieval.terms import LINE_CHARS, WORD_OR_CALL, defined, messages, terms_of
from workspace.roles import family_of


def digest_of(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=12).hexdigest()


@dataclass(frozen=True, slots=True)
class Outline:
    """One file's units and terms.

    Each file has its own small inverted index, so that an edit replaces one value and readers need no lock.
    """

    digest: str
    units: list[Unit]
    sizes: "array[int]"  # words in each unit
    terms: "array[int]"  # sorted
    totals: "array[int]"  # how often each term occurs in the file
    offsets: "array[int]"  # where each term's postings begin
    postings: "array[int]"  # a unit's number, a count, a unit's number, ...

    @classmethod
    def of(cls, path: str, text: str, *, parse: bool = True) -> Self:
        """Index a file's text. Without `parse`, it is only cut into paragraphs."""
        units, definitions = split_into_units(path, text, parse=parse)
        lines = [line[:LINE_CHARS] for line in text.split("\n")]
        sizes = array("I")
        postings: defaultdict[int, list[int]] = defaultdict(list)
        for number, unit in enumerate(units):
            code = "\n".join(lines[unit.start - 1 : unit.end])
            words = WORD_OR_CALL.findall(code)
            quoted = messages(code) if family_of(path) else ()
            sizes.append(len(words))
            for term, count in Counter(chain(quoted, *map(terms_of, words))).items():
                postings[term] += number, count
        starts = [unit.start for unit in units]
        for name, line in definitions:
            after = bisect_right(starts, line)
            if name and after:
                postings[defined(name)] += after - 1, 1
        terms = sorted(postings)
        runs = [postings[term] for term in terms]
        totals = array("I", [sum(run[1::2]) for run in runs])
        offsets = array("I", accumulate(map(len, runs), initial=0))
        return cls(digest_of(text), units, sizes, array("I", terms), totals, offsets, array("I", chain(*runs)))

    def count(self, term: int) -> int:
        """How often the file holds a term."""
        at = bisect_left(self.terms, term)
        return self.totals[at] if at < len(self.terms) and self.terms[at] == term else 0

    def places(self, term: int) -> Iterator[tuple[int, int]]:
        """The number of each unit that holds the term, and how often it does."""
        at = bisect_left(self.terms, term)
        if at == len(self.terms) or self.terms[at] != term:
            return iter(())
        run = iter(self.postings[self.offsets[at] : self.offsets[at + 1]])
        return zip(run, run, strict=True)

    def between(self, first: int, last: int) -> range:
        """The numbers of the units that these lines touch."""
        begin = bisect_left(self.units, first, key=lambda unit: unit.end)
        return range(begin, bisect_right(self.units, last, key=lambda unit: unit.start))

    def pack(self) -> bytes:
        arrays = (self.sizes, self.terms, self.totals, self.offsets, self.postings)
        head = json.dumps([self.digest, self.units, [len(numbers) for numbers in arrays]]).encode()
        return zlib.compress(b"".join([head, b"\n", *(numbers.tobytes() for numbers in arrays)]), 1)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        """Read back what `pack` gave. Raises zlib.error if the bytes were damaged."""
        head, _, body = zlib.decompress(packed).partition(b"\n")
        digest, units, lengths = json.loads(head)
        numbers = array("I", body)
        arrays = (numbers[end - length : end] for end, length in zip(accumulate(lengths), lengths, strict=True))
        return cls(digest, list(map(Unit._make, units)), *arrays)
