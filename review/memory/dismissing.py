"""Making, listing and undoing one repository's dismissals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, Self

from accounting.ledger import utc_day
from accounting.outcomes import Event, Outcomes
from consultation.resources import Resources
from conversation.caller import Caller
from foundation.errors import InputError, NotFoundError
from foundation.redaction import redact
from foundation.text import well_formed
from review.memory import shared
from review.memory.records import ID_CHARS, ID_PATTERN, REASON_CHARS, Dismissal
from review.memory.store import FindingStore
from workspace.project import open_project


class Listed(NamedTuple):
    """A dismissal, and whether the working tree has a file for it."""

    dismissal: Dismissal
    is_shared: bool

    def to_json(self) -> dict[str, Any]:
        finding = self.dismissal.finding.model_dump(include={"id", "file", "line", "severity", "title"})
        said = self.dismissal.model_dump(include={"reason", "by", "on"})
        return {name: value for name, value in (finding | said).items() if value} | {"shared": self.is_shared}


@dataclass(frozen=True)
class Dismissals:
    """One repository's dismissals, as one caller may change them."""

    root: Path
    records: FindingStore
    caller: Caller
    resources: Resources
    warn: shared.Warn

    @classmethod
    async def open(cls, path: str, caller: Caller, resources: Resources, warn: shared.Warn) -> Self:
        """The dismissals of the repository around a path. Raises if the caller may not read there."""
        project = await resources.off_loop(open_project, path, resources.file_access(caller))
        assert project.folder
        records = await resources.off_loop(FindingStore.of, project.folder, resources.store)
        return cls(project.folder, records, caller, resources, warn)

    async def listing(self) -> list[Listed]:
        """Those in the store and those in the working tree, by file and line."""
        access = self.resources.file_access(self.caller)
        in_tree = await self.resources.off_loop(shared.read_from_disk, self.root, access, self.warn)
        shared_ids = {each.finding.id for each in in_tree}
        by_id = {each.finding.id: each for each in (*in_tree, *await self.records.dismissals())}
        ordered = sorted(by_id.values(), key=lambda each: (each.finding.file, each.finding.line or 0))
        return [Listed(each, each.finding.id in shared_ids) for each in ordered]

    async def reported_otherwise(self, dismissals: Sequence[Dismissal]) -> set[str]:
        """Of these dismissals, the ids whose finding has since been reported in other code, words or severity."""
        latest = {each.id: each for each in reversed(await self.records.known())}
        terms = attrgetter("anchor", "title", "severity")
        dismissed = (each.finding for each in dismissals)
        return {then.id for then in dismissed if terms(latest.get(then.id, then)) != terms(then)}

    async def add(self, finding_id: str, reason: str, *, share: bool = False) -> Listed:
        """Dismiss a finding as it was last reported. To share one that is dismissed already, give no reason."""
        finding_id = _checked_id(finding_id)
        reason = redact(well_formed(reason.strip()), self.resources.secrets)[0]
        if len(reason) > REASON_CHARS:
            raise InputError(f"The reason has {len(reason):,} characters. Say it in {REASON_CHARS:,} at most.")
        before = next((each for each in await self.listing() if each.dismissal.finding.id == finding_id), None)
        if reason:
            dismissal = await self._new_dismissal(finding_id, reason, before.dismissal if before else None)
        elif share and before:
            dismissal = before.dismissal
        else:
            raise InputError(
                "A dismissal needs a reason, which later reviewers are told. Say why the finding is wrong."
            )
        if share:
            await self.resources.off_loop(shared.write, self.root, dismissal)
        await self.records.add(dismissal)
        await self._record("finding_dismissed", Event(finding_id, "dismissed"))
        return Listed(dismissal, share or bool(before and before.is_shared))

    async def undo(self, finding_id: str) -> Path | None:
        """Take a dismissal back. Returns the shared file that was deleted, if there was one."""
        finding_id = _checked_id(finding_id)
        was_stored = await self.records.remove(finding_id)
        deleted = await self.resources.off_loop(shared.remove, self.root, finding_id)
        if not (was_stored or deleted):
            raise NotFoundError(f"{finding_id} is not dismissed in {self.root}. See `confer dismiss --list`.")
        await self._record("dismissal_undone", Event(finding_id, "restored"))
        return deleted

    async def _new_dismissal(self, finding_id: str, reason: str, before: Dismissal | None) -> Dismissal:
        reported = (each for each in await self.records.known() if each.id == finding_id)
        finding = next(reported, before.finding if before else None)
        if finding is None:
            raise NotFoundError(
                f"No review of {self.root} has a finding {finding_id}. Check the id and the repository's path. If the"
                " review ran on another machine, or its thread has expired, review that code here first."
            )
        titles = []
        if before and before.finding.anchor.code == finding.anchor.code:
            titles = [title for title in (*before.earlier_titles, before.finding.title) if title != finding.title]
        return Dismissal(reason=reason, by=self.caller.name, on=utc_day(), finding=finding, earlier_titles=titles)

    async def _record(self, audited_as: str, event: Event) -> None:
        await self.resources.audit.record(audited_as, self.caller.name, finding=event.finding, project=str(self.root))
        await Outcomes(self.resources.store).record([event], self.warn)


def _checked_id(given: str) -> str:
    finding_id = given.strip().lower()
    if not re.fullmatch(ID_PATTERN, finding_id):
        raise InputError(
            f"{given[:80]!r} is not a finding's id. Give the {ID_CHARS} characters of its `id` in a review."
        )
    return finding_id
