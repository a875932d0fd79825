"""A reviewer's answer as findings. Whatever is not understood is passed on as text."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from tools.findings.embedded_json import find_json
from tools.findings.finding import SEVERITIES, Finding
from tools.findings.kinds import KINDS

_LISTS = ("findings", "issues", "bugs", "problems", "vulnerabilities")
_SPELLINGS = {
    "file": ("file", "path", "file_path", "filename", "location"),
    "quote": ("quote", "code", "snippet"),
    "title": ("title", "issue", "summary", "name", "message"),
    "detail": ("detail", "details", "description", "explanation"),
    "fix": ("fix", "suggestion", "recommendation", "remediation"),
}
_SEVERITY_WORDS = {
    **{severity: severity for severity in SEVERITIES},
    **dict.fromkeys(("blocker", "fatal", "p0"), "critical"),
    **dict.fromkeys(("major", "severe", "error", "p1"), "high"),
    **dict.fromkeys(("moderate", "warning", "p2"), "medium"),
    **dict.fromkeys(("minor", "nit", "info", "trivial", "note", "p3"), "low"),
}
_PLACE = re.compile(r"(.+?):(\d{1,9})(?:[-:]\d+)?")
_LINE = re.compile(r"(?:L|[Ll]ines? ?)?(\d{1,9})(?: ?[-–,] ?L?\d+)*")
_TITLE_CHARS = 100


@dataclass
class Review:
    text: str  # the summary, and everything else that is not a finding
    findings: list[Finding] = field(default_factory=list)
    parsed: bool = False  # if not, an empty list of findings says nothing


def parse_review(answer: str, reviewer: str) -> Review:
    found = find_json(answer, _is_review)
    if found is None:
        return Review(answer)
    body = dict(found.value) if isinstance(found.value, dict) else {"findings": found.value}
    summary = _take(body, ("summary",))
    items = [item for name in _LISTS if isinstance(body.get(name), list) for item in body.pop(name)]
    findings = [finding for item in items if (finding := _finding(item, reviewer))]
    rest = _spelled_out(body) if found.complete else ""
    text = "\n\n".join(filter(None, [found.before, summary if found.complete else "", rest, found.after]))
    return Review(text, findings, found.complete)


def _is_review(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, dict) and "severity" in item for item in value)
    if not isinstance(value, dict):
        return False
    return any(isinstance(value.get(name), list) for name in _LISTS) or set(value) == {"summary"}


def _finding(item: Any, reviewer: str) -> Finding | None:
    fields = dict(item) if isinstance(item, dict) else {"detail": item}
    words = {name: _take(fields, spellings) for name, spellings in _SPELLINGS.items()}
    severity = _SEVERITY_WORDS.get(str(fields.get("severity")).strip().lower())
    if severity:
        del fields["severity"]
    kind = fields.pop("kind") if fields.get("kind") in KINDS else ""
    line = None
    for name in ("line", "line_number", "start_line", "lines"):
        if line is None and (number := _LINE.fullmatch(str(fields.get(name)).strip("[] "))):
            line = int(number[1])
            del fields[name]
    if place := _PLACE.fullmatch(words["file"]):
        words["file"], line = place[1], line or int(place[2])
    words["detail"] = "\n".join(filter(None, [words["detail"], _spelled_out(fields)]))
    if not any(words.values()):
        return None
    said = words["detail"] or words["fix"] or "(no description)"
    words["title"] = words["title"] or said.partition("\n")[0][:_TITLE_CHARS]
    return Finding(
        words["title"],
        severity or "medium",
        words["file"],
        line or None,
        words["quote"],
        words["detail"],
        words["fix"],
        [reviewer],
        kind=kind,
    )


def _take(fields: dict[str, Any], spellings: tuple[str, ...]) -> str:
    name = next((name for name in spellings if isinstance(fields.get(name), str) and fields[name].strip()), None)
    return str(fields.pop(name)).strip() if name else ""


def _spelled_out(fields: dict[str, Any]) -> str:
    kept = {name: value for name, value in fields.items() if value not in (None, "", [], {})}
    return "\n".join(f"{k}: {v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)}" for k, v in kept.items())
