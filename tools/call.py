"""What a tool is given beside its arguments."""

from collections.abc import Callable
from dataclasses import dataclass

from conf.settings import Settings
from conversation.caller import Caller
from tools.services import Services


@dataclass(frozen=True)
class Call:
    """One tool call as a tool or a plugin sees it: who is calling, the process's services, and two ways to speak up."""

    caller: Caller
    services: Services
    warn: Callable[[str], None]  # adds a warning to the reply
    progress: Callable[[str], None]  # says what the tool is doing now, to a client that is waiting

    @property
    def settings(self) -> Settings:
        return self.services.settings
