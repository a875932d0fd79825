"""The plan stage: a prompt for each member of the panel, and what they are likely to cost. A dry run ends here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from consultation.drafts import Draft, PreparedQuestion, draft_prompt
from consultation.estimate import Estimate, RequestEstimate
from consultation.panel import Panelist
from consultation.summarising import summary_estimates
from foundation.errors import ConferError, InputError
from foundation.workers import Workers
from providers.types import ProviderError


@dataclass(frozen=True)
class Plan:
    """Every request that a consultation will begin with. Nothing has been sent or spent yet."""

    prepared: PreparedQuestion
    drafts: Mapping[str, Draft]  # by the member's label
    unfit: Mapping[str, ConferError]  # why a member has no draft

    @property
    def estimate(self) -> Estimate:
        drafts = {self.prepared.label_for(label): draft for label, draft in self.drafts.items()}
        answers = [RequestEstimate.of(label, draft.model, draft.prompt) for label, draft in drafts.items()]
        return Estimate([*answers, *summary_estimates(self.prepared.question.asker.thread, list(drafts.values()))])

    def require_drafts(self) -> None:
        """Raise if the question fits no member of the panel."""
        if not self.drafts:
            verb = "could not be asked" if self.prepared.question.dry_run else "failed"
            raise panel_error(self.prepared.panel, self.unfit, verb)


async def make_plan(prepared: PreparedQuestion, off_loop: Workers) -> Plan:
    """Fit the question to each member's window."""
    drafts = {}
    unfit: dict[str, ConferError] = {}
    for panelist in prepared.panel:
        try:
            drafts[panelist.label] = await draft_prompt(prepared, panelist, panelist.model, off_loop)
        except InputError as error:
            unfit[panelist.label] = error
    return Plan(prepared, drafts, unfit)


def describe_failures(failures: Mapping[str, ConferError], verb: str = "failed") -> list[str]:
    """A sentence for each member that gave no answer."""
    return [f"{label} {verb}: {error}" for label, error in failures.items()]


def panel_error(panel: Sequence[Panelist], failures: Mapping[str, ConferError], verb: str = "failed") -> ConferError:
    """The error of a panel in which every member failed: a lone model's own, or one that names each cause."""
    if len(panel) == 1:
        return failures[panel[0].label]
    codes = {error.code for error in failures.values()}
    code = codes.pop() if len(codes) == 1 else ProviderError.code
    return ConferError(f"No member of the panel answered. {' '.join(describe_failures(failures, verb))}", code=code)
