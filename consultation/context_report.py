"""Telling the caller what went to the models and what did not."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from conversation.fitting import Fitted
from foundation.decoding import encoding_warnings
from foundation.text import first_of
from workspace.context import Context
from workspace.excerpt import Cause, Excerpt, Omission
from workspace.files import merged_ranges

_LISTED = 12
_ADDED = ("found", "requested", "history", "search")
_RULES = ("design", "knowledge")


@dataclass(frozen=True)
class ContextReport:
    """What one consultation sent. A file counts as sent if any member got it; one who got less has a warning."""

    fresh: Sequence[Excerpt] = ()
    repeated: Sequence[Excerpt] = ()  # in the thread already, and unchanged
    pictures: Sequence[str] = ()
    omitted: Sequence[Omission] = ()
    warnings: Sequence[str] = ()
    read_before: Sequence[str] = ()  # files that an earlier review read, and that were not sent again

    @property
    def sent(self) -> list[str]:
        """The labels of all that the models were shown."""
        return [*(excerpt.label for excerpt in (*self.fresh, *self.repeated)), *self.pictures]


def context_report(context: Context, prompts: Mapping[str, Fitted]) -> ContextReport:
    """Compare a question's context with what each member's prompt, given by its label, really held."""
    fresh = {excerpt.label: excerpt for fitted in prompts.values() for excerpt in fitted.question.shown}
    repeated = {e.label: e for fitted in prompts.values() for e in fitted.repeated if e.label not in fresh}
    sent_paths = {excerpt.path for excerpt in (*fresh.values(), *repeated.values())}
    nobody_got = set.intersection(*({excerpt.label for excerpt in fitted.too_large} for fitted in prompts.values()))
    too_large = [excerpt for excerpt in context.excerpts if excerpt.label in nobody_got]
    omitted = [*dict.fromkeys(context.omitted), *(_no_room(excerpt, sent_paths) for excerpt in too_large)]

    warnings = []
    lost = {excerpt.path for excerpt in too_large} - sent_paths
    if lost:
        warnings.append(f"Files that did not fit the model's window: {len(lost)}. See files.omitted.")
    for label, fitted in prompts.items():
        warnings += _member_warnings(label, fitted, nobody_got, has_images=bool(context.pictures))
    unsent = {excerpt.path for excerpt in context.excerpts} - sent_paths
    masked = [f"{count} in {path}" for path, count in context.redactions.items() if path not in unsent]
    if masked:
        warnings.append(f"Secrets were redacted before sending: {first_of(masked)}.")
    guessed = {path: name for path, name in context.guessed_encodings.items() if path not in unsent}
    warnings += encoding_warnings(guessed)
    pictures = [picture.name for picture in context.pictures]
    return ContextReport(list(fresh.values()), list(repeated.values()), pictures, omitted, warnings)


def _no_room(excerpt: Excerpt, sent_paths: Collection[str]) -> Omission:
    remedy = "only the parts in `added` were sent" if excerpt.path in sent_paths else "name a range, as path:10-80"
    return Omission(excerpt.label, f"does not fit the model's window; {remedy}", Cause.NO_ROOM)


def _member_warnings(label: str, fitted: Fitted, nobody_got: set[str], *, has_images: bool) -> Iterator[str]:
    missed = sorted({excerpt.label for excerpt in fitted.too_large} - nobody_got)
    if missed:
        yield f"{label} has a smaller window, and did not get {first_of(missed)}."
    if trimmed := describe_trimming(label, fitted):
        yield trimmed
    if has_images and not fitted.question.pictures:
        yield f"{label} does not take images, and was asked without them."


def describe_trimming(label: str, fitted: Fitted) -> str | None:
    """What a model was not shown of the thread, if anything."""
    summary = fitted.view.summary
    if fitted.turns_cut:
        cut = f"History was trimmed: the oldest {fitted.turns_cut} turns do not fit the window of {label}"
        if summary is None:
            return f"{cut}, and this question leaves no room for a summary of them."
        if summary.text or fitted.unwritten_tokens:
            return f"{cut}, so a summary takes their place, and earlier files are left out."
        return f"{cut}, and only some of your own sentences take their place."
    if fitted.view.files_from:
        return f"History was trimmed: earlier files were left out to fit the window of {label}. Name any that it needs."
    if fitted.view.dropped:
        return f"History was trimmed: earlier copies of files were left out to fit the window of {label}."
    return None


def files_json(reports: Sequence[ContextReport]) -> dict[str, Any]:
    """The `files` key of a reply, over all of a call's consultations. Empty if there is nothing to say."""
    shown = [excerpt for report in reports for excerpt in (*report.fresh, *report.repeated)]
    brought = {excerpt.path for excerpt in shown if excerpt.origin not in (*_ADDED, *_RULES, "report")}
    brought |= {file for report in reports for file in report.read_before}
    fresh = {excerpt.path for report in reports for excerpt in report.fresh if excerpt.origin not in _ADDED}
    details = {
        "unchanged": len(brought - fresh),
        "images": max((len(report.pictures) for report in reports), default=0),
        "omitted": _summarised(list(dict.fromkeys(each for report in reports for each in report.omitted))),
        "added": _labels(excerpt for excerpt in shown if excerpt.origin in _ADDED),
        "rules": _labels(excerpt for excerpt in shown if excerpt.origin in _RULES),
    }
    given = {key: value for key, value in details.items() if value}
    return {"sent": len(brought)} | given if brought or given else {}


def _labels(excerpts: Iterable[Excerpt]) -> list[str]:
    """One entry for each file, as `path:10-20,40-60`."""
    by_path: dict[str, list[Excerpt]] = {}
    for excerpt in excerpts:
        by_path.setdefault(excerpt.path, []).append(excerpt)
    labels = []
    for path, parts in by_path.items():
        ranges = merged_ranges([(part.start, part.end) for part in parts])
        is_whole = any(part.label == path for part in parts)
        labels.append(path if is_whole else path + ":" + ",".join(f"{first}-{last}" for first, last in ranges))
    return labels


def _summarised(omitted: Sequence[Omission]) -> list[dict[str, Any]]:
    """List the omissions. A long list shows a few paths for each reason, and counts the rest."""
    reasons = {omission.reason for omission in omitted}
    most = len(omitted) if len(omitted) <= _LISTED * 2 else max(2, _LISTED // len(reasons))
    listed: list[dict[str, Any]] = []
    counts = Counter[str]()
    for omission in omitted:
        counts[omission.reason] += 1
        if counts[omission.reason] <= most:
            listed.append({"path": omission.path, "reason": omission.reason})
    rest = {reason: count - most for reason, count in counts.items() if count > most}
    return listed + [{"path": f"{count} more", "reason": reason, "count": count} for reason, count in rest.items()]
