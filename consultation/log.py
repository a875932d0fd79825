"""The one mutable thing in a call: the log of what has happened in it so far."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from accounting.runs import Run
from consultation.context_report import ContextReport
from consultation.progress import Progress
from conversation.threads import Thread
from conversation.turns import Turn
from providers.types import Model
from workspace.excerpt import Omission

PROMPT_CHARS = 500


class CallLog:
    """Streams, spend, warnings and what was sent. Stages only add to it, and none decides anything by it.

    It outlives an error or a cancellation, so the reply and the stored run still say what went out and what it cost.
    """

    def __init__(self, tool: str, caller: str) -> None:
        self.run = Run(tool, caller)
        self.progress = Progress()
        self.thread: Thread | None = None
        self.begins_thread = False
        self.prompt = ""  # the caller's own words, masked
        self.question: Turn | None = None  # what the thread is to keep, should no answer come
        self.actor = caller  # who a refusal is audited under
        self.warnings: list[str] = []
        self.reports: list[ContextReport] = []  # one for each consultation
        self.answered_by: list[Model] = []
        self.metadata: dict[str, Any] = {}
        self.salvage: dict[str, Any] = {}

    def warn(self, warning: str) -> None:
        """Add a warning to the reply, once."""
        if warning not in self.warnings:
            self.warnings.append(warning)

    def begin_stage(self, stage: str) -> None:
        """Say what the call is doing now, for progress reports."""
        self.progress.stage = stage

    def attach(self, thread: Thread) -> None:
        """Name the thread that the call's answers belong to."""
        self.thread = thread
        self.begins_thread = not thread.stored
        self.run.thread = thread.id

    def await_answer(self, question: Turn) -> None:
        """Note the call's question, each time that more of it is known."""
        self.question = question

    def attribute(self, actor: str, session_id: str | None) -> None:
        """Name the agent and the session that a call without a thread acts for."""
        self.actor = actor
        self.run.thread = session_id

    def add_question(self, text: str, project: Path | None) -> None:
        """Describe the run by its first question."""
        self.run.prompt = self.run.prompt or text[:PROMPT_CHARS]
        self.run.project = self.run.project or (str(project) if project else None)

    def add_prompt_versions(self, versions: Mapping[str, str]) -> None:
        self.run.prompt_versions |= versions

    def add_omissions(self, omitted: Iterable[Omission]) -> None:
        self.run.omitted = list(dict.fromkeys([*self.run.omitted, *omitted]))

    def add_report(self, report: ContextReport) -> None:
        """Add what one consultation sent and left out."""
        self.reports.append(report)
        self.run.sent = list(dict.fromkeys([*self.run.sent, *report.sent]))
        self.add_omissions(report.omitted)
        for warning in report.warnings:
            self.warn(warning)

    def add_metadata(self, facts: Mapping[str, Any]) -> None:
        """Add keys to the reply's `metadata`."""
        self.metadata |= facts

    def add_salvage(self, keys: Mapping[str, Any]) -> None:
        """Add keys that the reply has even if the call is cancelled."""
        self.salvage |= keys
