"""The JSON that a client gives a hook, and the JSON that it takes back. The three clients agree on both."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from cli.terminal import plain
from foundation.errors import InputError, describe_invalid


class HookEvent(BaseModel, frozen=True):
    """A prompt that begins a turn, or the agent's wish to end one."""

    session_id: str
    cwd: Path
    prompt: str = ""
    turn_id: str = ""  # only Codex gives one
    stop_hook_active: bool = False  # some hook has sent the agent back in this turn

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        """Read what came on standard input. Raises InputError."""
        try:
            return cls.model_validate(json.loads(raw))
        except ValueError as error:
            fault = describe_invalid(error) if isinstance(error, ValidationError) else "it is not JSON"
            raise InputError(
                f"Standard input is not a hook's event: {fault}. A client runs this command, once you have run"
                " `confer install CLIENT --review-on-stop`."
            ) from None


@dataclass(frozen=True)
class HookReply:
    """What to tell the user, and what, if anything, to send the agent back with."""

    notice: str = ""
    feedback: str = ""

    def to_json(self) -> dict[str, str]:
        notice = {"systemMessage": plain(self.notice)} if self.notice else {}
        return notice | ({"decision": "block", "reason": plain(self.feedback)} if self.feedback else {})
