"""Standard input, which hooks and CI steps often leave open without ever writing to it."""

import os
import re
import sys
import threading
from contextlib import suppress
from pathlib import Path

from cli.terminal import warn
from conf import limits
from foundation.decoding import encoding_warnings
from foundation.errors import InputError
from tools.base import Reply
from workspace.diffs.parser import decode_diff

_FIRST_BYTE_SECONDS = 2
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # some test runners colour a pipe too


class PipedInput:
    """Standard input, read in the background from the moment that it is asked for."""

    def __init__(self) -> None:
        self._received = bytearray()
        self._data_or_end = threading.Event()
        self.unread = False  # it was given up on while it was still open
        self.warnings: list[str] = []

    @property
    def came_late(self) -> bool:
        """Whether anything has arrived since it was given up on."""
        return self.unread and bool(self._received.strip())

    def read(self, *, wait: bool) -> str:
        """All of the input. Without `wait`, none from a terminal, nor from a silent pipe that is no pipeline's."""
        try:
            descriptor = sys.stdin.fileno()
        except (AttributeError, OSError, ValueError):
            return ""
        if os.isatty(descriptor) and not wait:
            return ""
        # A thread, because Windows cannot poll a pipe.
        reader = threading.Thread(target=self._receive, args=(descriptor,), daemon=True)
        reader.start()
        if not wait and self._stays_silent(descriptor):
            warn(f"Standard input was silent for {_FIRST_BYTE_SECONDS} s and was not read. Add - to wait for it.")
            self.unread = True
            return ""
        while reader.is_alive():
            reader.join(0.2)  # on Windows, Ctrl-C cannot end a join that has no limit
        if len(self._received) > limits.FILE_BYTES:
            most = limits.FILE_BYTES // limits.MIB
            raise InputError(f"The piped input is over {most} MiB. Pipe the part that matters.")
        if not self._received:
            return ""
        decoded = decode_diff(bytes(self._received))
        if decoded is None:
            raise InputError("The piped input is not text. Give an image with --image.")
        if decoded.is_guess:
            self.warnings = encoding_warnings({"standard input": decoded.encoding})
        return _COLOUR.sub("", decoded.text) if decoded.text.strip() else ""

    def with_warnings(self, reply: Reply) -> Reply:
        """The reply to a call that was given this input, with what there is to say about how it was read."""
        return reply | {"warnings": [*reply.get("warnings", ()), *self.warnings]} if self.warnings else reply

    def _stays_silent(self, descriptor: int) -> bool:
        """Whether nothing comes for a while, from a pipe that no other command of a pipeline writes to."""
        if self._data_or_end.wait(_FIRST_BYTE_SECONDS) or _is_pipeline(descriptor):
            return False
        return not self._data_or_end.is_set()  # the writer may have ended while it was being looked for

    def _receive(self, descriptor: int) -> None:
        with suppress(OSError):
            while len(self._received) <= limits.FILE_BYTES:
                chunk = os.read(descriptor, limits.MIB)
                if not chunk:
                    break
                self._received.extend(chunk)
                self._data_or_end.set()
        self._data_or_end.set()


def _is_pipeline(descriptor: int) -> bool:
    """Whether another command of a shell's pipeline writes to this pipe. Only Linux can tell.

    A pipe that was merely left open is held by a process that started this one.
    """
    with suppress(OSError):
        pipe = Path(f"/proc/self/fd/{descriptor}").readlink()
        ancestors = _ancestors()
        for output in Path("/proc").glob("[0-9]*/fd/1"):
            process = int(output.parts[2])
            with suppress(OSError):
                if output.readlink() == pipe and process not in ancestors and os.getpgid(process) == os.getpgid(0):
                    return True
    return False


def _ancestors() -> set[int]:
    """The ids of this process and of all above it."""
    ancestors = set()
    process = os.getpid()
    while process:
        ancestors.add(process)
        after_name = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2]
        process = int(after_name.split()[1])
    return ancestors


def read_piped(*, wait: bool) -> str:
    """Read standard input as `PipedInput.read` does, and print any warning about it."""
    stdin = PipedInput()
    text = stdin.read(wait=wait)
    for warning in stdin.warnings:
        warn(warning)
    return text


def prompt_from(words: list[str] | None, stdin: PipedInput, example: str) -> str:
    """The words, then whatever is piped in."""
    typed = " ".join(word for word in words or [] if word != "-").strip()
    nothing_else = not typed and not (sys.stdin and sys.stdin.isatty())
    piped = stdin.read(wait="-" in (words or []) or nothing_else)
    prompt = f"{typed}\n\n{piped}".strip("\n")
    if not prompt:
        raise InputError(f"There is no prompt. Give one, or pipe it in: {example}")
    return prompt
