"""A finished review, in the one form that a reply, the terminal, the console and a stored thread all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from conversation.panels import answers_of
from conversation.turns import Turn
from review.coverage import Coverage
from review.finding import Finding, Severity
from review.follow_up import SinceLast
from review.parsing import parse_review


@dataclass(frozen=True)
class Review:
    """Checked and merged findings, and whether they are the whole truth about the code."""

    summary: str = ""
    findings: Sequence[Finding] = ()
    incomplete: bool = False
    coverage: Coverage = field(default_factory=Coverage)
    filtered_out: int = 0  # how many lesser findings were hidden
    since_last: SinceLast | None = None
    unparsed: bool = False  # some answer could not be read as a whole list of findings
    parts: int = 1  # how many it was split into
    set_aside: Sequence[Finding] = ()  # refuted by code that the checker quoted; these fail no gate
    dismissed: int = 0  # how many findings were left out because someone had dismissed them
    dismissed_findings: Sequence[Finding] = ()  # those, if they are to be shown

    def with_refuted_set_aside(self) -> Self:
        """The review with its refuted findings moved to `set_aside`, where they are neither new nor still there."""
        standing = [finding for finding in self.findings if not finding.is_refuted]
        refuted = [finding for finding in self.findings if finding.is_refuted]
        set_aside = [*self.set_aside, *(replace(finding, since_last=None) for finding in refuted)]
        since_last = self.since_last and self.since_last.without(refuted)
        return replace(self, findings=standing, set_aside=set_aside, since_last=since_last)

    def down_to(self, level: Severity) -> Self:
        """The review with the findings below that severity hidden, and counted."""
        shown = [finding for finding in self.findings if finding.reaches(level)]
        return replace(self, findings=shown, filtered_out=self.filtered_out + len(self.findings) - len(shown))

    def to_json(self) -> dict[str, Any]:
        """The reply's keys. The verdict leads, so that it survives a client that cuts a long reply."""
        keys = {
            "incomplete": self.incomplete,
            "content": self.summary,
            "findings": [finding.to_json() for finding in self.findings],
            "set_aside": [finding.to_json() for finding in self.set_aside],
            "coverage": self.incomplete and self.coverage.to_json(),
            "filtered_out": self.filtered_out,
            "dismissed": self.dismissed,
            "dismissed_findings": [finding.to_json() for finding in self.dismissed_findings],
            "since_last": self.since_last and self.since_last.to_json(),
            "unparsed": self.unparsed,
            "parts": self.parts > 1 and self.parts,
        }
        return {name: value for name, value in keys.items() if value}

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        """Read the review in a reply, or in a stored turn. Other keys are passed over."""
        incomplete = bool(value.get("incomplete"))
        return cls(
            summary=str(value.get("content") or ""),
            findings=[Finding.from_json(finding) for finding in value.get("findings", ())],
            incomplete=incomplete,
            coverage=Coverage.from_json(value["coverage"]) if incomplete else Coverage(),
            filtered_out=value.get("filtered_out", 0),
            since_last=SinceLast.from_json(value["since_last"]) if "since_last" in value else None,
            unparsed=bool(value.get("unparsed")),
            parts=value.get("parts", 1),
            set_aside=[Finding.from_json(finding) for finding in value.get("set_aside", ())],
            dismissed=value.get("dismissed", 0),
            dismissed_findings=[Finding.from_json(finding) for finding in value.get("dismissed_findings", ())],
        )


def stored_review(turn: Turn) -> Review | None:
    """The review that a turn of a thread holds, if it holds one."""
    if turn.data.review is not None:
        return Review.from_json(turn.data.review)
    if turn.data.findings is None:
        return None
    # Store format 1 has the checked findings, but the summary only as part of the raw answer.
    summaries = [(label, parse_review(text, label).text) for label, text in answers_of(turn)]
    summary = "\n\n".join(f"{label}: {text}" if label else text for label, text in summaries if text)
    return Review(summary, [Finding.from_json(finding) for finding in turn.data.findings])
