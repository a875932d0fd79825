"""A review as SARIF 2.1.0, for code scanning and editors."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from conf.version import __version__
from publish.wording import describe_other_report, provenance
from review.finding import Finding
from review.review import Review

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_ROOT = "SRCROOT"
_PROPERTIES = ("id", "severity", "found_by", "citation", "pre_existing", "cross_check")


@dataclass(frozen=True)
class SarifRun:
    """What SARIF says about a review beside its findings."""

    root: Path  # paths are relative to this
    problem: str | None = None  # why the absence of findings proves nothing
    warnings: Sequence[str] = ()
    reviewed: Sequence[str] = ()  # the files that the review was about
    properties: Mapping[str, Any] = field(default_factory=dict)


def to_sarif(review: Review, about: SarifRun) -> dict[str, Any]:
    """The whole SARIF document."""
    notices = [("error", about.problem)] if about.problem else []
    notices += [("warning", warning) for warning in about.warnings]
    rules = [
        {
            "id": f"confer/{severity}",
            "shortDescription": {"text": f"A fault of {severity} severity, reported by a model"},
            "defaultConfiguration": {"level": level},
        }
        for severity, level in _LEVELS.items()
    ]
    invocation = {
        "executionSuccessful": about.problem is None,
        "toolExecutionNotifications": [{"level": level, "message": _message(text)} for level, text in notices],
    }
    root = about.root
    run: dict[str, Any] = {
        "tool": {"driver": {"name": "Confer", "semanticVersion": __version__, "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().removesuffix("/") + "/"}},
        "invocations": [invocation],
        "properties": dict(about.properties),
    }
    if review.set_aside:  # not as suppressed results, which some readers show as open
        run["properties"]["set_aside"] = [finding.to_json() for finding in review.set_aside]
    if review.dismissed:
        run["properties"]["dismissed"] = review.dismissed
    # GitHub refuses a whole upload for one result without a place, so such a finding is put on a reviewed file.
    anchor = next((Path(file) for file in about.reviewed if Path(file).is_relative_to(root)), root)
    # An empty list says that the code is clean, and would close every open alert.
    if review.findings or not about.problem:
        run["results"] = [_result(finding, root, anchor) for finding in (*review.findings, *review.dismissed_findings)]
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _result(finding: Finding, root: Path, anchor: Path) -> dict[str, Any]:
    file = Path(os.path.normpath(root / finding.file))
    has_place = finding.citation != "missing" or (file.is_relative_to(root) and os.path.isfile(file))  # noqa: PTH113
    paragraphs = [finding.title, finding.detail, finding.fix and f"Fix: {finding.fix}"]
    paragraphs += [paragraph for other in finding.also for paragraph in describe_other_report(other)]
    if not has_place:
        named = finding.file or "no file"
        paragraphs.append(f"This finding is not about the line that it is shown on: the reviewer named {named}.")
    paragraphs.append("; ".join(provenance(finding)))
    artifact = _artifact(file if has_place else anchor, root)
    line = finding.line if has_place and finding.line else 1
    # From the code, since a model words one fault differently each time, and lines move.
    identity = f"{artifact['uri']}\n{''.join((finding.quote or finding.title).split())}"
    result = {
        "ruleId": f"confer/{finding.severity}",
        "level": _LEVELS[finding.severity],
        "message": _message("\n\n".join(filter(None, paragraphs))),
        "properties": {name: value for name, value in finding.to_json().items() if name in _PROPERTIES},
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line}}}],
        "partialFingerprints": {"quote/v1": hashlib.sha256(identity.encode()).hexdigest()},
    }
    if finding.dismissed:
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": finding.dismissed.reason}]
    return result | {"fixes": [_fix(finding, artifact)]} if finding.suggestion else result


def _fix(finding: Finding, artifact: Mapping[str, str]) -> dict[str, Any]:
    """A finding's suggestion. A region without columns is whole lines, less the last one's line break."""
    replacement = {
        "deletedRegion": {"startLine": finding.line, "endLine": finding.end_line},
        "insertedContent": {"text": finding.suggestion},
    }
    return {
        "description": _message(finding.fix or finding.title),
        "artifactChanges": [{"artifactLocation": artifact, "replacements": [replacement]}],
    }


def _artifact(file: Path, root: Path) -> dict[str, str]:
    if not file.is_relative_to(root):
        return {"uri": file.as_uri()}
    return {"uri": quote(file.relative_to(root).as_posix()), "uriBaseId": _ROOT}


def _message(text: str) -> dict[str, str]:
    """Plain text as a message. In SARIF even that has links, written `[text](target)`, so those are broken up."""
    return {"text": text.replace("](", "] (")}
