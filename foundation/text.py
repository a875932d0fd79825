"""Text for wires, prompts and messages: making it valid, estimating its tokens, and wording counts and lists."""

import re
from collections.abc import Sequence

CHARS_PER_TOKEN = 3

_SURROGATE = re.compile("[\ud800-\udfff]")
# Control characters, and the marks that reorder a line so that it reads differently from what it is.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# What a job's runner obeys: `::name::` at the start of a line, and `##[name]` anywhere. Other names may be C++ or Rust.
_COMMAND_NAME = r"(?:(?:add|remove|set|save|stop)-\w+|error|warning|notice|debug|echo|(?:end)?group)"
_WORKFLOW_COMMAND = re.compile(
    rf"^[^\S\n]*(?=::{_COMMAND_NAME}(?: .*)?::)|##(?=\[{_COMMAND_NAME}[\] ])", re.MULTILINE | re.IGNORECASE
)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no UTF-8 wire or store accepts, and join halves that a stream split."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def with_controls_spelled(text: str) -> str:
    """The text with each character that acts instead of showing spelled out, as `\\x1b`."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], well_formed(text).replace("\r\n", "\n"))


def without_workflow_commands(text: str) -> str:
    """The text with an invisible break in whatever GitHub Actions or Gitea Actions would obey in a job's log."""
    return _WORKFLOW_COMMAND.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens, on the high side: vendors count differently, and an overflow costs a round trip."""
    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    return -(-size // CHARS_PER_TOKEN)


def counted(count: int, noun: str) -> str:
    """A number with its noun, such as "1 file" or "2,000 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_of(names: Sequence[str], most: int = 5) -> str:
    """The first few names and a count of the rest, for a message that must stay short."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
