"""The dismissals that apply to one review."""

from pathlib import Path

from consultation.question import Question
from consultation.resources import Resources
from conversation.history import Seen
from foundation.errors import ConferError
from review.memory import shared
from review.memory.records import Dismissal
from review.memory.store import FindingStore
from storage.base import StoreError
from workspace.context import Subject
from workspace.file_access import repository_of
from workspace.git.command import Git
from workspace.git.sides import base_of


async def dismissals_in_force(
    root: Path, question: Question, subject: Subject, resources: Resources, warn: shared.Warn
) -> list[Dismissal]:
    """Those in the store, then the team's. Whatever cannot be read dismisses nothing, and is warned of."""
    dismissals = []
    try:
        records = await resources.off_loop(FindingStore.of, root, resources.store)
        dismissals += await records.dismissals()
    except StoreError:
        warn("The store is failing, so the dismissals in it were not applied.")
    try:
        dismissals += await _shared_dismissals(root, question, subject, resources, warn)
    except ConferError as error:
        warn(f"The dismissals in {shared.FOLDER} were not applied. {error}")
    return dismissals


async def _shared_dismissals(
    root: Path, question: Question, subject: Subject, resources: Resources, warn: shared.Warn
) -> list[Dismissal]:
    """The team's dismissals. For a change they come from its base, so that it cannot dismiss its own findings."""
    access = question.project.access
    excerpts = subject.excerpts or Seen.of(question.asker.thread.turns).excerpts
    changed = {excerpt.file for excerpt in excerpts if excerpt.origin == "diff"}
    if not (changed or question.revision.base):
        return await resources.off_loop(shared.read_from_disk, root, access, warn)
    if not await resources.off_loop(repository_of, root):
        return []
    git = await Git.open(root, access, resources.settings.environment)
    # The base as it is now, and not where the branch left it: an older branch then gets the newer dismissals too.
    compare_to = (question.data.options or {}).get("compare_to") or question.revision.base
    dismissals = await shared.read_from_commit(git, base_of(compare_to.strip()), warn)
    # A piped diff names no base, and may hold commits that HEAD has too.
    changed |= {omission.path for omission in subject.omitted}
    return [each for each in dismissals if str(root / shared.shared_name(each.finding.id)) not in changed]
