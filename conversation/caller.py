"""Who is calling, and what they may see."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Permission = Literal["read", "write", "admin"]
Visibility = Literal["public", "private", "agent_only", "admin_only"]


@dataclass(frozen=True)
class Caller:
    """Who makes a call, and with which permissions.

    A remote caller is whoever its token says. A local one names itself, which is no security boundary.
    """

    name: str
    kind: str = "generic"
    permissions: frozenset[Permission] = frozenset({"read", "write"})
    remote: bool = False
    client: str = ""  # the MCP client's own name, for its time and size limits
    token: str | None = None  # the token's id
    daily_usd: float | None = None
    folder: Path | None = None  # where a local client is working, if that is known

    def may(self, permission: Permission) -> bool:
        """Whether it has this permission. `admin` includes every other."""
        return permission in self.permissions or "admin" in self.permissions

    def owns(self, creator: str) -> bool:
        """Whether it may use a thread, job or run of this creator's.

        Local callers can open the store itself, so they own everything.
        """
        return not self.remote or creator == self.name or self.may("admin")

    def can_read(self, visibility: Visibility, sender: str, sender_type: str) -> bool:
        """Whether it may read a message. Every way of reading messages uses this one rule."""
        match visibility:
            case "public":
                return True
            case "private":
                return sender == self.name or self.may("admin")
            case "agent_only":
                return sender_type == self.kind or self.may("admin")
            case "admin_only":
                return self.may("admin")
