"""How long each MCP client waits for a call, and how much of a reply it shows its model."""

from collections.abc import Mapping
from typing import NamedTuple

from conf.settings import Settings


class ClientLimits(NamedTuple):
    """How long a call may keep a client waiting, and how long a page of a reply may be."""

    wait_seconds: float
    page_chars: int
    error_page_chars: int | None = None  # if it shows less of an error

    def page_for(self, reply: Mapping[str, object]) -> int:
        """How long a page of this reply may be."""
        return min(self.page_chars, self.error_page_chars or self.page_chars) if is_error(reply) else self.page_chars


def is_error(reply: Mapping[str, object]) -> bool:
    """Whether the client is told that the call failed."""
    return reply["status"] == "error" or "error" in reply


# By the start of the name in `clientInfo`; a little under each client's default limits.
_KNOWN = {
    # The CLI waits for hours, but its desktop build has the same name and waits 60 s.
    # Above 50,000 characters it shows only a preview, and it cuts the middle out of an error above 10,000.
    "claude-code": ClientLimits(50, 48_000, 9_500),
    "claude-ai": ClientLimits(50, 60_000),
    "codex": ClientLimits(110, 9_000),
    "gemini-cli": ClientLimits(540, 36_000),
    "cursor": ClientLimits(50, 30_000),
}
_UNKNOWN = ClientLimits(50, 8_000)
_CLAUDE_CODE_TERMINAL_SECONDS = 1500
_CLAUDE_CODE_TERMINALS = ("cli", "sdk-")  # by the start of the CLAUDE_CODE_ENTRYPOINT that it gives its servers


def client_limits(client: str, settings: Settings, *, is_remote: bool) -> ClientLimits:
    """The limits of the client with this name, unless the settings override them."""
    name = client.lower()
    wait, page, error_page = next((known for prefix, known in _KNOWN.items() if name.startswith(prefix)), _UNKNOWN)
    if name.startswith("claude-code") and not is_remote:  # a remote caller's environment is not this one
        # In doubt wait less: a job costs one more call, but a time-out cancels the answer.
        if (settings.variable("CLAUDE_CODE_ENTRYPOINT") or "").startswith(_CLAUDE_CODE_TERMINALS):
            wait = _CLAUDE_CODE_TERMINAL_SECONDS
        limit_ms = settings.variable("MCP_TOOL_TIMEOUT") or ""
        if limit_ms.isdecimal() and float(limit_ms):
            wait = min(wait, float(limit_ms) / 1000 * 0.8)
    if settings.max_output_tokens and name.startswith("claude"):
        asked = int(settings.max_output_tokens * 2.4)
        page = min(page, asked) if name.startswith("claude-code") else asked  # its limit in characters stays
    wait = wait if settings.wait_seconds is None else settings.wait_seconds
    return ClientLimits(wait, settings.page_chars) if settings.page_chars else ClientLimits(wait, page, error_page)
