"""Setting a run's findings against the posted ones: which are new, which still stand, and which were fixed.

Every file here is named from the top of the repository.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from publish.forges.base import Thread
from publish.forges.hunks import ChangedFile
from publish.pull_request.history import History, Posted
from publish.pull_request.reading import short_digest
from publish.pull_request.state import Record
from review.finding import Dismissed, Finding
from review.memory.anchors import Anchor
from review.memory.identity import Identified, identify
from review.memory.recall import muting
from review.memory.sources import Sources
from review.review import Review
from workspace.file_access import FileAccess

_NEARBY = 10  # lines of code
_KEPT_CHARS = 2000


@dataclass(frozen=True)
class Tracked:
    """One finding of a pull request, as it stands after a run."""

    finding: Finding
    record: Record
    status: Literal["open", "fixed", "dismissed"]
    before: Posted | None = None

    @property
    def thread(self) -> Thread | None:
        return self.before.thread if self.before else None


class Tracker:
    """Follows findings through the files of a checkout. Its methods block."""

    def __init__(self, root: Path, changed: Mapping[str, ChangedFile], access: FileAccess) -> None:
        self._root = root
        self.changed = changed
        self._access = access

    def open_findings(self, history: History) -> list[Finding]:
        """The posted findings that nobody has closed, where their code is now."""
        sources = self._sources(history, ())
        return [self._carried(each.record, sources) for each in history.posted if each.is_open]

    def track(self, review: Review, history: History, judged: Collection[str]) -> list[Tracked]:
        """Every finding, the open ones worst first. `judged` are the files whose new code this run read in full."""
        reported = [*review.findings, *review.dismissed_findings]
        sources = self._sources(history, reported)
        posted = {each.id: each for each in history.posted}
        tracked = [
            self._reported(each, posted.pop(each.finding.id, None), history, sources)
            for each in self._identified(reported, history, sources)
        ]
        tracked += [self._unreported(each, judged, sources) for each in posted.values()]
        return sorted(tracked, key=lambda each: each.finding.rank)

    def _sources(self, history: History, reported: Sequence[Finding]) -> Sources:
        files = {*self.changed, *(each.record.finding.file for each in history.posted), *(f.file for f in reported)}
        return Sources(self._root, files, [], self._access)

    def _identified(self, reported: Sequence[Finding], history: History, sources: Sources) -> Iterator[Identified]:
        """Give each finding the id of the posted one that it repeats. Others keep the id that the store knows."""
        known = [each.record.finding for each in history.posted]
        posted_ids = {each.id for each in known}
        earlier = [self._carried(each.record, sources) for each in history.posted if each.is_open]
        identified = identify([replace(each, id="") for each in reported], known, earlier, sources)
        taken = posted_ids | {each.finding.id for each in identified}
        for own, (finding, record) in zip(reported, identified, strict=True):
            kept = finding.id if finding.id in posted_ids or own.id in taken else own.id
            yield Identified(replace(finding, id=kept), record.model_copy(update={"id": kept}))

    def _reported(self, identified: Identified, before: Posted | None, history: History, sources: Sources) -> Tracked:
        finding = identified.finding
        if before and before.dismissal and (dismissed := muting(identified, [before.dismissal], sources)):
            return Tracked(replace(finding, dismissed=dismissed), before.record, "dismissed", before)
        since = _since(before, history)
        before = before if before and before.is_open else None  # one that has come back starts a new thread
        record = Record(
            finding=identified.known,
            surroundings=self._surroundings(finding, identified.known.anchor, sources),
            status="dismissed" if finding.dismissed else "open",
            quote=finding.quote[:_KEPT_CHARS],
            suggestion=finding.suggestion if len(finding.suggestion) <= _KEPT_CHARS else "",
            line_count=(finding.end_line or 0) - (finding.line or 0) + 1 if finding.suggestion else 0,
            found_by=list(finding.found_by),
            also=list(finding.also),
            cross_check=finding.cross_check,
            pre_existing=finding.pre_existing,
            proof=finding.proof and finding.proof._replace(test=""),  # the patch has the test
        ).model_copy(update=since)
        finding = replace(finding, since_last="still_there" if before else None)
        return Tracked(finding, record, record.status, before)

    def _unreported(self, before: Posted, judged: Collection[str], sources: Sources) -> Tracked:
        """A model's silence is no proof of a fix: the code must have changed too."""
        record = before.record
        finding = self._carried(record, sources)
        if before.dismissal:
            dismissed = Dismissed(before.dismissal.by, before.dismissal.reason)
            return Tracked(replace(finding, dismissed=dismissed), record, "dismissed", before)
        if not before.is_open:
            return Tracked(finding, record, record.status, before)
        place = sources.locate(record.finding)
        if not finding.file:  # there is no code to look at
            is_fixed = bool(judged)
        else:
            present = self._surroundings(finding, record.finding.anchor, sources) if place else None
            is_gone = not sources.source(finding.file).lines and place is None
            was_read = finding.file in judged or finding.file not in self.changed or is_gone
            is_fixed = was_read and present != record.surroundings
        if is_fixed:
            return Tracked(finding, record.model_copy(update={"status": "fixed"}), "fixed", before)
        return Tracked(replace(finding, since_last="still_there"), record, "open", before)

    def _carried(self, record: Record, sources: Sources) -> Finding:
        """A posted finding at the place where its code is now."""
        known = record.finding
        place = sources.locate(known)
        if place is None:
            return record.to_finding(known.file, known.line, is_unchanged=False)
        moved = known.as_finding(place.file, place.line, record.quote)
        is_unchanged = self._surroundings(moved, known.anchor, sources) == record.surroundings
        return record.to_finding(place.file, place.line, is_unchanged=is_unchanged)

    def _surroundings(self, finding: Finding, anchor: Anchor, sources: Sources) -> str:
        """A digest of the code near a finding, within its function or class. Without a line, of the whole file."""
        lines = {number: text.rstrip() for number, text in sources.source(finding.file).lines.items() if text.strip()}
        line = finding.line if anchor.of == "lines" else None
        if anchor.of == "quote" and finding.file in self.changed:  # a removed line, whose place only the diff shows
            removal = self.changed[finding.file].removal(finding.quote, finding.line or 0)
            line = max((number for number in lines if removal and number <= removal.first.new), default=None)
        if line is None or line not in lines:
            return short_digest("\n".join(lines.values()))
        numbers = sorted({*_nearby(lines, line, -1), line, *_nearby(lines, line, 1)})
        return short_digest("\n".join(lines[number] for number in numbers))


def _since(before: Posted | None, history: History) -> dict[str, int]:
    """The fields of a record that say from when on comments are about it."""
    if before is None:
        return {}
    if before.is_open:
        return {"after_thread": before.record.after_thread, "after_comment": before.record.after_comment}
    return {"after_thread": before.newest_thread, "after_comment": history.last_comment}


def _nearby(lines: Mapping[int, str], line: int, step: int) -> Iterator[int]:
    """The lines of code above or below one, as far as a blank line before something that is not indented."""
    others = sorted((number for number in lines if (number - line) * step > 0), reverse=step < 0)
    last = line
    for number in others[:_NEARBY]:
        if abs(number - last) > 1 and not lines[max(last, number)][0].isspace():
            return
        yield number
        last = number
