"""The text of Confer's comments on a pull request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from foundation.text import counted, first_of
from publish.forges.base import Thread
from publish.inert import code_span, inert, inert_line
from publish.pull_request.state import Record, State, without_marker
from publish.pull_request.tracking import Tracked
from publish.report import (
    TITLE,
    count_findings,
    describe_cost,
    describe_left_out,
    finding_blocks,
    finding_section,
    headline,
    incomplete_blocks,
    paragraphs,
    place,
    small,
)
from review.finding import Finding
from review.review import Review

_MOST_CHARS = 60_000  # GitHub takes 65,536
_CLIPPED_CHARS = 1500
_TITLE_CHARS = 200
_TOP = Path()  # files are already named from the top of the repository
_HOW_TO_DISMISS = (
    "With write access, you can dismiss a finding: resolve its thread, give it a thumb down, or comment"
    " `/confer dismiss ID REASON`."
)


def thread_body(tracked: Tracked, suggestion: str) -> str:
    """The comment that starts a finding's thread. `suggestion` is a block that the forge can apply, if there is one."""

    def body(finding: Finding, record: Record, block: str) -> str:
        return record.before(paragraphs([f"**{headline(finding)}**", *finding_blocks(finding, _TOP, block)]))

    whole = body(tracked.finding, tracked.record, suggestion)
    return whole if len(whole) <= _MOST_CHARS else body(_clipped(tracked.finding), tracked.record.in_brief(), "")


def edited_body(tracked: Tracked, thread: Thread, head: str) -> str:
    """A thread's comment with the finding's present record, under a note if it has been closed.

    Its words stay as people have read them, unless the finding has another severity now, or has gained a proof.
    """
    then = tracked.before.record if tracked.before else tracked.record
    has_new_proof = tracked.finding.is_reproduced and not (then.proof and then.proof.status == "reproduced")
    if tracked.status == "open" and (has_new_proof or tracked.finding.severity != then.finding.severity):
        return thread_body(tracked, "")
    notes = {"fixed": f"**Fixed** as of {_commit(head)}: the code has changed, and the fault is no longer found."}
    if dismissed := tracked.finding.dismissed:
        notes["dismissed"] = f"**Dismissed** by {inert_line(dismissed.by)}: {inert_line(dismissed.reason)}"
    text = paragraphs([notes.get(tracked.status, ""), without_marker(thread.first.body)])
    whole = tracked.record.before(text)
    return whole if len(whole) <= _MOST_CHARS else tracked.record.in_brief().before(text)


@dataclass(frozen=True, kw_only=True)
class Summary:
    """All that the summary comment says."""

    head: str
    review: Review  # its findings are all that are open
    state: State
    links: Mapping[str, str]  # to the findings that have a thread, by id
    fixed: int
    reviewed: int  # how many files have been read in full, by this run or an earlier one
    skipped: Sequence[str]  # the changed files that need no review, or that it was narrowed to leave out
    has_failed: bool

    def with_links(self, links: Mapping[str, str]) -> Self:
        """The summary once these findings have threads, which then keep their records."""
        records = [record for record in self.state.records if record.finding.id not in links]
        return replace(self, links={**self.links, **links}, state=self.state.model_copy(update={"records": records}))

    def body(self) -> str:
        """The comment, made briefer until it fits. A finding is forgotten only together with what was read."""
        state = self.state
        brief = state.model_copy(update={"records": [record.in_brief() for record in state.records]})
        count = len(self.review.findings)
        for hidden, in_full in ((state, count), (brief, count), (brief, 10), (brief, 0)):
            body = hidden.before(self._text(in_full, count))
            if len(body) <= _MOST_CHARS:
                return body
        kept = brief
        while len(body) > _MOST_CHARS:
            count //= 2
            if len(kept.before("")) > _MOST_CHARS * 2 // 3:
                records = kept.records if kept.read else kept.records[: len(kept.records) // 2]
                kept = kept.model_copy(update={"read": {}, "records": records})
            body = kept.before(self._text(0, count))
        return body

    def _text(self, most_in_full: int, most_listed: int) -> str:
        findings = [replace(each, since_last=None) for each in self.review.findings]  # or each run would edit it
        in_full = [each for each in findings if each.id not in self.links][:most_in_full]
        others = [each for each in findings if each not in in_full]
        listed = [self._list_item(finding) for finding in others[:most_listed]]
        if len(others) > most_listed:
            listed.append(f"- and {len(others) - most_listed:,} more, which the job's log has")
        last_run = self.state.last_run
        blocks = [
            TITLE,
            *self._verdict(),
            inert(last_run.summary) if last_run else "",
            "\n".join(listed),
            *(block for finding in in_full for block in finding_section(finding, _TOP)),
            "---",
            small(self._facts()),
            small([_HOW_TO_DISMISS]) if findings else "",
        ]
        return paragraphs(blocks)

    def _verdict(self) -> list[str]:
        review = self.review
        fixed = f"{self.fixed} fixed." if self.fixed else ""
        open_ones = f"**{count_findings(review.findings, 'open finding')}** at {_commit(self.head)}."
        counts = " ".join(filter(None, [open_ones, fixed, describe_left_out(review)]))
        if self.has_failed:
            failure = f"**The review of {_commit(self.head)} failed**, and its log says why."
            return [failure, "These earlier findings still stand." if review.findings else ""]
        return [*incomplete_blocks(review, _TOP), counts] if review.incomplete else [counts]

    def _list_item(self, finding: Finding) -> str:
        title = headline(replace(finding, title=finding.title[:_TITLE_CHARS]))
        link = self.links.get(finding.id)
        return f"- {f'[{title}]({link})' if link else title} {place(finding, _TOP)} · id {finding.id}"

    def _facts(self) -> list[str]:
        facts = [f"{counted(self.reviewed, 'file')} reviewed"]
        if self.skipped:
            facts.append(f"passed over: {first_of([code_span(name[-_TITLE_CHARS:]) for name in self.skipped])}")
        last_run = self.state.last_run
        if last_run:
            read = f"the last run read {counted(last_run.files, 'file')} with {inert_line(last_run.models)}"
            facts.append(f"{read}: {describe_cost(last_run.cost_usd)}")
        if last_run and self.state.total_usd not in (None, last_run.cost_usd):
            facts.append(f"all runs: {describe_cost(self.state.total_usd)}")
        return facts


def _clipped(finding: Finding) -> Finding:
    detail = f"{finding.detail[:_CLIPPED_CHARS]} (cut short)"
    brief = Finding(finding.title[:_TITLE_CHARS], finding.severity, detail=detail, fix=finding.fix[:_CLIPPED_CHARS])
    proof = finding.proof and finding.proof._replace(patch="")
    return replace(brief, id=finding.id, found_by=finding.found_by, citation=finding.citation, proof=proof)


def _commit(commit: str) -> str:
    return code_span(commit[:8])
