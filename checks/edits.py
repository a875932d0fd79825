"""A model's edits, worked out against the project's files without writing to any."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from checks.patch import FileChange
from checks.source_text import EditError, SourceText
from conf import limits
from foundation.errors import InputError
from workspace.file_access import FileAccess
from workspace.project_file import NAME
from workspace.reading import UnreadableError, read_bytes
from workspace.walk import ignored_among

_OPENING = re.compile(r"^[ \t]*<(edit|write|delete) +path=[\"']([^\n]*?)[\"'] */?>[ \t]*\n?", re.MULTILINE)
_LEAVE = re.compile(r"^[ \t]*<leave +tests?=[\"']([^\n]+?)[\"'] */?>[ \t]*\n?", re.MULTILINE)
_SWAP = re.compile(r"\s*<old>\n?(.*?)(?:^[ \t]*)?</old>\s*<new>\n?(.*?)(?:^[ \t]*)?</new>", re.DOTALL | re.MULTILINE)
_FENCED = re.compile(r"```\w*\n(.*\n)```\s*", re.DOTALL)
_MOST_FILES = 200


class _Edit(NamedTuple):
    kind: str
    path: str  # as the model spelled it
    body: str


@dataclass(frozen=True)
class ProjectFiles:
    """A project's files, with those that came in the call laid over them. Its methods block."""

    root: Path
    access: FileAccess
    overlay: Mapping[str, bytes] = field(default_factory=dict)

    def writable(self, paths: Sequence[str]) -> list[str]:
        """Each path from the root, with links followed. Raises InputError if no patch may touch one of them."""
        files = [self._locate(spelled) for spelled in paths]
        ignored = ignored_among(files, self.root, self.access)
        for spelled, file in zip(paths, files, strict=True):
            if file in ignored:
                raise InputError(f"{spelled} may not be changed: it is installed, or git ignores it.")
        return [file.relative_to(self.root).as_posix() for file in files]

    def _locate(self, spelled: str) -> Path:
        if not spelled.strip() or not spelled.isprintable() or max(map(len, spelled.split("/"))) > 200:
            raise InputError(f"{spelled[:200]!r} is not a file's path.")
        file = Path(os.path.realpath(self.root / os.path.expanduser(spelled.strip().replace("\\", "/"))))  # noqa: PTH111
        if not file.is_relative_to(self.root):
            raise InputError(f"{spelled} is outside the project. Give a path inside it.")
        name = file.relative_to(self.root)
        folders = [self.root / parent for parent in name.parents[:-1]]
        if denial := self.access.denial_reason(file):
            raise InputError(f"{spelled} may not be changed ({denial}).")
        if file.name.lower() == NAME:
            raise InputError(f"{spelled} may not be changed: it decides which commands run.")
        if file.is_dir() or any(folder.is_file() for folder in folders):
            raise InputError(f"{spelled} is a folder, or lies under a file.")
        if any((folder / "pyvenv.cfg").exists() for folder in folders):
            raise InputError(f"{spelled} may not be changed: it is installed, or git ignores it.")
        return file

    def read(self, name: str) -> bytes | None:
        """A file's bytes, or None if there is no such file. Raises UnreadableError."""
        if name in self.overlay or not (self.root / name).exists():
            return self.overlay.get(name)
        return read_bytes(self.root / name, self.access, limits.FILE_BYTES)


def changes_in(answer: str, tree: ProjectFiles) -> list[FileChange]:
    """Work out all of an answer's edits, or raise InputError with words that the model can act on."""
    originals: dict[str, SourceText] = {}
    texts: dict[str, str | None] = {}
    edits = list(_edits_in(answer.replace("\r\n", "\n")))
    names = tree.writable([edit.path for edit in edits])
    name = ""
    try:
        for edit, name in zip(edits, names, strict=True):
            if name not in originals:
                originals[name] = SourceText(tree.read(name), tree.access.secrets, str(tree.root / name))
                texts[name] = originals[name].shown
            if len(texts) > _MOST_FILES:
                raise EditError(f"a patch may change at most {_MOST_FILES} files")
            texts[name] = _edited(edit.kind, edit.body, texts[name], name)
        changes = []
        for name, text in texts.items():
            original = originals[name]
            changes.append(FileChange(name, original.raw, None if text is None else original.rewritten(text)))
    except (EditError, UnreadableError) as error:
        raise InputError(f"{name}: {error}.") from None
    for change in changes:
        if any(folder.as_posix() in texts for folder in Path(change.path).parents):
            raise InputError(f"{change.path} lies under a file.")
    return [change for change in changes if change.before != change.after]


def prose_of(answer: str) -> str:
    """What the model says before its first edit."""
    prose = _LEAVE.sub("", _OPENING.split(answer, 1)[0])
    return prose.strip().removesuffix("```xml").removesuffix("```").strip()


def left_failing(answer: str) -> tuple[str, ...]:
    """The starts of the names of tests that, the model says, failed before and are no part of its task."""
    return tuple(_LEAVE.findall(answer))


def _edits_in(answer: str) -> Iterator[_Edit]:
    position = 0
    while opening := _OPENING.search(answer, position):
        kind, path = opening.groups()
        try:
            body, position = _body(answer, kind, opening.end())
        except EditError as error:
            raise InputError(f"{path[:200]}: {error}.") from None
        yield _Edit(kind, path, body)


def _body(answer: str, kind: str, start: int) -> tuple[str, int]:
    if kind == "delete":
        return "", start
    closing = re.compile(rf"(?:^[ \t]*)?</{kind}>[ \t]*$", re.MULTILINE).search(answer, start)
    if not closing:
        raise EditError(f"<{kind}> is never closed, so the answer may have been cut off")
    return answer[start : closing.start()], closing.end()


def _edited(kind: str, body: str, text: str | None, name: str) -> str | None:
    if kind == "write":
        fenced = None if name.endswith(".md") else _FENCED.fullmatch(body)
        return fenced[1] if fenced else body
    if text is None:
        raise EditError("there is no such file; <write> creates one")
    if kind == "delete":
        return None
    position = 0
    while swap := _SWAP.match(body, position):
        text = _swap(text, swap[1], swap[2])
        position = swap.end()
    if not position or body[position:].strip():
        raise EditError("<edit> must hold pairs of <old> and <new>, and nothing else")
    return text


def _swap(text: str, old: str, new: str) -> str:
    """Replace the one place that `old` quotes: as whole lines, whatever spaces end them, or else as part of one."""
    if not old.strip():
        raise EditError("<old> is empty; quote a line next to the place")
    lines = "".join(rf"{re.escape(line.rstrip())}[ \t]*\n" for line in old.removesuffix("\n").split("\n"))
    whole = new if new.endswith("\n") or not new else f"{new}\n"
    for pattern, replacement in ((f"^{lines}", whole), (re.escape(old.removesuffix("\n")), new.removesuffix("\n"))):
        found = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text, re.MULTILINE)]
        if len(found) > 1:
            raise EditError(f"<old> matches {len(found)} places; add lines until it matches one:\n{old[:300]}")
        if found:
            return text[: found[0][0]] + replacement + text[found[0][1] :]
    raise EditError(f"<old> is not in the file; copy it exactly, without line numbers:\n{old[:300]}")
