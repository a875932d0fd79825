"""A fault that a reviewer reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal, NamedTuple, Self, get_args

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: Final[tuple[Severity, ...]] = get_args(Severity)  # the worst first
Citation = Literal["exact", "moved", "missing"]
Verdict = Literal["upheld", "refuted", "unsure"]

_SHOWN = ("file", "line", "severity", "title", "detail", "fix", "quote", "found_by", "citation")
_REMEMBERED = ("title", "severity", "file", "line", "quote", "detail", "fix", "citation", "kind")


class CrossCheck(NamedTuple):
    """What another model made of a finding when it tried to refute it."""

    model: str
    verdict: Verdict
    reason: str


class OtherTitle(NamedTuple):
    """What another reviewer called the same fault. It stays in view, so that a wrong merge hides nothing."""

    model: str
    title: str


@dataclass(frozen=True)
class Finding:
    """One fault, where it is, and who reported it."""

    title: str
    severity: Severity = "medium"
    file: str = ""
    line: int | None = None
    quote: str = ""
    detail: str = ""
    fix: str = ""
    found_by: Sequence[str] = ()
    citation: Citation = "missing"  # until the quote has been found
    kind: str = ""  # as the reviewer classed it; only for merging
    also: Sequence[OtherTitle] = ()
    cross_check: CrossCheck | None = None
    since_last: Literal["new", "still_there"] | None = None

    @property
    def rank(self) -> tuple[bool, int, int, str, int]:
        """The key to sort by: cited findings first, then the worst, then those that most reviewers made."""
        return (
            self.citation == "missing",
            SEVERITIES.index(self.severity),
            -len(self.found_by),
            self.file,
            self.line or 0,
        )

    def reaches(self, level: Severity) -> bool:
        """Whether this is of that severity, or worse."""
        return SEVERITIES.index(self.severity) <= SEVERITIES.index(level)

    def to_json(self) -> dict[str, Any]:
        """The finding as a reply has it, without empty keys."""
        fields = vars(self)
        shown = {name: fields[name] for name in _SHOWN} | {
            "found_by": list(self.found_by),
            "cross_check": self.cross_check and self.cross_check._asdict(),
            "since_last": self.since_last,
            "also": [other._asdict() for other in self.also],
        }
        return {name: value for name, value in shown.items() if value}

    def to_remembered(self) -> dict[str, Any]:
        """The finding as a thread stores it for the next review to be compared with."""
        return {name: vars(self)[name] for name in _REMEMBERED}

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Self:
        """Read either of the two forms."""
        fields = dict(value)
        fields["also"] = [OtherTitle(**other) for other in value.get("also", ())]
        if "cross_check" in value:
            fields["cross_check"] = CrossCheck(**value["cross_check"])
        return cls(**fields)
