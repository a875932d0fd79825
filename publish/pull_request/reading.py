"""The review of a pull request: `precommit`, shown only the sections of the change that no earlier run has read.

Sections are known by a digest of their text, without line numbers. So a rebase or a force-push costs nothing.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from consultation.consultant import Consultant
from consultation.question import Question
from foundation.errors import InputError
from publish.forges.base import PullRequest
from publish.report import relative_name
from review.change import change_to_review
from review.coverage import Coverage
from review.finding import Finding
from review.memory.notes import dismissal_reports
from review.memory.records import Dismissal
from review.remainder import only_sections, sections_holding
from review.review import Review
from review.scope import with_messages
from review.sections import sections_of
from tools.base import Reply, Tool
from tools.call import Call
from tools.consult.precommit import PrecommitRequest
from tools.reviewing import ReviewTool, about_change
from workspace.context import Context
from workspace.excerpt import Excerpt
from workspace.files import text_context
from workspace.git.change import Change
from workspace.git.sides import ChangeScope

READING = "reading"  # the reply's key for a Reading
_DETAIL_CHARS = 600
_MOST_LISTED = 50
_DESCRIPTION_CHARS = 4000
_NOTHING_NEW = "Nothing is new, so no model was asked."
_FOLLOW_UP = (
    "This is a follow-up. You are shown only what has changed since the last review; the rest was reviewed. Report the"
    " faults of the code that you are shown, the earlier ones that remain too. Ask for any code that you need."
)


class Reading(NamedTuple):
    """The files of a change, by their names from the top of the repository, and which of them a run set out to read."""

    digests: Mapping[str, str] = {}  # of each file's sections, with spaces between them
    sent: Sequence[str] = ()


def short_digest(text: str) -> str:
    """Unlike a finding's anchor, this heeds white space: an indentation can be all that a commit changes."""
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:8]


@dataclass(frozen=True, kw_only=True)
class Earlier:
    """What the runs so far mean for this one."""

    read: Mapping[str, str] = field(default_factory=dict)  # as in the summary's state
    open_findings: Sequence[Finding] = ()  # at their present places, named from the top of the repository
    dismissals: Sequence[Dismissal] = ()


@dataclass(frozen=True, kw_only=True)
class PullRequestReview(ReviewTool[PrecommitRequest]):
    """Takes the place of `precommit` for one call."""

    pull_request: PullRequest
    earlier: Earlier

    @classmethod
    def like(cls, precommit: Tool[Any], pull_request: PullRequest, earlier: Earlier) -> Self:
        own = {each.name: getattr(precommit, each.name) for each in fields(precommit)}
        return cls(**own, pull_request=pull_request, earlier=earlier)

    async def consult(self, question: Question, request: PrecommitRequest, call: Call, consultant: Consultant) -> Reply:
        change = await _change(question, request.compare_to, consultant)
        if change is None:
            return {"content": "No source file has changed.", "no_changes": True, READING: Reading()._asdict()}
        root = question.project.folder
        assert root
        off_loop = consultant.resources.off_loop
        subject = change.context.subject
        unread, reading = await off_loop(_unread, subject.excerpts, self.earlier, root)
        if not unread:
            gaps = [omission for omission in subject.omitted if omission.is_gap]
            verdict = Review(_NOTHING_NEW, incomplete=bool(gaps), coverage=Coverage(0, gaps))
            return verdict.to_json() | {READING: reading._asdict()}
        context = _with_subject(change.context, unread) + await off_loop(self._reports, unread, question, root)
        if unread != list(subject.excerpts):
            question = replace(question, text=f"{question.text}\n\n{_FOLLOW_UP}")
        said = f"{self.pull_request.title}\n\n{self.pull_request.description}".strip()
        question = with_messages(question, [said], consultant, "title and description", _DESCRIPTION_CHARS)
        question = about_change(question, replace(change, context=context), consultant)
        return await super().consult(question, request, call, consultant) | {READING: reading._asdict()}

    def _reports(self, unread: Sequence[Excerpt], question: Question, root: Path) -> Context:
        """The open findings to judge again, and the dismissed ones. This blocks."""
        access = question.project.access
        files = {excerpt.file for excerpt in unread}
        reports = dismissal_reports(self.earlier.dismissals, root, files, unread, access)
        again = [each for each in self.earlier.open_findings if not each.file or str(root / each.file) in files]
        if not again:
            return reports
        listed = "\n".join(map(_in_brief, again[:_MOST_LISTED]))
        title = "findings of the last review in this code, to be judged again"
        return reports + text_context(title, listed, access, "report", numbered=False)


async def _change(question: Question, commits: str, consultant: Consultant) -> Change | None:
    try:
        return await change_to_review(question, ChangeScope(compare_to=commits), consultant)
    except InputError as error:
        if error.code != "NO_SOURCE_CHANGED":
            raise
        consultant.log.warn(str(error))
        return None


def _unread(subject: Sequence[Excerpt], earlier: Earlier, root: Path) -> tuple[list[Excerpt], Reading]:
    """What is new in a change, with the sections of the same files that hold open findings. This blocks."""
    findings = [replace(each, file=str(root / each.file)) for each in earlier.open_findings]
    digests = {}
    unread = []
    for excerpt in subject:
        name = relative_name(excerpt.file, root)
        sections = sections_of(excerpt)
        now = [short_digest(section.text) for section in sections] or [short_digest(excerpt.text)]
        then = earlier.read.get(short_digest(name), "").split()
        digests[name] = " ".join(now)
        if now == then:
            continue
        added = Counter(now) - Counter(then)
        new = [section for section, digest in zip(sections, now, strict=False) if digest in added]
        # An edit that was taken back leaves no section to show, and the rest of its file may have relied on it.
        if not new or len(now) < len(then):
            unread.append(excerpt)
        else:
            unread += only_sections(excerpt, sections, [*new, *sections_holding(sections, excerpt.file, findings)])
    has_lost_a_file = bool(earlier.read.keys() - set(map(short_digest, digests)))
    if has_lost_a_file and not unread:
        unread = list(subject)
    return unread, Reading(digests, [relative_name(excerpt.file, root) for excerpt in unread])


def _with_subject(context: Context, excerpts: Sequence[Excerpt]) -> Context:
    """A change's context with only these pieces of its subject."""
    whole = context.subject
    files = {excerpt.file for excerpt in excerpts}
    left_out = whole.paths - {excerpt.path for excerpt in excerpts}
    background = [excerpt for excerpt in context.excerpts if excerpt not in whole.excerpts]
    return replace(
        context,
        excerpts=[*excerpts, *background],
        redactions={path: count for path, count in context.redactions.items() if path not in left_out},
        changed={file: ranges for file, ranges in context.changed.items() if file in files},
        subject=replace(whole, excerpts=excerpts),
    )


def _in_brief(finding: Finding) -> str:
    place = {"file": finding.file, "line": finding.line, "quote": finding.quote}
    words = {"severity": finding.severity, "title": finding.title, "detail": finding.detail[:_DETAIL_CHARS]}
    return json.dumps(place | words, ensure_ascii=False)
