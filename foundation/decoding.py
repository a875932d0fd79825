"""Turning bytes into text, and telling text from binary data."""

import codecs
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from foundation.text import first_of

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

LINE_END = re.compile(r"\r\r?\n|\r|\n")

_UTF_8 = ("ascii", "utf_8")
_UNMARKED_UTF_16 = ("utf_16_le", "utf_16_be")
# One code page for each script: source code has too few words to tell similar ones apart.
_LIKELY_ENCODINGS = (
    *_UTF_8,
    *_UNMARKED_UTF_16,
    *("utf_16", "utf_32"),
    *("cp1252", "latin_1", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256"),
    *("cp932", "euc_jp", "gb18030", "cp950", "euc_kr"),
)
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x19\x1c-\x1f]")  # not those of layout, nor the escape of coloured logs
_SAMPLE_SIZE = 8192
_MOST_HOLES = 3


@dataclass(frozen=True)
class Decoded:
    """Text, and the encoding that it was read in."""

    text: str  # with `\n` line ends, and no byte-order mark
    encoding: str  # it names the byte order too, so it can give the same bytes back
    is_guess: bool  # the bytes are not UTF-8, and have no byte-order mark

    @property
    def guessed_encoding(self) -> str | None:
        return self.encoding if self.is_guess else None


def decode(raw: bytes) -> Decoded | None:
    """Read bytes as text. Returns None for binary data."""
    is_wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    if not is_wide and _is_full_of_controls(raw[:_SAMPLE_SIZE].decode("latin-1")):
        return None
    from charset_normalizer import from_bytes

    # Valid UTF-8 must stay among the matches, however odd its text is and whatever encoding it claims to have.
    matches = from_bytes(
        raw,
        steps=4,
        chunk_size=32_768,
        threshold=math.inf,
        cp_isolation=list(_LIKELY_ENCODINGS),
        preemptive_behaviour=False,
    )
    utf_8_first = sorted(matches, key=lambda match: match.encoding not in _UTF_8)
    match = next(filter(_is_text, utf_8_first), None)
    if match is None:
        return None
    text = str(match).replace("\0", "").rstrip("\x1a").lstrip("\ufeff")
    return Decoded(
        text=LINE_END.sub("\n", text) if "\r" in text else text,
        encoding=_codec_name(match),
        is_guess=not match.bom and match.encoding not in _UTF_8,
    )


def encoding_warnings(guessed_encodings: Mapping[str, str]) -> list[str]:
    """The warning that names the guessed encoding of each of these files, if there are any."""
    guesses = [f"{encoding} for {name}" for name, encoding in guessed_encodings.items()]
    remedy = "If that is wrong, save the text as UTF-8."
    return [f"Text that is not UTF-8 was read in a guessed encoding: {first_of(guesses)}. {remedy}"] if guesses else []


def _codec_name(match: "CharsetMatch") -> str:
    if match.encoding in ("utf_16", "utf_32"):
        byte_order = "le" if match.raw.startswith(codecs.BOM_UTF16_LE) else "be"
        return codecs.lookup(f"{match.encoding}_{byte_order}").name
    return "utf-8" if match.encoding in _UTF_8 else codecs.lookup(match.encoding).name


def _is_text(match: "CharsetMatch") -> bool:
    """Whether a match is text, rather than binary data that happens to be valid in its encoding."""
    text = str(match)
    sample = text[:_SAMPLE_SIZE]
    if match.encoding in _UNMARKED_UTF_16 and len(sample.encode("ascii", "ignore")) * 2 < len(sample):
        return False  # nearly any bytes spell Chinese characters in UTF-16
    if _is_full_of_controls(sample) or (text and not text.strip("\0")):
        return False
    return "\0" not in text.rstrip("\0")[:_SAMPLE_SIZE] or _is_log_with_holes(text)


def _is_full_of_controls(sample: str) -> bool:
    return len(_CONTROL.findall(sample)) * 20 > len(sample)


def _is_log_with_holes(text: str) -> bool:
    """Whether its NULs are only the run or two that a crash or a rotation leaves between readable lines."""
    pieces = re.split(r"\0+", text.strip("\0"), maxsplit=_MOST_HOLES + 1)
    sample = "".join(pieces)[:_SAMPLE_SIZE]
    return len(pieces) <= _MOST_HOLES + 1 and sample.count("\n") > 1 and not _CONTROL.search(sample)
