"""A finished review, in the one form that a reply, the terminal, the console and a stored thread all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from conversation.panels import split_answers
from conversation.turns import Turn
from review.coverage import Coverage
from review.finding import Finding
from review.parsing import parse_review


@dataclass(frozen=True)
class Review:
    summary: str
    findings: Sequence[Finding] = ()  # checked and merged
    incomplete: bool = False
    coverage: Coverage = field(default_factory=Coverage)

    def to_json(self) -> dict[str, Any]:
        """The reply's keys. The verdict leads, so that it survives a client that cuts a long reply."""
        keys = {
            "incomplete": self.incomplete,
            "content": self.summary,
            "findings": [finding.to_json() for finding in self.findings],
            "coverage": self.incomplete and self.coverage.to_json(),
        }
        return {name: value for name, value in keys.items() if value}

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        findings = [Finding.from_json(finding) for finding in value.get("findings", ())]
        coverage = Coverage.from_json(value["coverage"]) if "coverage" in value else Coverage()
        return cls(value.get("content", ""), findings, value.get("incomplete", False), coverage)


def stored_review(turn: Turn) -> Review | None:
    """The review that a turn of a thread holds, if it holds one."""
    if "review" in turn.data:
        return Review.from_json(turn.data["review"])
    if "findings" not in turn.data:
        return None
    # The first release stored the checked findings, but the summary only as part of the raw answer.
    summaries = [(label, parse_review(text, label).text) for label, text in split_answers(turn.text, turn.sender)]
    summary = "\n\n".join(f"{label}: {text}" if label else text for label, text in summaries if text)
    return Review(summary, [Finding(**fields) for fields in turn.data["findings"]])
