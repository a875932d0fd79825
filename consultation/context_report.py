"""Telling the caller what went to the models and what did not."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from consultation.gather import Material
from conversation.fitting import Fitted
from foundation.text import first_of
from tools.call import Call
from workspace.excerpt import Cause, Excerpt, Omission
from workspace.files import merged_ranges

_LISTED = 12
_ADDED = ("found", "requested")
_RULES = ("design", "knowledge")


def disclose(call: Call, material: Material, fits: Mapping[str, Fitted]) -> None:
    """A file counts as sent if any member of the panel got it; a member who got less is named in a warning."""
    fresh = {e.label: e for fitted in fits.values() for e in fitted.question.shown}
    repeated = {e.label: e for fitted in fits.values() for e in fitted.repeated if e.label not in fresh}
    shown = [*fresh.values(), *repeated.values()]
    omitted = list(dict.fromkeys(material.omitted))
    lacking = {label: {excerpt.label for excerpt in fitted.too_large} for label, fitted in fits.items()}
    nobody_got = set.intersection(*lacking.values())
    paths = {excerpt.path for excerpt in shown}
    for excerpt in material.excerpts:
        if excerpt.label in nobody_got:
            remedy = "only the parts in `added` were sent" if excerpt.path in paths else "name a range, as path:10-80"
            omitted.append(Omission(excerpt.label, f"does not fit the model's window; {remedy}", Cause.NO_ROOM))
    if lost := len({excerpt.path for excerpt in material.excerpts if excerpt.label in nobody_got} - paths):
        call.warn(f"Files that did not fit the model's window: {lost}. See files.omitted.")
    unsent = {excerpt.path for excerpt in material.excerpts} - paths
    for label, fitted in fits.items():
        if missed := sorted(lacking[label] - nobody_got):
            call.warn(f"{label} has a smaller window, and did not get {first_of(missed)}.")
        if fitted.turns_cut:
            call.warn(f"History was trimmed: the oldest {fitted.turns_cut} turns do not fit the window of {label}.")
        elif fitted.view.dropped:
            call.warn(f"History was trimmed: earlier copies of files were left out to fit the window of {label}.")
        if material.pictures and not fitted.question.pictures:
            call.warn(f"{label} does not take images, and was asked without them.")
    if masked := [f"{count} in {path}" for path, count in material.redactions.items() if path not in unsent]:
        call.warn(f"Secrets were redacted before sending: {first_of(masked)}.")
    call.run.sent = [*(excerpt.label for excerpt in shown), *(picture.name for picture in material.pictures)]
    call.run.omitted = omitted
    brought = {excerpt.path for excerpt in shown if excerpt.origin not in (*_ADDED, *_RULES, "report")}
    report = {
        "unchanged": len(brought - {excerpt.path for excerpt in fresh.values()}),
        "images": len(material.pictures),
        "omitted": _summarised(omitted),
        "added": _labels(shown, _ADDED),
        "rules": _labels(shown, _RULES),
    }
    if brought or any(report.values()):
        call.files = {"sent": len(brought)} | {key: value for key, value in report.items() if value}


def _labels(excerpts: Sequence[Excerpt], origins: Sequence[str]) -> list[str]:
    """One entry for each file, as `path:10-20,40-60`."""
    chosen = [excerpt for excerpt in excerpts if excerpt.origin in origins]
    whole = {excerpt.path for excerpt in chosen if excerpt.label == excerpt.path}
    ranges: dict[str, list[tuple[int, int]]] = {excerpt.path: [] for excerpt in chosen}
    for excerpt in chosen:
        ranges[excerpt.path].append((excerpt.start, excerpt.end))
    spelled = {path: ",".join(f"{a}-{b}" for a, b in merged_ranges(parts)) for path, parts in ranges.items()}
    return [path if path in whole else f"{path}:{parts}" for path, parts in spelled.items()]


def _summarised(omitted: Sequence[Omission]) -> list[dict[str, Any]]:
    """A long list shows a few paths for each reason, and counts the rest."""
    each = len(omitted) if len(omitted) <= _LISTED * 2 else max(2, _LISTED // len({o.reason for o in omitted}))
    listed: list[dict[str, Any]] = []
    counts = Counter[str]()
    for path, reason, _ in omitted:
        counts[reason] += 1
        if counts[reason] <= each:
            listed.append({"path": path, "reason": reason})
    rest = {reason: count - each for reason, count in counts.items() if count > each}
    return listed + [{"path": f"{count} more", "reason": reason, "count": count} for reason, count in rest.items()]
