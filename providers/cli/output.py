"""Reading what a CLI prints, line by line, as it arrives."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from providers.types import Listener, Usage

# Control sequences, strings such as a window's title, and short escapes. JSON never holds a raw escape character.
_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P^_X][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")


def plain_text(printed: bytes | bytearray) -> str:
    """What a program printed, without the codes that were meant for a terminal."""
    return _TERMINAL_CODES.sub("", printed.decode("utf-8-sig", errors="replace"))


def _usage(*counts: Any, cost_usd: Any = None) -> Usage | None:
    """Build a Usage from a CLI's figures, or None unless they are numbers, so that an estimate takes their place."""
    if not all(isinstance(count, int) for count in counts):
        return None
    return replace(Usage(*counts), cost_usd=cost_usd if isinstance(cost_usd, int | float) else None)


class CliOutput:
    """Collects the answer, error and usage from the events that a CLI prints."""

    def __init__(self, parser: str, listener: Listener) -> None:
        self.answer = ""
        self.error = ""
        self.usage: Usage | None = None
        self.has_events = False  # without any, the output is plain text
        self.complete = False  # the CLI reported success
        self.key_source: str | None = None  # where it found the API key that it charged
        self.used_credits: bool | None = None  # whether it went beyond what the plan includes, if it said
        self._read = {"claude": self._claude, "codex": self._codex, "gemini": self._gemini}.get(parser)
        self._listener = listener
        self._pending = bytearray()
        self._stale = False  # if more text comes, `answer` was only a remark on the way

    def feed(self, data: bytes) -> None:
        """Take more of standard output, and read each line that is now complete."""
        self._pending += data
        if b"\n" in data:
            *lines, self._pending = self._pending.split(b"\n")
            for line in map(plain_text, lines):
                if self._read is None:
                    self._listener.write(f"{line}\n")
                    continue
                # A banner, or an event whose shape has changed, must not cost the answer.
                with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    event = json.loads(line[line.index("{") :])  # a banner may lack its line break
                    self.has_events |= event["type"] in ("system", "thread.started", "init", "result")
                    self._read(event)

    def _say(self, text: str) -> None:
        self._listener.write(text)
        self.answer = text if self._stale else self.answer + text
        self._stale = False

    def _claude(self, event: Any) -> None:
        match event:
            case {"type": "system", "apiKeySource": str(source)} if source not in ("none", "oauth"):
                self.key_source = source
            case {"type": "rate_limit_event", "rate_limit_info": dict(limits)}:
                self.used_credits = bool(
                    self.used_credits or limits.get("isUsingOverage") or limits.get("overageInUse")
                )
            case {"type": "assistant", "message": {"content": [{"text": str(text)}]}} if not event.get("error"):
                self._say(f"{text}\n\n")
            case {"type": "result", "is_error": failed}:
                if failed:
                    self.error = str(event.get("result") or event.get("errors") or event["subtype"])
                else:
                    self.answer = str(event["result"])
                    self.complete = True
                used = event["usage"]
                cached = used["cache_read_input_tokens"]
                sent = used["input_tokens"] + used["cache_creation_input_tokens"] + cached
                self.usage = _usage(sent, used["output_tokens"], cached, cost_usd=event.get("total_cost_usd"))

    def _codex(self, event: Any) -> None:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._stale = True
                self._say(f"{text}\n\n")
            case {"type": "error", "message": message} | {"type": "turn.failed", "error": {"message": message}}:
                self.error = str(message)
            case {"type": "turn.completed"}:
                self.complete = True  # any error so far was a reconnection
                used = event["usage"]
                counts = (used["input_tokens"], used["output_tokens"], used["cached_input_tokens"])
                self.usage = _usage(*counts, used.get("reasoning_output_tokens", 0))

    def _gemini(self, event: Any) -> None:
        match event:
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self._say(text)
            case {"type": "tool_use"}:
                self._stale = True
            case {"type": "result", "status": status}:
                self.complete = status == "success"
                self.error = "" if self.complete else str(event.get("error", {}).get("message", status))
                used = event["stats"]
                # Thinking is billed as output, but shows only in the total.
                thought = max(0, used.get("total_tokens", 0) - used["input_tokens"] - used["output_tokens"])
                self.usage = _usage(used["input_tokens"], used["output_tokens"] + thought, used["cached"], thought)
