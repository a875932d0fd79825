"""Deciding what a run writes on a pull request. Nothing here makes a request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from publish.forges.base import Forge, NewThread, Thread
from publish.forges.hunks import ChangedFile, Position
from publish.inert import is_inert_code
from publish.pull_request.comments import Summary, edited_body, thread_body
from publish.pull_request.conclusion import Conclusion
from publish.pull_request.state import without_marker
from publish.pull_request.tracking import Tracked
from workspace.notebooks import is_notebook


class Edit(NamedTuple):
    """New text for the comment that starts a thread."""

    thread: Thread
    body: str
    closes: bool


@dataclass(frozen=True)
class Update:
    """All that is to be written."""

    threads: Mapping[str, NewThread]  # by their findings' ids, the worst first
    edits: Sequence[Edit]
    summary: Summary  # in which those findings are still without a thread

    def to_json(self) -> dict[str, Any]:
        """The update as people will see it."""
        comments = [
            {"file": position.path, "line": position.first.new, "body": without_marker(body)}
            for position, body in self.threads.values()
        ]
        return {
            "comments": comments,
            "closed": [edit.thread.first.url for edit in self.edits if edit.closes],
            "summary": without_marker(self.summary.with_links(dict.fromkeys(self.threads, "")).body()),
        }


def plan_update(conclusion: Conclusion, files: Mapping[str, ChangedFile], forge: Forge, most_threads: int) -> Update:
    """Give a thread to the worst new findings that the forge's hunks have a place for. The summary has the rest."""
    threads: dict[str, NewThread] = {}
    edits = []
    for each in conclusion.tracked:
        if each.before is None and each.status == "open" and len(threads) < most_threads:
            file = files.get(each.finding.file)
            thread = _new_thread(each, file, forge) if file else None
            threads |= {each.finding.id: thread} if thread else {}
        elif each.before and each.thread and each.record != each.before.record:
            body = edited_body(each, each.thread, conclusion.summary.head)
            edits.append(Edit(each.thread, body, closes=each.status != "open"))
    return Update(threads, edits, conclusion.summary)


def _new_thread(tracked: Tracked, file: ChangedFile, forge: Forge) -> NewThread | None:
    finding = tracked.finding
    position = _position(tracked, file)
    if position is None:
        return None
    if finding.suggestion and finding.line and position.first.kind != "removed" and is_inert_code(finding.suggestion):
        replaced = file.span(finding.line, finding.end_line or finding.line)
        if replaced:
            return NewThread(replaced, thread_body(tracked, forge.suggestion(finding.suggestion, replaced)))
    return NewThread(position, thread_body(tracked, ""))


def _position(tracked: Tracked, file: ChangedFile) -> Position | None:
    """The line that a finding cites, if the forge shows it."""
    finding = tracked.finding
    if finding.citation == "missing" or is_notebook(file.path):  # a notebook's lines are numbered by its cells
        return None
    if tracked.record.finding.anchor.of == "quote":  # the head does not have that line
        return file.removal(finding.quote, finding.line or 0)
    return file.span(finding.line, finding.line) if finding.line else None
