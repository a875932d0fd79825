"""A file as a model was shown it, and the way back from the model's version to the file's own bytes."""

import re
from collections import Counter

from checks.patch import steps_between
from foundation.decoding import LINE_END, decode
from foundation.redaction import MASK
from workspace.diffs.masking import mask_text

_LINE = re.compile(rf"([^\r\n]*)({LINE_END.pattern})")
_BOM = "\ufeff"


class EditError(Exception):
    """Why one file cannot be changed as asked."""


class SourceText:
    """A file's lines as they are on the disk, beside the masked text that a model sees of them."""

    def __init__(self, raw: bytes | None, secrets: tuple[str, ...], path: str) -> None:
        """`raw` is None for a file that does not exist yet. `path` must be the one that it was masked by when shown."""
        self.raw = raw
        content = raw or b""
        decoded = decode(content)
        if decoded is None:
            raise EditError("it is a binary file")
        self._encoding = decoded.encoding
        exact = content.decode(self._encoding)
        body = exact.removeprefix(_BOM)
        if LINE_END.sub("\n", body) != decoded.text or exact.encode(self._encoding) != content:
            raise EditError("it has bytes that are not valid in its encoding, which an edit would destroy")
        self._mark = exact.removesuffix(body)
        self._newline = Counter(LINE_END.findall(body) or ["\n"]).most_common(1)[0][0]
        self._lacks_final_newline = bool(decoded.text) and not decoded.text.endswith("\n")
        self._spells_mask = MASK in decoded.text
        masked, _ = mask_text(decoded.text, secrets, path)
        if self._lacks_final_newline:
            body += self._newline
            masked += "\n"
        self._lines: list[tuple[str, str]] = _LINE.findall(body)
        self.shown = None if raw is None else masked

    def rewritten(self, text: str) -> bytes:
        """The file's bytes for the model's version of its text. Raises EditError.

        Lines that the model left alone keep their bytes, secrets included. New ones get the file's usual line end.
        """
        old = _split(self.shown or "")
        new = _split(text)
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
        if lines and self._lacks_final_newline:
            lines[-1] = (lines[-1][0], "")
        try:
            return (self._mark + "".join(line + end for line, end in lines)).encode(self._encoding)
        except UnicodeEncodeError as error:
            raise EditError(
                f"its encoding, {self._encoding}, lacks {error.object[error.start]!r}; use an escape"
            ) from None


def _split(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
