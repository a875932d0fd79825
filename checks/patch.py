"""Changes as a diff that `git apply` takes, and that shows no secret of the files it changes."""

import base64
import hashlib
import os
import re
import string
import zlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher, unified_diff
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from workspace.diffs.masking import mask_text

_NO_NEWLINE = "\n\\ No newline at end of file\n"
_LENGTHS = string.ascii_uppercase + string.ascii_lowercase  # a binary patch's line starts with its size as a letter


Steps = Sequence[tuple[str, int, int, int, int]]


def steps_between(old: Sequence[Hashable], new: Sequence[Hashable]) -> Steps:
    """The steps that turn one sequence into the other, as difflib's opcodes.

    difflib's shortcut takes repeated lines for changed ones, so only a long file gets it.
    """
    return SequenceMatcher(None, old, new, autojunk=len(old) > 5000).get_opcodes()


@dataclass(frozen=True)
class FileChange:
    """One file's bytes before and after a patch."""

    path: str  # from the project's top
    before: bytes | None  # None: the file is new
    after: bytes | None  # None: it is deleted

    @cached_property
    def lines(self) -> tuple[list[bytes], list[bytes]]:
        return re.findall(rb".*\n|.+", self.before or b""), re.findall(rb".*\n|.+", self.after or b"")

    @cached_property
    def steps(self) -> Steps:
        return steps_between(*self.lines)

    @property
    def ranges(self) -> list[tuple[int, int]]:
        """The new file's lines that were written."""
        return [(start + 1, end) for kind, _, _, start, end in self.steps if kind != "equal" and end > start]


def diff(changes: Sequence[FileChange], root: Path, secrets: tuple[str, ...]) -> tuple[str, list[str]]:
    """The diff, and the files that it has in git's binary form because text could not carry them. This blocks."""
    parts = []
    encoded = []
    for change in changes:
        old = _quoted(f"a/{change.path}")
        new = _quoted(f"b/{change.path}")
        parts.append(f"diff --git {old} {new}\n")
        if change.before is None:
            parts.append("new file mode 100644\n")
        elif change.after is None:
            runs = os.name == "posix" and os.access(root / change.path, os.X_OK)
            parts.append(f"deleted file mode {100755 if runs else 100644}\n")
        hunks = _hunks(change, root, secrets)
        if hunks is None:
            parts.append(_binary(change))
            encoded.append(change.path)
        elif hunks:
            old = "/dev/null" if change.before is None else old
            new = "/dev/null" if change.after is None else new
            parts.append(f"--- {old}\n+++ {new}\n{hunks}")
    return "".join(parts), encoded


def _quoted(path: str) -> str:
    return '"' + path.replace('"', '\\"') + '"' if re.search(r'[ "]', path) else path


def _hunks(change: FileChange, root: Path, secrets: tuple[str, ...]) -> str | None:
    """The text hunks of a change. None if the file is not UTF-8, or if even one line of context would show a secret."""
    try:
        old, new = ([line.decode() for line in side] for side in change.lines)
    except UnicodeDecodeError:
        return None
    masked = mask_text("".join(old), secrets, str(root / change.path))[0].split("\n")
    secret = {line for line, shown in zip(old, masked, strict=False) if line.removesuffix("\n") != shown}
    for context in (3, 1):
        lines = list(unified_diff(old, new, n=context))[2:]
        if not any(line[1:] in secret or "\0" in line for line in lines):
            return "".join(line if line.endswith("\n") else line + _NO_NEWLINE for line in lines)
    return None


def _binary(change: FileChange) -> str:
    """A change in git's binary form.

    A delta names the kept bytes by position, so it holds only what the model wrote.
    """
    kind, payload = ("delta", b"".join(_delta(change))) if change.before and change.after else ("literal", change.after)
    packed = zlib.compress(payload or b"")
    chunks = (packed[at : at + len(_LENGTHS)] for at in range(0, len(packed), len(_LENGTHS)))
    body = "".join(f"{_LENGTHS[len(chunk) - 1]}{base64.b85encode(chunk, pad=True).decode()}\n" for chunk in chunks)
    index = f"index {_blob_id(change.before)}..{_blob_id(change.after)}"
    return f"{index}\nGIT binary patch\n{kind} {len(payload or b'')}\n{body}\n"


def _delta(change: FileChange) -> Iterator[bytes]:
    """Encode a change as git's delta instructions. See "Deltified representation" in gitformat-pack(5)."""
    old, new = change.lines
    offsets = [0, *accumulate(map(len, old))]
    for size in (offsets[-1], sum(map(len, new))):
        while size >= 0x80:
            yield bytes([size & 0x7F | 0x80])
            size >>= 7
        yield bytes([size])
    for kind, start, end, new_start, new_end in change.steps:
        if kind == "equal":  # a file is under 16 MiB, the most that one instruction copies
            yield b"\xff" + offsets[start].to_bytes(4, "little") + (offsets[end] - offsets[start]).to_bytes(3, "little")
        else:
            written = b"".join(new[new_start:new_end])
            for at in range(0, len(written), 0x7F):
                yield bytes([len(written[at : at + 0x7F])]) + written[at : at + 0x7F]


def _blob_id(content: bytes | None) -> str:
    if content is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
