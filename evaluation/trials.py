"""One model's review of one case, and keeping it so that it is paid for once."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from consultation.cache import ANSWER_PREFIX
from evaluation.mining import Case
from review.finding import Finding
from storage.base import Store

_PREFIX = "eval/"
_MOST_CITED_LINES = 10  # to quote a whole function is not to point at its fault

Status = Literal["complete", "incomplete", "failed"]


class Reviewer(NamedTuple):
    """A model that is measured."""

    label: str
    model_id: str


@dataclass(frozen=True)
class Trial:
    """What became of one review."""

    status: Status
    findings: Sequence[Finding] = ()  # with paths from the top of the repository
    cost_usd: float | None = 0  # None if the price is unknown
    seconds: float = 0
    problem: str = ""  # why it is not complete

    def catches(self, case: Case) -> bool:
        """Whether a finding is on one of the lines that were later fixed."""
        return any(
            finding.file == place.path and place.line in _cited_lines(finding)
            for finding in self.findings
            for place in case.faulty
        )

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"findings": [finding.to_json() | {"kind": finding.kind} for finding in self.findings]}

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self:
        findings = [Finding.from_json(finding) for finding in value["findings"]]
        return cls(value["status"], findings, value["cost_usd"], value["seconds"], value["problem"])


def _cited_lines(finding: Finding) -> range:
    if finding.line is None:
        return range(0)
    quoted = 0 if finding.citation == "missing" else finding.quote.strip("\n").count("\n")
    last = max(finding.end_line or 0, finding.line + quoted)
    return range(finding.line, min(last + 1, finding.line + _MOST_CITED_LINES))


def case_prefix(case: Case) -> str:
    """Where all that was paid for on a case is kept. A commit's id names its content, so every clone shares it."""
    return f"{_PREFIX}{case.change.id}/"


@dataclass(frozen=True)
class TrialStore:
    """The finished trials in the user's store."""

    store: Store
    ttl: float
    terms: Sequence[object]  # what a review depends on, other than its model and its case

    async def get(self, case: Case, reviewer: Reviewer) -> Trial | None:
        record = await self.store.get(self._key(case, reviewer))
        return Trial.from_json(record.value) if record else None

    async def put(self, case: Case, reviewer: Reviewer, trial: Trial) -> None:
        await self.store.put(self._key(case, reviewer), trial.to_json(), ttl=self.ttl)

    async def forget(self, case: Case, reviewers: Sequence[Reviewer]) -> None:
        """Erase these reviewers' trials of a case, and the answers from which they could be made again."""
        for record in await self.store.scan(case_prefix(case) + ANSWER_PREFIX):
            await self.store.delete(record.key)
        for reviewer in reviewers:
            await self.store.delete(self._key(case, reviewer))

    def _key(self, case: Case, reviewer: Reviewer) -> str:
        digest = hashlib.sha256(json.dumps([reviewer.model_id, *self.terms]).encode()).hexdigest()
        return f"{case_prefix(case)}trial/{digest[:32]}"
