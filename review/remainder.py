"""Working out what a follow-up still has to read: what has changed since the last review, or was missed by it."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from review.finding import Finding
from review.last_review import LastReview, ReviewProgress
from review.quotes import DISTINCTIVE_CHARS
from review.sections import Section, excerpts_of, sections_of
from workspace.excerpt import Excerpt
from workspace.git.command import Git, GitError
from workspace.project import Project

_MOST_USES = 12  # sections that are read again for one name that is gone
_WORD = re.compile(r"\w+")


class Remainder(NamedTuple):
    """A subject, divided by what the last review makes of it."""

    unread: list[Excerpt]  # of a file that was read in part, or has changed, only the sections that need reading
    read_files: set[str]  # unchanged since they were read


async def still_holds(
    then: ReviewProgress, now: ReviewProgress, project: Project, environment: Mapping[str, str]
) -> bool:
    """Whether a review's reading counts for a later one: the same panel, focus and base, and no history rewritten."""
    if (set(then.models), then.focus, then.base) != (set(now.models), now.focus, now.base):
        return False
    if then.head == now.head:
        return True
    if project.folder is None:
        return False
    try:
        git = await Git.open(project.folder, project.access, environment)
        return await git.lookup("merge-base", then.head, now.head) == then.head
    except GitError:  # such as a folder of several repositories
        return False


def remainder(
    subject: Sequence[Excerpt], last: LastReview, progress: ReviewProgress, gone_names: Collection[str]
) -> Remainder:
    """Divide a subject into what is still to be read and what is not. This blocks.

    Code that uses one of `gone_names` is read again, although it has not changed.
    """
    read = set(progress.files)
    stale = {excerpt.file for excerpt in subject if excerpt.file not in read or excerpt not in last.code}
    uses = _uses(gone_names, subject)
    unread = []
    for excerpt in subject:
        if excerpt.file not in stale and excerpt not in uses:
            continue
        sections = sections_of(excerpt)
        wanted = _unread(sections, excerpt, last, progress) if excerpt.file in stale else []
        wanted += [section for section in sections if section in uses.get(excerpt, ())]
        # A change may fix an earlier finding elsewhere in its file, so those are judged again.
        wanted += sections_holding(sections, excerpt.file, last.findings)
        unread += only_sections(excerpt, sections, wanted) or [excerpt]
    return Remainder(unread, {excerpt.file for excerpt in subject} - {excerpt.file for excerpt in unread})


def code_of_findings(subject: Sequence[Excerpt], findings: Sequence[Finding]) -> list[Excerpt]:
    """The sections of a subject that hold these findings. This blocks."""
    cited = {finding.file for finding in findings}
    excerpts = []
    for excerpt in subject:
        sections = sections_of(excerpt) if excerpt.file in cited else []
        excerpts += only_sections(excerpt, sections, sections_holding(sections, excerpt.file, findings))
    return excerpts


def _unread(sections: Sequence[Section], excerpt: Excerpt, last: LastReview, progress: ReviewProgress) -> list[Section]:
    """The sections of a file that the last review did not read as they are now; all, if that cannot be told."""
    versions = last.code.by_path.get(excerpt.path)
    wanted = []
    if excerpt.file in progress.files and versions and not _lost_a_hunk(excerpt, versions[-1]):
        wanted = _changed(sections, versions[-1])
    elif excerpt.file in progress.missed and excerpt in last.code:
        wanted = [section for section in sections if section.start in progress.missed[excerpt.file]]
    return wanted or list(sections)


def _uses(names: Collection[str], subject: Sequence[Excerpt]) -> dict[Excerpt, list[Section]]:
    """The first sections that use each of these names."""
    room = dict.fromkeys(names, _MOST_USES)
    uses: dict[Excerpt, list[Section]] = {}
    for excerpt in subject if names else ():
        for section in sections_of(excerpt):
            for name in room.keys() & _WORD.findall(section.text):
                if room[name]:
                    room[name] -= 1
                    uses.setdefault(excerpt, []).append(section)
    return uses


def _lost_a_hunk(diff: Excerpt, old: Excerpt) -> bool:
    """Whether an edit was taken back whole. That leaves no changed section, and the others may rest on it."""
    if not old.is_diff:
        return False
    present = set(diff.lines)
    telling = ([line for line in each.lines if len(line.strip()) > DISTINCTIVE_CHARS] for each in sections_of(old))
    return any(lines and present.isdisjoint(lines) for lines in telling)


def _changed(sections: Sequence[Section], old: Excerpt) -> list[Section]:
    """The sections that the older version lacks."""
    old_text = "\n".join(["", *(section.text for section in sections_of(old)), ""])
    changed = []
    for position, section in enumerate(sections):
        # With the line before it, so that a deletion between two sections of a file counts as well.
        before = sections[position - 1].lines[-1:] if position and old.start else []
        if "\n".join(["", *before, *section.lines, ""]) not in old_text:
            changed.append(section)
    return changed


def sections_holding(sections: Sequence[Section], file: str, findings: Sequence[Finding]) -> list[Section]:
    """The sections that hold a finding: by the first line of its quote, or else by its line number."""
    holding = []
    for finding in findings:
        if finding.file == file:
            quoted = "".join(finding.quote.strip().partition("\n")[0].split())
            by_quote = [section for section in sections if quoted and quoted in "".join(section.text.split())]
            holding += by_quote or [each for each in sections if each.start <= (finding.line or 0) <= each.end]
    return holding


def only_sections(excerpt: Excerpt, sections: Sequence[Section], wanted: Sequence[Section]) -> list[Excerpt]:
    chosen = set(map(id, wanted))
    if sections and len(chosen) == len(sections):
        return [excerpt]
    return excerpts_of(excerpt, [section for section in sections if id(section) in chosen])
