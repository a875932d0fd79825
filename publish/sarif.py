"""A review as SARIF 2.1.0, for code scanning and editors."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from cli.findings import Finding, provenance
from conf.version import __version__
from tools.base import Reply

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note"}
_ROOT = "SRCROOT"


def to_sarif(reply: Reply, root: Path, problem: str | None, reviewed: Sequence[str]) -> dict[str, Any]:
    """Convert a review. `problem` says why it is incomplete, and `reviewed` names the files that it was about."""
    notices = [("error", problem)] if problem else []
    notices += [("warning", warning) for warning in reply.get("warnings", [])]
    notices += [
        ("warning", f"Not sent: {o['path']} ({o['reason']}).") for o in reply.get("files", {}).get("omitted", [])
    ]
    rules = [
        {
            "id": f"confer/{severity}",
            "shortDescription": {"text": f"A fault of {severity} severity, reported by a model"},
            "defaultConfiguration": {"level": level},
        }
        for severity, level in _LEVELS.items()
    ]
    invocation = {
        "executionSuccessful": problem is None,
        "toolExecutionNotifications": [{"level": level, "message": _message(text)} for level, text in notices],
    }
    run: dict[str, Any] = {
        "tool": {"driver": {"name": "Confer", "semanticVersion": __version__, "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().removesuffix("/") + "/"}},
        "invocations": [invocation],
        "properties": {key: reply[key] for key in ("continuation_id", "content", "usage") if key in reply},
    }
    # GitHub refuses a whole upload for one result without a place, so such a finding is put on a reviewed file.
    anchor = next((Path(file) for file in reviewed if Path(file).is_relative_to(root)), root)
    # An empty list says that the code is clean, and would close every open alert.
    if reply.get("findings") or not problem:
        run["results"] = [_result(finding, root, anchor) for finding in reply.get("findings", [])]
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}


def _result(finding: Finding, root: Path, anchor: Path) -> dict[str, Any]:
    file = Path(os.path.normpath(root / finding.get("file", "")))
    has_place = finding["citation"] != "missing" or (file.is_relative_to(root) and os.path.isfile(file))  # noqa: PTH113
    named = finding.get("file", "no file")
    unplaced = (
        "" if has_place else f"This finding is not about the line that it is shown on: the reviewer named {named}."
    )
    fix = finding.get("fix") and f"Fix: {finding['fix']}"
    paragraphs = [finding["title"], finding.get("detail"), fix, unplaced, "; ".join(provenance(finding))]
    result = {
        "ruleId": f"confer/{finding['severity']}",
        "level": _LEVELS[finding["severity"]],
        "message": _message("\n\n".join(filter(None, paragraphs))),
        "properties": {k: finding[k] for k in ("severity", "found_by", "citation", "cross_check") if k in finding},
    }
    artifact = _artifact(file if has_place else anchor, root)
    place = {"artifactLocation": artifact, "region": {"startLine": finding.get("line", 1) if has_place else 1}}
    # From the code, since a model words one fault differently each time, and lines move.
    identity = f"{artifact['uri']}\n{''.join((finding.get('quote') or finding['title']).split())}"
    fingerprint = {"quote/v1": hashlib.sha256(identity.encode()).hexdigest()}
    return result | {"locations": [{"physicalLocation": place}], "partialFingerprints": fingerprint}


def _artifact(file: Path, root: Path) -> dict[str, str]:
    if not file.is_relative_to(root):
        return {"uri": file.as_uri()}
    return {"uri": quote(file.relative_to(root).as_posix()), "uriBaseId": _ROOT}


def _message(text: str) -> dict[str, str]:
    """In SARIF even plain text has links, written `[text](target)`."""
    return {"text": text.replace("](", "] (")}
