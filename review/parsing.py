"""A reviewer's answer as findings. Whatever is not understood is passed on as text."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from consultation.code_requests import as_requests
from review.answer_json import finding_lists, locate_review
from review.finding import SEVERITIES, Finding, Severity
from review.kinds import KINDS

_SPELLINGS = {
    "file": ("file", "path", "file_path", "filename", "location"),
    "quote": ("quote", "code", "snippet"),
    "title": ("title", "issue", "summary", "name", "message"),
    "detail": ("detail", "details", "description", "explanation"),
    "fix": ("fix", "recommendation", "remediation"),
}
_SEVERITY_WORDS: dict[str, Severity] = {
    **{severity: severity for severity in SEVERITIES},
    **dict.fromkeys(("blocker", "blocking", "fatal", "catastrophic", "highest", "crit", "p0"), "critical"),
    **dict.fromkeys(("major", "severe", "serious", "important", "error", "p1"), "high"),
    **dict.fromkeys(("moderate", "med", "warning", "warn", "p2"), "medium"),
    **dict.fromkeys(("minor", "nit", "nitpick", "info", "informational", "trivial", "note", "p3"), "low"),
    **dict.fromkeys(("suggestion", "style", "cosmetic", "lowest", "none", "p4"), "low"),
}
_WORD = re.compile(r"[^\W_]+")
# The word that a rating begins with, unless that is only the start of a phrase such as "info leak".
_LEADING_WORD = re.compile(
    r"[\W_]*(?:(?:very|severity)\W+)?([^\W_]++)(?! (?!severity|priority|risk|impact|to |or )[^\W_])"
)
_PLACE = re.compile(r"(.+?):(\d{1,9})(?:[-:]\d+)?")
_LINE = re.compile(r"(?:L|[Ll]ines? ?)?(\d{1,9})(?: ?[-–,] ?L?\d+)*")
_TITLE_CHARS = 100
_UNRATED = "The reviewer gave no severity that could be read, so this counts as critical."
_NO = ("", "false", "no", "none", "null", "n/a", "0")


@dataclass(frozen=True)
class ParsedAnswer:
    """One reviewer's answer, before its citations are checked."""

    text: str  # the summary, and everything else that is not a finding
    findings: list[Finding] = field(default_factory=list)
    parsed: bool = False  # if not, the text may hold findings that are not in the list
    judged: bool = False  # it gave a list of findings, and did not say that it was unable to judge
    need: list[str] = field(default_factory=list)


def parse_review(answer: str, reviewer: str) -> ParsedAnswer:
    """Read a reviewer's answer. Never raises."""
    items, candidate = locate_review(answer)
    findings = list(filter(None, (_finding(item, reviewer) for item in items)))
    if candidate is None:
        return ParsedAnswer(answer, findings)
    lists = finding_lists(candidate.body)
    body = {name: value for name, value in candidate.body.items() if name not in lists}
    # The second is what prompts written for Zen ask for.
    need = as_requests(body.get("need")) + as_requests(body.get("files_needed"))
    is_template = body.get("summary") == "..."
    is_unable = _is_set(body.get("could_not_judge")) or _is_set(body.get("error")) or is_template
    if not isinstance(body.get("could_not_judge"), str):  # words may be the reason
        body.pop("could_not_judge", None)
    before = re.sub(r"```\w{0,10}$", "", answer[: candidate.source.start].strip()).strip()
    after = answer[candidate.source.end :].strip().removeprefix("```").strip()
    text = "\n\n".join(filter(None, [before, _take(body, ("summary",)), _spelled_out(body), after]))
    if not candidate.is_whole_value:  # what stands beside the review in its wrapper has not been read
        text = answer
    return ParsedAnswer(text, findings, parsed=True, judged=bool(lists) and not is_unable, need=need)


def requested_code(answer: str) -> list[str]:
    """What a reviewer asks to see, with or without findings of its own so far."""
    return parse_review(answer, "").need if '"need"' in answer or '"files_needed"' in answer else []


def _is_set(value: Any) -> bool:
    """Whether a value says anything but no."""
    return str(value or "").strip(" .").lower() not in _NO


def _finding(item: Any, reviewer: str) -> Finding | None:
    """Read one item of a list of findings. Keys that are not understood go into its detail."""
    if isinstance(item, str) and not _is_set(item):
        return None
    fields = {name.lower(): value for name, value in item.items()} if isinstance(item, dict) else {"detail": item}
    words = {name: _take(fields, spellings) for name, spellings in _SPELLINGS.items()}
    suggestion = _take_suggestion(fields)
    severity = _take_severity(fields)
    kind = fields.pop("kind") if fields.get("kind") in KINDS else ""
    line = _take_line(fields)
    place = _PLACE.fullmatch(words["file"])
    if place:
        words["file"] = place[1]
        line = line or int(place[2])
    detail = "\n".join(filter(None, [words["detail"], _spelled_out(fields)]))
    if not (severity or detail or suggestion or any(words.values())):
        return None
    said = detail or words["fix"] or suggestion.strip() or "(no description)"
    return Finding(
        words["title"] or said.partition("\n")[0][:_TITLE_CHARS],
        severity or "critical",  # doubt must not let a fault past a gate
        words["file"],
        line or None,
        words["quote"],
        detail if severity else f"{detail}\n\n{_UNRATED}".strip(),
        words["fix"],
        [reviewer],
        kind=kind,
        suggestion=suggestion,
    )


def _take_suggestion(fields: dict[str, Any]) -> str:
    """Read a finding's replacement code, with its indentation. Whether it applies is checked later."""
    if not isinstance(fields.get("suggestion"), str):
        return ""
    return str(fields.pop("suggestion")).rstrip()


def _take_line(fields: dict[str, Any]) -> int | None:
    """Read a finding's first line, from a number or from text such as `L10-12`."""
    for name in ("line", "line_number", "start_line", "lines"):
        number = _LINE.fullmatch(str(fields.get(name)).strip("[] "))
        if number:
            del fields[name]
            return int(number[1])
    return None


def _take_severity(fields: dict[str, Any]) -> Severity | None:
    """Read a finding's rating. One that says more than a severity also stays in `fields`."""
    name = next((name for name in ("severity", "priority", "level", "risk") if fields.get(name) is not None), "")
    rating = str(fields.get(name, "")).lower()
    words = _WORD.findall(rating)
    # Of several, as in "medium-high", the highest counts.
    named = [severity for severity in SEVERITIES if severity in words]
    leading = _LEADING_WORD.match(rating)
    if leading and leading[1] in _SEVERITY_WORDS:
        named.append(_SEVERITY_WORDS[leading[1]])
    elif "critical" not in named and "high" not in named:
        return None  # in "not low" or "Kritisch (minor fix)", the word that is known is not the rating
    if len(words) == 1:
        del fields[name]
    return min(named, key=SEVERITIES.index)


def _take(fields: dict[str, Any], spellings: tuple[str, ...]) -> str:
    name = next((name for name in spellings if isinstance(fields.get(name), str) and fields[name].strip()), None)
    return str(fields.pop(name)).strip() if name else ""


def _spelled_out(fields: dict[str, Any]) -> str:
    kept = {name: value for name, value in fields.items() if value not in (None, "", [], {})}
    return "\n".join(f"{k}: {v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)}" for k, v in kept.items())
