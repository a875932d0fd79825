"""Working out what a follow-up still has to read: what has changed since the last review, or was missed by it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from review.finding import Finding
from review.last_review import LastReview, ReviewProgress
from review.sections import Section, excerpts_of, sections_of
from workspace.excerpt import Excerpt
from workspace.git.command import Git, GitError
from workspace.project import Project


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


def remainder(subject: Sequence[Excerpt], last: LastReview, progress: ReviewProgress) -> Remainder:
    """Divide a subject into what is still to be read and what is not. This blocks."""
    read = set(progress.files)
    stale = {excerpt.file for excerpt in subject if excerpt.file not in read or excerpt not in last.code}
    unread = []
    for excerpt in subject:
        if excerpt.file not in stale:
            continue
        sections = sections_of(excerpt)
        versions = last.code.by_path.get(excerpt.path)
        if excerpt.file in read and versions:
            wanted = _changed(sections, versions[-1])
        elif excerpt.file in progress.missed and excerpt in last.code:
            wanted = [section for section in sections if section.start in progress.missed[excerpt.file]]
        else:
            wanted = []
        # A change may fix an earlier finding elsewhere in its file, so those are judged again.
        wanted += sections_holding(sections, excerpt.file, last.findings) if wanted else []
        unread += only_sections(excerpt, sections, wanted) or [excerpt]
    return Remainder(unread, {excerpt.file for excerpt in subject} - stale)


def code_of_findings(subject: Sequence[Excerpt], findings: Sequence[Finding]) -> list[Excerpt]:
    """The sections of a subject that hold these findings. This blocks."""
    cited = {finding.file for finding in findings}
    excerpts = []
    for excerpt in subject:
        sections = sections_of(excerpt) if excerpt.file in cited else []
        excerpts += only_sections(excerpt, sections, sections_holding(sections, excerpt.file, findings))
    return excerpts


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
