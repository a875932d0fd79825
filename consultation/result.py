"""What comes back from a panel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from consultation.drafts import Draft, PreparedQuestion
from consultation.panel import Panelist
from consultation.plan import panel_error
from conversation.history import Seen
from foundation.errors import ConferError
from providers.types import Completion
from workspace.context import Context


@dataclass(frozen=True)
class Answer:
    """One member's last word, and the prompt that it answers."""

    panelist: Panelist
    completion: Completion
    draft: Draft
    missing_files: Sequence[str] = ()  # what it asked for in the end, and could not be given

    @property
    def label(self) -> str:
        """The member's label, or the name of the fallback that answered in its place."""
        model = self.completion.model
        return self.panelist.label if model.id == self.panelist.model.id else model.name

    @property
    def text(self) -> str:
        return self.completion.text

    @property
    def seen(self) -> Seen:
        """The code that its prompt held, the thread's included."""
        return Seen.of(self.draft.fitted.turns)


@dataclass(frozen=True)
class PanelResult:
    """The answers and failures of one consultation, and what each member was really sent."""

    prepared: PreparedQuestion
    answers: Sequence[Answer]  # in the panel's order
    failures: Mapping[str, ConferError]  # by the member's label
    sent: Mapping[str, Draft]  # each member's last prompt, by its label
    context: Context  # the question's, with what became of the members' requests for code

    @property
    def is_panel(self) -> bool:
        return len(self.prepared.panel) > 1

    @property
    def files_needed(self) -> list[str]:
        """What the members asked for, if none of them could answer without it."""
        if not all(answer.missing_files for answer in self.answers):
            return []
        return list(dict.fromkeys(name for answer in self.answers for name in answer.missing_files))

    @property
    def error(self) -> ConferError | None:
        """Why nobody answered, if nobody did."""
        return None if self.answers else panel_error(self.prepared.panel, self.failures)
