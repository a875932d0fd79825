"""The state of one tool call."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from accounting.runs import Run
from conf.settings import Settings
from consultation.progress import Progress
from conversation.caller import Caller
from conversation.threads import Thread
from conversation.turns import Turn
from foundation.errors import InputError, NotFoundError
from storage.base import StoreError
from tools.services import Services
from workspace.file_access import FileAccess


@dataclass
class Call:
    services: Services
    caller: Caller
    run: Run
    progress: Progress = field(default_factory=Progress)
    loaded: Thread | None = None
    started: asyncio.Event = field(default_factory=asyncio.Event)  # set once the arguments and thread are accepted
    # Whatever is put in these reaches the reply, an error's too.
    warnings: list[str] = field(default_factory=list)
    files: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def tool(self) -> str:
        return self.run.tool

    @property
    def settings(self) -> Settings:
        return self.services.settings

    @property
    def thread(self) -> Thread:
        if self.loaded is None:
            raise InputError(f"{self.tool} has no thread: its request must be a ThreadRequest.")
        return self.loaded

    @cached_property
    def access(self) -> FileAccess:
        return self.services.file_access(self.caller)

    @property
    def may_run_programs(self) -> bool:
        return not self.caller.remote or self.settings.remote_cli

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def turn(self, text: str, data: Mapping[str, Any] | None = None, *, claims: str = "") -> Turn:
        """Something that the caller says."""
        return Turn("user", text, self.tool, self.caller.name, self.caller.kind, claims=claims, data=data or {})

    async def keep(self, turns: Sequence[Turn]) -> None:
        """Append to the thread something that was paid for: if that fails, the reply still goes out."""
        answered = self.run.unkept
        try:
            await self.services.threads.append(self.thread, turns)
        except (StoreError, NotFoundError) as error:
            self.warn(f"This answer was not saved, so the thread will not remember it. {error}")
        else:
            for position in answered:
                self.run.calls[position].kept = True
