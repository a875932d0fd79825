"""Giving findings their ids.

A new id is a hash of the file's name, the cited line and the class of fault, so two machines come to the same one. A
finding that is like a known one, at the place to which that one's code has moved, takes its id instead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from review.finding import Finding
from review.kinds import KINDS, VAGUE_KINDS, kinds_of
from review.memory.anchors import Anchor, digest
from review.memory.records import ID_CHARS, KnownFinding
from review.memory.sources import Sources
from review.similarity import FindingFeatures, similarity

_TEXT_CHARS = 2000
_SAME_TITLE = 10  # more than any likeness of other words


class Identified(NamedTuple):
    """A finding with its id, and what is to be kept of it."""

    finding: Finding
    known: KnownFinding


def identify(
    findings: Sequence[Finding], known: Sequence[KnownFinding], earlier: Sequence[Finding], sources: Sources
) -> list[Identified]:
    """Give each finding an id of its own. `earlier` are the last review's, whose ids outlast an edit of their line."""
    anchors = [sources.source(finding.file).anchor(finding) for finding in findings]
    ids = {position: finding.id for position, finding in enumerate(findings) if finding.id}
    features = [FindingFeatures(finding) for finding in findings]
    _assign(ids, _matches_with_known(features, anchors, known, sources))
    _assign(ids, _matches_with_earlier(features, earlier, known, sources))
    taken = {*ids.values(), *(each.id for each in known)}
    # In an order that does not depend on the reviewer's, since of two alike the first gets the plainer hash.
    for position in sorted(range(len(findings)), key=lambda position: findings[position].title):
        if position not in ids:
            candidates = _possible_ids(findings[position], anchors[position], sources)
            ids[position] = next(candidate for candidate in candidates if candidate not in taken)
            taken.add(ids[position])
    named = [replace(finding, id=ids[position]) for position, finding in enumerate(findings)]
    return [Identified(each, _to_known(each, anchor, sources)) for each, anchor in zip(named, anchors, strict=True)]


def likeness(finding: FindingFeatures, anchor: Anchor, known: KnownFinding, sources: Sources) -> float:
    """Above 0 if a finding is the known one: the same fault, in the same code."""
    place = sources.locate(known)
    now = finding.finding
    if place is None or place.file != now.file:
        return 0
    if known.anchor.of == "lines":
        quote = sources.shown_line(place.file, place.line or 0)
        then = known.as_finding(place.file, place.line, quote)
    elif known.anchor.of == anchor.of and (anchor.of == "file" or known.anchor.code == anchor.code):
        then = known.as_finding(place.file, now.line if anchor.of == "quote" else known.line, now.quote)
    else:
        return 0
    score = similarity(FindingFeatures(then), finding)
    if then.line == now.line and is_same_title(then.title, now.title):
        return score + _SAME_TITLE
    return score


def is_same_title(one: str, other: str) -> bool:
    """Whether two titles differ in no more than case, spacing and a full stop."""
    return one.casefold().rstrip(". ").split() == other.casefold().rstrip(". ").split()


class _Match(NamedTuple):
    score: float
    position: int
    id: str


def _assign(ids: dict[int, str], matches: Iterator[_Match]) -> None:
    """Hand out ids, the surest match first, and each only once."""
    used = set(ids.values())
    for match in sorted(matches, key=lambda match: -match.score):
        if match.score and match.position not in ids and match.id not in used:
            ids[match.position] = match.id
            used.add(match.id)


def _matches_with_known(
    features: Sequence[FindingFeatures], anchors: Sequence[Anchor], known: Sequence[KnownFinding], sources: Sources
) -> Iterator[_Match]:
    for each in known:
        if sources.locate(each):
            for position, finding in enumerate(features):
                yield _Match(likeness(finding, anchors[position], each, sources), position, each.id)


def _matches_with_earlier(
    features: Sequence[FindingFeatures], earlier: Sequence[Finding], known: Sequence[KnownFinding], sources: Sources
) -> Iterator[_Match]:
    """Matches with the earlier findings whose code cannot be found, since it was edited."""
    earlier_ids = {each.id for each in earlier}
    located = {each.id for each in known if each.id in earlier_ids and sources.locate(each)}
    for each in earlier:
        if each.id and each.id not in located:
            then = FindingFeatures(each)
            for position, finding in enumerate(features):
                yield _Match(similarity(then, finding, across_edits=True), position, each.id)


def _possible_ids(finding: Finding, anchor: Anchor, sources: Sources) -> Iterator[str]:
    """The ids that a new finding may have, the one that depends least on its wording first."""
    code = finding.quote
    if anchor.of == "lines" and finding.line:
        equal_lines = sources.source(finding.file).equal_lines_above(finding.line)
        code = f"{sources.shown_line(finding.file, finding.line)}#{equal_lines}"
    parts = [sources.relative_name(finding.file), code, _class_of(finding)]
    if code:
        yield digest(*parts, length=ID_CHARS)
    for attempt in count():
        yield digest(*parts, finding.title.casefold(), str(attempt), length=ID_CHARS)


def _class_of(finding: Finding) -> str:
    """The class of fault. The wording decides if it can, since a reviewer's `kind` may be absent or vary."""
    for text in (finding.title, finding.detail):
        kinds = kinds_of(text[:_TEXT_CHARS])
        if kinds:
            return min(kinds, key=KINDS.index)
    return "" if finding.kind in VAGUE_KINDS else finding.kind


def _to_known(finding: Finding, anchor: Anchor, sources: Sources) -> KnownFinding:
    return KnownFinding(
        id=finding.id,
        file=sources.relative_name(finding.file),
        line=finding.line,
        severity=finding.severity,
        title=finding.title[:_TEXT_CHARS],
        detail=finding.detail[:_TEXT_CHARS],
        fix=finding.fix[:_TEXT_CHARS],
        kind=finding.kind,
        anchor=anchor,
    )
