"""Splitting code that is too much for one good review into parts, with related files together."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence

from foundation.text import counted, estimate_tokens
from review.sections import Section, excerpts_of, sections_of
from workspace.excerpt import Excerpt
from workspace.path_names import PathNames
from workspace.roles import FileRole, module_of, role_of, subject_of

Part = Sequence[Excerpt]


def tokens_of(excerpts: Sequence[Excerpt]) -> int:
    """The room that excerpts take in a prompt, which also lists their names."""
    return sum(excerpt.tokens + estimate_tokens(excerpt.label) + 1 for excerpt in excerpts)


def split(excerpts: Sequence[Excerpt], tokens: int) -> list[Part]:
    """Fill parts of up to so many tokens, source first. A file stays with its tests, unless they exceed a part."""
    parts: list[list[Excerpt]] = [[]]
    room = tokens
    for group in _related_groups(excerpts):
        whole = tokens_of(group) <= tokens
        for block in [group] if whole else (piece for excerpt in group for piece in _pieces(excerpt, tokens)):
            size = tokens_of(block)
            # A later piece of a diff would read as its newer version, so two never share a part.
            repeats = any(not new.start and new.path == old.path for new in block for old in parts[-1][-1:])
            if parts[-1] and (size > room or repeats):
                parts.append([])
                room = tokens
            parts[-1] += block
            room -= size
    return [part for part in parts if part]


def describe_parts(parts: Sequence[Part], path_names: PathNames, tokens: int) -> str:
    """A map of which files are in which part. If that would exceed so many tokens, it counts them by folder."""
    names = [list(dict.fromkeys(path_names.shorten(excerpt.file) for excerpt in part)) for part in parts]
    text = _numbered([", ".join(files) for files in names])
    for depth in (3, 2, 1):
        if estimate_tokens(text) > tokens:
            text = _numbered([_by_folder(files, depth) for files in names])
    return text if estimate_tokens(text) <= tokens else text[: tokens * 2].rpartition("\n")[0] + "\n(and further parts)"


def _numbered(descriptions: Sequence[str]) -> str:
    return "\n".join(f"Part {number}: {text}" for number, text in enumerate(descriptions, 1))


def _by_folder(files: Sequence[str], depth: int) -> str:
    folders = Counter("/".join(file.split("/")[:-1][:depth]) or "." for file in files)
    return ", ".join(f"{folder}/ ({counted(count, 'file')})" for folder, count in folders.items())


def _common_folder(files: Sequence[str]) -> str:
    """The folder that holds them all, with its closing slash; empty if there is none."""
    shared = os.path.commonprefix([file.replace("\\", "/") for file in files])  # noqa: RUF071 - some are no paths
    return files[0][: shared.rfind("/") + 1] if files else ""


def _related_groups(excerpts: Sequence[Excerpt]) -> list[list[Excerpt]]:
    """Put each test with the file that it is named after, and the groups in order of role, then folder."""
    top = _common_folder([excerpt.file for excerpt in excerpts])
    names = {excerpt.file: excerpt.file[len(top) :].replace("\\", "/") for excerpt in excerpts}
    sources: dict[str, list[str]] = {}  # by the name of their module
    for name in dict.fromkeys(names.values()):
        if role_of(name) is FileRole.SOURCE:
            sources.setdefault(module_of(name), []).append(name)
    groups: dict[str, list[Excerpt]] = {}
    for excerpt in sorted(excerpts, key=lambda excerpt: role_of(names[excerpt.file]).value):
        name = names[excerpt.file]
        candidates = sources.get(_tested_module(name), []) if role_of(name) is FileRole.TEST else []
        leader = max(candidates, key=lambda source: len(set(source.split("/")) & set(name.split("/"))), default=name)
        groups.setdefault(leader, []).append(excerpt)
    return [groups[leader] for leader in sorted(groups, key=lambda name: (role_of(name).value, name.split("/")))]


def _tested_module(test: str) -> str:
    """The module that a test file is named after; for `index.test.ts`, its folder."""
    folder, _, _ = test.rpartition("/")
    return module_of(f"{folder}/{subject_of(test)}.x".lstrip("/"))


def _pieces(excerpt: Excerpt, tokens: int) -> Iterator[list[Excerpt]]:
    """Cut one file, by its hunks if it is a diff, into pieces that each fit a part."""
    sections = sections_of(excerpt) if tokens_of([excerpt]) > tokens else []
    if not sections:
        yield [excerpt]
        return
    framing = tokens_of(excerpts_of(excerpt, sections[:1])) - sections[0].tokens + 20
    piece: list[Section] = []
    room = tokens - framing
    for section in sections:
        if piece and section.tokens > room:
            yield excerpts_of(excerpt, piece)
            piece = []
            room = tokens - framing
        piece.append(section)
        room -= section.tokens
    yield excerpts_of(excerpt, piece)
