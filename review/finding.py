"""A fault that a reviewer reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Final, Literal, Self

from review.kinds import KINDS

SEVERITIES: Final = ("critical", "high", "medium", "low")
Citation = Literal["exact", "moved", "missing"]


@dataclass
class Finding:
    title: str
    severity: str = "medium"
    file: str = ""
    line: int | None = None
    quote: str = ""
    detail: str = ""
    fix: str = ""
    found_by: list[str] = field(default_factory=list)
    citation: Citation = "missing"
    kind: str = ""  # as the reviewer classed it; only for merging
    also: list["Finding"] = field(default_factory=list)  # other reviewers' reports of the same fault
    cross_check: dict[str, str] | None = None
    since_last: Literal["new", "still_there"] | None = None

    @property
    def rank(self) -> tuple[bool, int, int, str, int]:
        return (
            self.citation == "missing",
            SEVERITIES.index(self.severity),
            -len(self.found_by),
            self.file,
            self.line or 0,
        )

    def to_json(self) -> dict[str, Any]:
        names = ("file", "line", "severity", "title", "detail", "fix", "quote", "found_by", "citation")
        shown = {name: getattr(self, name) for name in (*names, "cross_check", "since_last")}
        # Their titles stay in view, so that a wrong merge hides no fault.
        shown["also"] = [
            {"model": other.found_by[0], "title": other.title}
            for other in self.also
            if other.title.lower() != self.title.lower()
        ]
        return {name: value for name, value in shown.items() if value}

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        also = [Finding(other["title"], found_by=[other["model"]]) for other in value.get("also", ())]
        return cls(**{**value, "also": also})


def _strict(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


_TEXT: Final = {"type": "string"}
_FINDING: Final = _strict(
    file=_TEXT,
    line={"type": "integer"},
    quote=_TEXT,
    kind={"type": "string", "enum": list(KINDS)},
    severity={"type": "string", "enum": list(SEVERITIES)},
    title=_TEXT,
    detail=_TEXT,
    fix=_TEXT,
)
REVIEW_SCHEMA: Final = _strict(
    summary=_TEXT,
    findings={"type": "array", "items": _FINDING},
    need={"type": "array", "items": _TEXT},
    could_not_judge={"type": "boolean"},
)
VERDICTS: Final = ("upheld", "refuted", "unsure")
VERDICT_SCHEMA: Final = _strict(
    verdicts={
        "type": "array",
        "items": _strict(id={"type": "integer"}, reason=_TEXT, verdict={"type": "string", "enum": list(VERDICTS)}),
    }
)
