"""The stage of a review that gives findings their ids, and takes out those that were dismissed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from consultation.consultant import Consultant
from consultation.question import Question
from foundation.redaction import redact
from foundation.text import well_formed
from review.finding import SEVERITIES, Dismissed, Finding
from review.memory.identity import Identified, identify, is_same_title, likeness
from review.memory.in_force import dismissals_in_force
from review.memory.records import Dismissal, KnownFinding
from review.memory.sources import Sources, group_by_root
from review.memory.store import FindingStore
from review.similarity import FindingFeatures
from storage.base import StoreError
from workspace.context import Subject
from workspace.excerpt import Excerpt


@dataclass(frozen=True)
class Recalled:
    """A review's findings, set against what is remembered of their repository."""

    findings: list[Finding]  # those that stand, each with its id
    dismissed: list[Finding]  # each with its id and the reason
    earlier: list[Finding]  # the last review's without the dismissed ones, which must not read as gone


async def recall(
    findings: Sequence[Finding],
    earlier: Sequence[Finding],
    question: Question,
    subject: Subject,
    seen: Sequence[Excerpt],
    consultant: Consultant,
) -> Recalled:
    """Name merged findings, mute the dismissed ones, and remember them all so that they can be dismissed.

    `seen` is the code that the reviewers were shown, oldest first. A finding that already has an id keeps it, and one
    whose file is not in `seen` is looked for on the disk.
    """
    off_loop = consultant.resources.off_loop
    groups = await off_loop(group_by_root, [each.file for each in (*findings, *earlier)], question.project)
    named = dict(enumerate(findings))
    dismissed_ids: set[str] = set()
    for root, files in groups.items():
        dismissals = []
        if root:
            dismissals = await dismissals_in_force(root, question, subject, consultant.resources, consultant.log.warn)
        dismissed_ids.update(dismissal.finding.id for dismissal in dismissals)
        own = {position: finding for position, finding in enumerate(findings) if finding.file in files}
        if own:
            sources = await off_loop(Sources, root, {each.file for each in own.values()}, seen, question.project.access)
            undismissed = [each for each in earlier if each.id not in dismissed_ids]
            judged = await _recall_in(root, list(own.values()), undismissed, dismissals, sources, consultant)
            named.update(zip(own, judged, strict=True))
    standing = [finding for finding in named.values() if not finding.dismissed]
    muted_ids = dismissed_ids - {finding.id for finding in standing}
    return Recalled(
        findings=standing,
        dismissed=[finding for finding in named.values() if finding.dismissed],
        earlier=[finding for finding in earlier if finding.id not in muted_ids],
    )


async def _recall_in(
    root: Path | None,
    findings: Sequence[Finding],
    earlier: Sequence[Finding],
    dismissals: Sequence[Dismissal],
    sources: Sources,
    consultant: Consultant,
) -> list[Finding]:
    """Name and mute the findings of one repository."""
    resources = consultant.resources
    records = await resources.off_loop(FindingStore.of, root, resources.store) if root else None
    known = [dismissal.finding for dismissal in dismissals]
    with suppress(StoreError):  # the write below warns
        known += await records.known() if records else []

    def judge() -> tuple[list[Finding], list[KnownFinding]]:
        identified = identify(findings, known, earlier, sources)
        judged = [replace(each.finding, dismissed=muting(each, dismissals, sources)) for each in identified]
        return judged, [_without_secrets(each.known, resources.secrets) for each in identified]

    judged, to_keep = await resources.off_loop(judge)
    try:
        if records:
            await records.remember(to_keep, consultant.asker.thread.id, resources.threads.ttl)
    except StoreError:
        consultant.log.warn("The store is failing, so these findings cannot be dismissed until they are made again.")
    return judged


def muting(identified: Identified, dismissals: Sequence[Dismissal], sources: Sources) -> Dismissed | None:
    """Who dismissed a finding and why, if a dismissal still holds for it."""
    for dismissal in dismissals:
        if dismissal.finding.id == identified.finding.id and _holds(dismissal, identified, sources):
            return Dismissed(dismissal.by, dismissal.reason)
    return None


def _holds(dismissal: Dismissal, identified: Identified, sources: Sources) -> bool:
    """Whether the code is as it was, and the finding is the dismissed one and no worse."""
    finding = identified.finding
    then = dismissal.finding
    place = sources.locate(then)
    if not (place and place.is_unchanged) or SEVERITIES.index(finding.severity) < SEVERITIES.index(then.severity):
        return False
    has_same_title = any(
        is_same_title(identified.known.title, title) for title in (then.title, *dismissal.earlier_titles)
    )
    if has_same_title or finding.severity == "critical":
        return has_same_title
    # With the dismissed wording itself: an id can pass along a chain of wordings to a quite different one.
    return likeness(FindingFeatures(finding), identified.known.anchor, then, sources) > 0


def _without_secrets(known: KnownFinding, secrets: Sequence[str]) -> KnownFinding:
    """A reviewer that reads files by itself may repeat a secret, and these words can end up in a commit."""
    words = {"file": known.file, "title": known.title, "detail": known.detail, "fix": known.fix}
    return known.model_copy(update={name: redact(well_formed(text), secrets)[0] for name, text in words.items()})
