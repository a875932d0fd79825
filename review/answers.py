"""A review's answers, read part by part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from consultation.result import PanelResult
from conversation.history import Seen
from review.citations import CitationChecker
from review.coverage import Reader
from review.finding import Finding
from review.members import MemberReview, read_answer
from review.planning import ReviewPlan
from workspace.excerpt import Excerpt


@dataclass(frozen=True)
class PartReview:
    """What the panel made of one part, or of the last pass."""

    result: PanelResult
    members: Sequence[MemberReview]

    @classmethod
    def read(cls, result: PanelResult, subject: CitationChecker | None) -> Self:
        """Parse the answers. A quote that the part lacks is looked for in the whole `subject`. This blocks."""
        members = [read_answer(answer) for answer in result.answers]
        return cls(result, [_checked_again(member, subject) for member in members] if subject else members)

    @property
    def judges(self) -> list[MemberReview]:
        return [member for member in self.members if not member.shortcoming]

    @property
    def findings(self) -> list[Finding]:
        return [finding for member in self.members for finding in member.findings]

    @property
    def summary(self) -> str:
        said = [(member.answer.label, member.parsed.text) for member in self.members if member.parsed.text]
        return "\n\n".join(f"{label}: {text}" if self.result.is_panel else text for label, text in said)

    @property
    def readers(self) -> list[Reader]:
        """Every member that had a prompt, whatever became of it."""
        readers = [Reader(member.answer.label, member.answer.seen, member.shortcoming) for member in self.members]
        answered = {answer.panelist.label for answer in self.result.answers}
        for label, draft in self.result.sent.items():
            if label not in answered:
                shortcoming = "failed" if label in self.result.failures else "was cancelled"
                readers.append(Reader(label, Seen.of(draft.fitted.turns), shortcoming))
        return readers


@dataclass(frozen=True)
class Answers:
    """All that came back for a plan."""

    plan: ReviewPlan
    parts: Sequence[PartReview]
    last_pass: PartReview | None

    @classmethod
    def read(cls, plan: ReviewPlan, results: Sequence[PanelResult]) -> Self:
        """Read one result for each part, and then the last pass's, if there is one. This blocks."""
        subject = CitationChecker(Seen(plan.subject.excerpts, [plan.whole.path_names])) if plan.briefing else None
        read = [PartReview.read(result, subject) for result in results]
        count = len(plan.plans)
        return cls(plan, read[:count], read[count] if len(read) > count else None)

    @property
    def all(self) -> list[PartReview]:
        return [*self.parts, self.last_pass] if self.last_pass else list(self.parts)

    @property
    def members(self) -> list[MemberReview]:
        return [member for part in self.all for member in part.members]

    @property
    def lacks_last_pass(self) -> bool:
        return self.plan.has_last_pass and not (self.last_pass and self.last_pass.judges)

    @property
    def code(self) -> list[Excerpt]:
        """The thread's code and this review's, oldest first, with the subject whole and not in pieces."""
        plan = self.plan
        held = Seen.of(plan.whole.question.asker.thread.turns).excerpts
        if plan.briefing is None:
            return [*held, *self.parts[0].result.context.excerpts]
        added = (each for part in self.parts for each in part.result.context.excerpts if each.origin == "found")
        return [*held, *added, *plan.subject.excerpts]

    @property
    def as_one_result(self) -> PanelResult:
        """The answers as if the whole question had been asked at once."""
        if self.plan.briefing is None:
            return self.parts[0].result
        whole = self.plan.whole
        return PanelResult(whole, [member.answer for member in self.members], {}, {}, whole.context)


def _checked_again(member: MemberReview, subject: CitationChecker) -> MemberReview:
    findings = [subject.check(finding) if finding.citation == "missing" else finding for finding in member.findings]
    return replace(member, findings=findings)
