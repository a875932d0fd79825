"""One repository's known findings and dismissals in the store."""

import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from accounting.ledger import FINDINGS_PREFIX
from review.memory.anchors import digest
from review.memory.records import Dismissal, KnownFinding
from storage.base import Store
from workspace.git.ignore import common_git_folder

_DISMISSAL_PREFIX = "dismissal/"
_WORDINGS_KEPT = 3  # of one finding, to compare a new one with


@dataclass(frozen=True)
class FindingStore:
    """Known findings last as long as the thread that reported them. Dismissals never expire."""

    store: Store
    repository: str  # the same for all of its worktrees

    @classmethod
    def of(cls, root: Path, store: Store) -> Self:
        """The records of the repository, or plain folder, whose top is `root`. This blocks."""
        return cls(store, digest(os.fsencode(common_git_folder(root)).hex(), length=20))

    async def known(self) -> list[KnownFinding]:
        """The findings that reviews have reported, the latest first. One id may come in several wordings."""
        records = await self.store.scan(f"{FINDINGS_PREFIX}{self.repository}/")
        reports = [report for record in records for report in record.value.values()]
        known = []
        wordings = Counter[str]()
        seen = set()
        for report in sorted(reports, key=lambda report: -report["at"]):
            finding = report["finding"]
            wording = (finding["id"], finding["file"], finding["title"], finding["anchor"]["code"])
            if wording not in seen and wordings[finding["id"]] < _WORDINGS_KEPT:
                seen.add(wording)
                wordings[finding["id"]] += 1
                known.append(KnownFinding.model_validate(finding))
        return known

    async def remember(self, findings: Sequence[KnownFinding], thread: str, ttl: float | None) -> None:
        """Keep a review's findings with the others of its thread, so that they are erased with it."""
        reports = {each.id: {"at": time.time(), "finding": each.model_dump()} for each in findings}

        def add(held: dict[str, Any] | None) -> dict[str, Any]:
            return (held or {}) | reports

        await self.store.update(f"{FINDINGS_PREFIX}{self.repository}/{thread}", add, ttl=ttl)

    async def dismissals(self) -> list[Dismissal]:
        """All that were made for this repository, by id."""
        return [Dismissal.model_validate(record.value) for record in await self.store.scan(self._key(""))]

    async def add(self, dismissal: Dismissal) -> None:
        """Keep a dismissal, in place of any earlier one of that finding."""
        await self.store.put(self._key(dismissal.finding.id), dismissal.model_dump())

    async def remove(self, finding_id: str) -> bool:
        """Erase a dismissal, and say whether there was one."""
        return await self.store.delete(self._key(finding_id))

    def _key(self, finding_id: str) -> str:
        return f"{_DISMISSAL_PREFIX}{self.repository}/{finding_id}"
