"""Bytes as people save them, turned into text; and what that text costs."""

import codecs
import re
from collections.abc import Sequence

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DECLARED = re.compile(rb"(?:coding[:=]|charset=)[ \t]*[\"']?([-\w.]+)")
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SAMPLE = 8192
_MOST_HOLES = 3
CHARS_PER_TOKEN = 3


def decode(raw: bytes) -> str | None:
    """The text with `\\n` line ends and no byte-order mark, or None for binary data."""
    encoding = next((name for mark, name in _MARKS if raw.startswith(mark)), None) or _unmarked_utf16(raw)
    if encoding:
        text = raw.decode(encoding, "replace")
    elif _is_binary(raw):
        return None
    else:
        text = _decode_eight_bit(raw.replace(b"\0", b""))
    text = text.rstrip("\0\x1a").lstrip("\ufeff")
    sample = text[:_SAMPLE]
    if (raw.strip(b"\0") == b"" and raw) or len(_CONTROL.findall(sample)) * 20 > len(sample):
        return None
    return re.sub(r"\r\r?\n|\r", "\n", text) if "\r" in text else text


def _is_binary(raw: bytes) -> bool:
    """A NUL means binary data, except for the hole or two that a crash or a rotation leaves in a log."""
    body = raw.rstrip(b"\0")
    if b"\0" not in body[:_SAMPLE]:
        return False
    pieces = re.split(rb"\0+", body.lstrip(b"\0"), maxsplit=_MOST_HOLES + 1)
    sample = b"".join(pieces)[:_SAMPLE].decode("utf-8", "replace")[:-1]  # the cut may split a character
    readable = sample.count("\n") > 1 and "\ufffd" not in sample and not _CONTROL.search(sample)
    return len(pieces) > _MOST_HOLES + 1 or not readable


def _unmarked_utf16(raw: bytes) -> str | None:
    sample = raw[:_SAMPLE]
    even, odd, pairs = sample[0::2].count(0), sample[1::2].count(0), len(sample) // 2
    if odd > pairs * 0.6 and even <= pairs * 0.02:
        return "utf-16-le"
    if even > pairs * 0.6 and odd <= pairs * 0.02:
        return "utf-16-be"
    return None


def _decode_eight_bit(raw: bytes) -> str:
    try:
        return raw.decode("utf-8")
    except UnicodeDecodeError:
        lenient = raw.decode("utf-8", "replace")
    damaged = lenient.count("\ufffd")
    if len(lenient) - len(lenient.encode("ascii", "ignore")) > damaged * 3:
        return lenient  # UTF-8 with a few stray bytes, as in a log that was cut mid-character
    if declared := _DECLARED.search(raw[:512]):
        try:
            return raw.decode(declared[1].decode())
        except (LookupError, ValueError):
            pass
    # Accents that stand alone among ASCII letters mean a Western code page, which detectors misjudge in short files.
    runs = _HIGH_RUN.findall(raw[: 64 * _SAMPLE])
    if sum(map(len, runs)) < len(runs) * 1.6:
        return raw.decode("cp1252", "replace")
    from charset_normalizer import from_bytes

    guess = from_bytes(b"\n".join(line for line in raw.split(b"\n") if not line.isascii())[: 8 * _SAMPLE]).best()
    return raw.decode(guess.encoding if guess else "cp1252", "replace")


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no UTF-8 wire or store accepts, and join halves that a stream split."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def estimate_tokens(text: str) -> int:
    """A deliberately high estimate: every vendor counts differently, and an overflow costs a round trip."""
    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    return -(-size // CHARS_PER_TOKEN)


def counted(count: int, noun: str) -> str:
    """A number with its noun, such as "1 file" or "2,000 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_of(names: Sequence[str], most: int = 5) -> str:
    """A list for a message, which must stay short however long the list is."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
