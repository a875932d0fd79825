"""Choosing the code for the last pass: the places where one part's changes meet another's."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from review.sections import Section, excerpts_of, sections_of
from review.splitting import Part
from workspace.excerpt import Excerpt
from workspace.roles import FileRole, role_of

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{3,}")
_DEFINITION = re.compile(
    r"\b(?:def|class|fn|func|function|interface|type|struct|enum|trait|const|let|var|val)\s+(?:\([^)]*\)\s*)?(\w{4,})"
    r"|^\s*([A-Z][A-Z0-9_]{3,})\s*[:=]",
    re.MULTILINE,
)
_COMMON = 12  # a name in more sections than this says little about any two of them
_DEFINED_WEIGHT = 4
_OTHER_ROLE_WEIGHT = 0.3
_FRAMING_TOKENS = 120


class _Place(NamedTuple):
    part: int
    excerpt: int  # its position in the part
    section: Section


def meeting_places(parts: Sequence[Part], tokens: int) -> list[Excerpt]:
    """The sections that share a rare name with another part, as far as they fit. This blocks.

    A name counts if one of them changed it. Those that share one are taken together, since either alone shows nothing.
    """
    places = [
        _Place(number, position, section)
        for number, part in enumerate(parts)
        for position, excerpt in enumerate(part)
        for section in sections_of(excerpt)
    ]
    users = defaultdict(list)  # positions in `places`, by name
    changed = set()
    defined: set[str] = set()
    for at, place in enumerate(places):
        for name in set(_NAME.findall(place.section.text)):
            users[name].append(at)
        changed.update(_NAME.findall("\n".join(place.section.changed)))
        defined.update(defined_names(place.section.changed))

    def weight(name: str) -> float:
        files = (parts[places[at].part][places[at].excerpt].file for at in users[name])
        in_source = sum(role_of(file) is FileRole.SOURCE for file in files) > 1
        return (_DEFINED_WEIGHT if name in defined else 1) * (1 if in_source else _OTHER_ROLE_WEIGHT) / len(users[name])

    shared = [
        name for name in changed if len(users[name]) <= _COMMON and len({places[at].part for at in users[name]}) > 1
    ]
    chosen: set[int] = set()
    for name in sorted(shared, key=lambda name: (-weight(name), name)):
        more = set(users[name]) - chosen
        size = sum(places[at].section.tokens + _FRAMING_TOKENS for at in more)
        if size <= tokens:
            chosen |= more
            tokens -= size
    return _as_excerpts([places[at] for at in sorted(chosen)], parts)


def defined_names(lines: Sequence[str]) -> set[str]:
    """The functions, types, variables and constants that these lines seem to define."""
    return {name for names in _DEFINITION.findall("\n".join(lines)) for name in names if name}


def _as_excerpts(places: Sequence[_Place], parts: Sequence[Part]) -> list[Excerpt]:
    """One excerpt for each diff, even one that was spread over parts, and one for each run of a file's lines."""
    groups: dict[object, tuple[Excerpt, list[Section]]] = {}
    for place in places:
        excerpt = parts[place.part][place.excerpt]
        key = (place.part, place.excerpt) if excerpt.start else excerpt.path
        groups.setdefault(key, (excerpt, []))[1].append(place.section)
    return [each for excerpt, sections in groups.values() for each in excerpts_of(excerpt, sections)]
