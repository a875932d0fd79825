"""A file as a model was shown it, and the way back from the model's version to the file's own bytes."""

import re
from collections import Counter
from contextlib import suppress
from encodings.aliases import aliases

from checks.patch import steps_between
from foundation.redaction import MASK
from foundation.text import decode
from workspace.diffs.masking import mask_text

_LINE = re.compile(r"([^\r\n]*)(\r\r?\n|\r|\n)")  # the line ends that `decode` knows
_BOM = "\ufeff"
_LIKELY_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "cp1252")


class EditError(Exception):
    """Why one file cannot be changed as asked."""


class SourceText:
    def __init__(self, raw: bytes | None, secrets: tuple[str, ...], path: str) -> None:
        """`raw` is None for a file that does not exist yet. `path` must be the one that it was masked by when shown."""
        self.raw = raw
        if (plain := decode(raw or b"")) is None:
            raise EditError("it is a binary file")
        self._encoding, exact = _exact_text(raw or b"", plain)
        self._mark = _BOM if exact.startswith(_BOM) else ""
        self._open_ended = bool(plain) and not plain.endswith("\n")
        self._newline = Counter(end for _, end in _LINE.findall(exact) or [("", "\n")]).most_common(1)[0][0]
        self._lines: list[tuple[str, str]] = _LINE.findall(exact[len(self._mark) :] + self._newline * self._open_ended)
        self._spells_mask = MASK in plain
        self.shown = None if raw is None else mask_text(plain, secrets, path)[0] + "\n" * self._open_ended

    def rewritten(self, text: str) -> bytes:
        """Lines that the model left alone keep their bytes, secrets included. New ones follow the file's habits."""
        old, new = _split(self.shown or ""), _split(text)
        hidden = {at for at, line in enumerate(old) if line != self._lines[at][0]}
        lines: list[tuple[str, str]] = []
        for kind, start, end, new_start, new_end in steps_between(old, new):
            if kind == "equal":
                lines += self._lines[start:end]
                continue
            written = new[new_start:new_end]
            if any(MASK in line for line in written) and (hidden & set(range(start, end)) or not self._spells_mask):
                raise EditError(f"{MASK} stands for a secret; leave such a line exactly as it is, or do without it")
            # A secret of several lines is shown as the mask and then empty lines.
            if any(at in hidden and MASK not in old[at] for at in (start, end) if at < len(old)):
                raise EditError(f"the lines after {MASK} are part of a secret; leave them as they are")
            lines += [(line, self._newline) for line in written]
        if lines and self._open_ended:
            lines[-1] = (lines[-1][0], "")
        try:
            return (self._mark + "".join(line + end for line, end in lines)).encode(self._encoding)
        except UnicodeEncodeError as error:
            raise EditError(
                f"its encoding, {self._encoding}, lacks {error.object[error.start]!r}; use an escape"
            ) from None


def _split(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _exact_text(raw: bytes, plain: str) -> tuple[str, str]:
    """The encoding that gives the text that was shown and, from that, the very same bytes."""
    for encoding in (*_LIKELY_ENCODINGS, *sorted(set(aliases.values()))):
        with suppress(ValueError, LookupError):
            exact = raw.decode(encoding)
            if re.sub(r"\r\r?\n|\r", "\n", exact.removeprefix(_BOM)) == plain and exact.encode(encoding) == raw:
                return encoding, exact
    raise EditError("it has bytes that are not valid in its encoding, which an edit would destroy")
