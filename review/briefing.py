"""What the reviewers of one part are told: their code, the question, and enough about the whole."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from consultation.drafts import PreparedQuestion
from conversation.history import View
from conversation.threads import Thread
from review.finding import Finding
from review.last_review import LastReview
from review.outside import OutsideFindings
from review.sections import sections_of
from review.splitting import Part, describe_parts
from review.withdrawn import Withdrawn
from workspace.context import Context, LineRanges, Subject
from workspace.excerpt import Excerpt

_MOST_MAP_TOKENS = 1500
_DETAIL_CHARS = 600
_SUMMARY_CHARS = 500
_CHARS_PER_TOKEN = 3
_LAST_PASS = (
    "The code was reviewed in parts, and this is the last pass. You have a map, what the parts' reviewers said, and the"
    " places where the parts share a name. Report only faults that show when two parts are read together: a changed"
    " signature, constant, format or meaning that another part still uses the old way, one rule written twice and"
    " differently, or a step that each part leaves to the other. Do not repeat the findings listed. Ask for code if you"
    " need it. Your summary is the verdict on the whole, those findings included."
)
_CHANGED_ONLY = "This is a follow-up. You are shown only what has changed or was missed; the rest was reviewed."
_NOTHING_CHANGED = "This is a follow-up, and the code has not changed. You are shown only that of the earlier findings."
_ASK = "Report the faults of the code that you are shown, the earlier ones that remain too. Ask for any that you need."


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """Makes the questions of a review that is asked apart from its thread."""

    whole: PreparedQuestion
    all_parts: Sequence[Part]  # of the whole subject, although a follow-up may read less
    part_tokens: int
    last: LastReview | None
    outside: OutsideFindings
    withdrawn: Withdrawn
    is_follow_up: bool = False  # some of the subject counts as read
    nothing_changed: bool = False

    def for_part(self, parts: Sequence[Part], position: int) -> PreparedQuestion:
        """The question about one of the parts that are to be read."""
        part = parts[position]
        source = self.whole.context
        files = {excerpt.file for excerpt in part}
        paths = {excerpt.path for excerpt in part}
        is_first = position == 0  # what concerns no part in particular is said once, here
        if is_first:
            paths |= source.redactions.keys() - source.subject.paths
        context = replace(
            source,
            excerpts=[*part, *reports_of(self.whole), *self._background(files, is_first=is_first)],
            omitted=source.omitted if is_first else (),
            redactions={path: count for path, count in source.redactions.items() if path in paths},
            changed={file: _within(ranges, part, file) for file, ranges in source.changed.items() if file in files},
            subject=Subject(part, source.subject.omitted if is_first else (), source.subject.is_change),
        )
        if is_first:
            context += self.outside.code
        sentences = [_NOTHING_CHANGED if self.nothing_changed else _CHANGED_ONLY] if self.is_follow_up else []
        if len(parts) > 1:
            sentences.append(f"The code is reviewed in {len(parts)} parts at once, and you have one of them.")
        label = f"part {position + 1} of {len(parts)}" if len(parts) > 1 else ""
        return self._apart(label, context, " ".join([*sentences, _ASK]))

    def for_last_pass(self, code: Sequence[Excerpt], said: Sequence[str], found: Sequence[Finding]) -> PreparedQuestion:
        """The question about what lies across the parts, given the summaries and findings of their reviewers."""
        summaries = "\n".join(summary[:_SUMMARY_CHARS] for summary in said)
        titles = self._listed([replace(finding, detail="") for finding in found])
        excerpts = [
            *self._map(),
            *self._report("what the parts' reviewers concluded", summaries),
            *self._report("findings so far", titles),
            *code,
        ]
        return self._apart("last pass", Context(excerpts), _LAST_PASS)

    def _background(self, files: set[str], *, is_first: bool) -> list[Excerpt]:
        excerpts = self._report("earlier on this thread", self._conversation())
        last = self.last
        if last:
            still_open = [finding for finding in last.findings if not finding.is_refuted]
            earlier = [finding for finding in still_open if finding.file in files]
            earlier += self.outside.findings if is_first else ()
            request = last.progress.request if last.progress else ""
            excerpts += self._report("what was asked for before", "" if request == self.whole.turn.text else request)
            excerpts += self._report("summary of the last review", last.review.summary if self.is_follow_up else "")
            withdrawn = self.withdrawn.describe(self.whole.path_names)
            excerpts += self._report("no longer in the change; check what still relies on these", withdrawn)
            excerpts += self._report(
                "findings of the last review in this code, to be judged again", self._listed(earlier)
            )
        return [*excerpts, *self._map()]

    def _map(self) -> list[Excerpt]:
        tokens = min(_MOST_MAP_TOKENS, self._report_tokens)
        return self._report(
            "map of all that is under review", describe_parts(self.all_parts, self.whole.path_names, tokens)
        )

    @property
    def _report_tokens(self) -> int:
        return self.part_tokens // 8

    def _report(self, title: str, text: str) -> list[Excerpt]:
        """Text as material for a model, cut to a share of a part; nothing if it is empty."""
        most = self._report_tokens * _CHARS_PER_TOKEN
        shown = text if len(text) <= most else f"{text[:most]}\n(and more)"
        return [Excerpt(title, shown, start=0, origin="report")] if text else []

    def _listed(self, findings: Sequence[Finding]) -> str:
        """Findings in brief, one to a line."""
        lines = []
        for finding in findings:
            place = {"file": self.whole.path_names.shorten(finding.file), "line": finding.line, "quote": finding.quote}
            words = {"severity": finding.severity, "title": finding.title, "detail": finding.detail[:_DETAIL_CHARS]}
            lines.append(json.dumps(place | words, ensure_ascii=False))
        return "\n".join(lines)

    def _conversation(self) -> str:
        """The end of what other tools and agents said on the thread, without its files."""
        asker = self.whole.question.asker
        turns = [turn for turn in View().apply(asker.thread.turns, self.whole.turn) if turn.tool != asker.tool]
        most = min(self._report_tokens, _MOST_MAP_TOKENS) * _CHARS_PER_TOKEN
        return "\n\n".join(f"{turn.sender}: {turn.text}" for turn in turns)[-most:]

    def _apart(self, label: str, context: Context, note: str) -> PreparedQuestion:
        """The question with this context in place of its own, and without the thread's turns."""
        whole = self.whole
        thread = whole.question.asker.thread
        asker = replace(whole.question.asker, thread=Thread(thread.id, thread.created_by, thread.created_at))
        question = replace(whole.question, asker=asker, needs_code=False)
        turn = replace(whole.turn, text=f"{whole.turn.text}\n\n{note}", excerpts=context.excerpts)
        return replace(whole, question=question, context=context, turn=turn, part=label)


def reports_of(whole: PreparedQuestion) -> list[Excerpt]:
    """The material that bears on every part, such as the report of the checks."""
    subject = whole.context.subject.excerpts
    return [excerpt for excerpt in whole.context.excerpts if excerpt.origin == "report" and excerpt not in subject]


def _within(ranges: LineRanges, part: Part, file: str) -> LineRanges:
    """The changed lines of a file that lie in this part, which may hold only a piece of it."""
    sections = [section for excerpt in part if excerpt.file == file for section in sections_of(excerpt)]
    return [
        (max(first, section.start), min(last, section.end))
        for section in sections
        for first, last in ranges
        if first <= section.end and section.start <= last
    ]
