"""Standard input, which hooks and CI steps often leave open without ever writing to it."""

import os
import re
import sys
import threading
from contextlib import suppress

from cli.terminal import warn
from conf import limits
from conf.errors import InputError
from conf.text import decode

_FIRST_BYTE_SECONDS = 2
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # some test runners colour a pipe too


def read_piped(*, wait: bool) -> str:
    """All of the input. Without `wait`, none from a terminal, nor from a pipe that stays silent for a moment."""
    try:
        descriptor = sys.stdin.fileno()
    except (AttributeError, OSError, ValueError):
        return ""
    if os.isatty(descriptor) and not wait:
        return ""
    received, spoke = bytearray(), threading.Event()

    def read() -> None:
        with suppress(OSError):
            while len(received) <= limits.FILE_BYTES and (chunk := os.read(descriptor, limits.MIB)):
                received.extend(chunk)
                spoke.set()
        spoke.set()

    # A thread, because Windows cannot poll a pipe.
    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    if not (wait or spoke.wait(_FIRST_BYTE_SECONDS)):
        warn(f"Standard input was silent for {_FIRST_BYTE_SECONDS} s and was not read. Add - to wait for it.")
        return ""
    while reader.is_alive():
        reader.join(0.2)  # on Windows, Ctrl-C cannot end a join that has no limit
    if len(received) > limits.FILE_BYTES:
        raise InputError(f"The piped input is over {limits.FILE_BYTES // limits.MIB} MiB. Pipe the part that matters.")
    text = decode(bytes(received))
    if text is None:
        raise InputError("The piped input is not text. Give an image with --image.")
    return _COLOUR.sub("", text) if text.strip() else ""


def prompt_from(words: list[str] | None, example: str) -> str:
    """The words, then whatever is piped in."""
    typed = " ".join(word for word in words or [] if word != "-").strip()
    nothing_else = not typed and not (sys.stdin and sys.stdin.isatty())
    prompt = f"{typed}\n\n{read_piped(wait='-' in (words or []) or nothing_else)}".strip("\n")
    if not prompt:
        raise InputError(f"There is no prompt. Give one, or pipe it in: {example}")
    return prompt
