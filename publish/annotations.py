"""A review as the workflow commands that GitHub Actions and Gitea Actions show beside the code."""

from collections.abc import Iterator
from pathlib import Path

from foundation.text import with_controls_spelled
from publish.report import RunFacts, relative_name
from publish.wording import describe_proof, describe_suggestion, provenance, second_opinions
from review.finding import Finding
from review.review import Review

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def to_annotations(review: Review, facts: RunFacts) -> Iterator[str]:
    """Yield a line for each finding and each warning, after an error if the review proves nothing."""
    if facts.problem:
        yield _annotation("error", facts.problem, title="Confer")
    for finding in review.findings:
        yield _of_finding(finding, facts.root)
    for warning in facts.warnings:
        yield _annotation("warning", warning, title="Confer")


def _of_finding(finding: Finding, root: Path) -> str:
    name = relative_name(finding.file, root)
    has_place = finding.citation != "missing" and not Path(name).is_absolute()
    paragraphs = [
        "" if has_place or not name else f"In {name}:",
        finding.detail or finding.title,
        finding.fix and f"Fix: {finding.fix}",
        describe_suggestion(finding),
        *second_opinions(finding, lambda file: relative_name(file, root)),
        ": ".join(describe_proof(finding.proof)) if finding.proof else "",
        "; ".join(provenance(finding)),
    ]
    place = {"file": name, "line": finding.line, "endLine": finding.end_line} if has_place else {}
    message = "\n\n".join(filter(None, paragraphs))
    return _annotation(_LEVELS[finding.severity], message, **place, title=f"{finding.severity}: {finding.title}")


def _annotation(level: str, message: str, **properties: object) -> str:
    """One command on one line, so that no text in it can begin another."""
    given = {name: with_controls_spelled(str(value)) for name, value in properties.items() if value}
    listed = ",".join(f"{name}={value.translate(_IN_PROPERTY)}" for name, value in given.items())
    return f"::{level} {listed}::{with_controls_spelled(message).translate(_IN_MESSAGE)}"
