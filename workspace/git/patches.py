"""Git's patch output, file by file."""

import os
import re
from dataclasses import dataclass

_START = re.compile(rb"^(?=diff --git |\* Unmerged path )", re.MULTILINE)
_MOVED = re.compile(rb"^(?:rename|copy) from (.*)\n(?:rename|copy) to (.*)", re.MULTILINE)
_HUNK = re.compile(rb"@@ -\S+ \+(\d+)")
_UNMERGED = b"* Unmerged path "


@dataclass(frozen=True)
class Patch:
    """Names are relative to the top of the work tree."""

    name: str
    old_name: str
    text: bytes

    @property
    def unmerged(self) -> bool:
        return self.text.startswith(_UNMERGED)

    @property
    def binary(self) -> bool:
        return b"\nBinary files " in self.text

    @property
    def old_submodule_commit(self) -> str | None:
        moved = re.search(rb"\nindex \S+ 160000\n(?:.*\n){3}-Subproject commit ([0-9a-f]+)", self.text)
        return moved[1].decode() if moved else None

    @property
    def changed(self) -> list[tuple[int, int]]:
        """Runs of lines in the new file. A removal counts as the line before it."""
        runs: list[tuple[int, int]] = []
        number = 0  # of the next line; 0 in the header, and in a file that is gone
        lines = self.text.split(b"\n")
        for line, following in zip(lines, [*lines[1:], b""], strict=True):
            if hunk := _HUNK.match(line):
                number = int(hunk[1])
            elif number and line[:1] in (b"+", b" "):
                if line[:1] == b"+":
                    _extend(runs, number)
                number += 1
            elif number and line[:1] == b"-" and following[:1] in (b" ", b""):
                _extend(runs, max(number - 1, 1))
        return runs


def _extend(runs: list[tuple[int, int]], number: int) -> None:
    if runs and number <= runs[-1][1] + 1:
        runs[-1] = (runs[-1][0], number)
    else:
        runs.append((number, number))


def split_patches(output: bytes) -> dict[str, Patch]:
    """By new name. A file that changed its type comes as a removal and an addition, which are joined."""
    patches: dict[str, Patch] = {}
    for text in filter(None, _START.split(output)):
        old, new = _names(text)
        patches[new] = Patch(new, old, patches[new].text + text if new in patches else text)
    return patches


def _names(text: bytes) -> tuple[str, str]:
    first = text.partition(b"\n")[0]
    if first.startswith(_UNMERGED):
        name = os.fsdecode(first.removeprefix(_UNMERGED))
    elif moved := _MOVED.search(text):
        return _unquote(moved[1]), _unquote(moved[2])
    else:
        both = first.removeprefix(b"diff --git ")  # the same name twice, so spaces in it do no harm
        name = _unquote(both[: len(both) // 2]).removeprefix("a/")
    return name, name


def _unquote(name: bytes) -> str:
    return os.fsdecode(name[1:-1].decode("unicode_escape").encode("latin-1") if name.startswith(b'"') else name)
